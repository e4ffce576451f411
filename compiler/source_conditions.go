package compiler

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"
)

// conditionOn returns a condition over a source's own column names that a row must meet to
// reach any side table or the output. It is empty if every row may.
func (b *builder) conditionOn(root *node, key sourceKey) string {
	nodes := graph(root)
	var alternatives []string
	for _, n := range nodes {
		if s, ok := n.op.(*scan); ok && (sourceKey{s.table, s.inherit}) == key {
			conditions := each(b.conditionsAbove(nodes, n), func(e expr) string { return s.withTableNames(n, e, "") })
			if len(conditions) == 0 {
				return ""
			}
			alternatives = append(alternatives, "("+and(conditions...)+")")
		}
	}
	return or(alternatives...)
}

// conditionsAbove collects the conditions that are applied to a scan's rows before anything stores them.
func (b *builder) conditionsAbove(nodes []*node, scanned *node) []expr {
	var found []expr
	var projections []*project
	for n := scanned; n.consumers == 1 && (b.maintainedNodes[n] == nil || b.maintainedNodes[n].table == nil); {
		above := *find(nodes, func(other *node) bool { return slices.Contains(other.inputs, n) })
		switch op := above.op.(type) {
		case *project:
			if len(op.expanding()) > 0 {
				return found
			}
			projections = append(projections, op)
		case *filter, *join:
			for _, condition := range op.restricts(slices.Index(above.inputs, n)) {
				for _, p := range slices.Backward(projections) {
					condition = substituted(condition, p.valueOf)
				}
				if len(condition.uses) > 0 && condition.uses.within(scanned.columns) {
					found = append(found, condition)
				}
			}
		default:
			return found
		}
		n = above
	}
	return found
}

// withTableNames writes an expression over a scan's columns with the names that they have in the table.
func (s *scan) withTableNames(n *node, e expr, qualifier string) string {
	return substituted(e, func(c *column) expr { return sqlExpr(qualifier + s.attribute(n, c).Quoted) }).text
}

// substituted puts an expression in the place of each column.
func substituted(e expr, valueOf func(*column) expr) expr {
	scanned, err := pg.Scan(e.text)
	if err != nil {
		panic(err)
	}
	var text strings.Builder
	var uses columns
	copied := 0
	for i, token := range scanned.Tokens {
		c := find(e.uses, func(c *column) bool { return c.String() == e.text[token.Start:token.End] })
		if c == nil || !namesColumn(scanned.Tokens, i) {
			continue
		}
		value := valueOf(*c)
		text.WriteString(e.text[copied:token.Start] + value.text)
		uses, copied = uses.with(value.uses...), int(token.End)
	}
	return expr{text: text.String() + e.text[copied:], uses: uses}
}

// namesColumn tells a column from a field, a type, a collation, a schema, a function or an argument of the same name.
func namesColumn(tokens []*pg.ScanToken, i int) bool {
	before := []pg.Token{pg.Token_ASCII_46, pg.Token_TYPECAST, pg.Token_COLLATE}
	after := []pg.Token{pg.Token_ASCII_46, pg.Token_ASCII_40, pg.Token_EQUALS_GREATER}
	return (i == 0 || !slices.Contains(before, tokens[i-1].Token)) && (i+1 == len(tokens) || !slices.Contains(after, tokens[i+1].Token))
}
