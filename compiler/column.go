package compiler

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"
)

// A column keeps its identity, and its name, through the operators that pass it on.
type column struct {
	id  int
	typ Type
	// oneScale says that all its values have the same scale, though its type does not.
	oneScale bool
}

func (c *column) String() string { return "c" + strconv.Itoa(c.id) }

func (c *column) comparable() bool { return c.typ.Equals != "" }

func (c *column) expr() expr {
	return expr{text: c.String(), uses: columns{c}, same: c, tree: columnRef(c.String())}
}

// columns is a set of columns, sorted in order of creation.
type columns []*column

func byID(a, b *column) int { return cmp.Compare(a.id, b.id) }

func setOf(items ...*column) columns {
	return slices.Compact(slices.SortedFunc(slices.Values(items), byID))
}

func (s columns) has(c *column) bool {
	_, found := slices.BinarySearchFunc(s, c, byID)
	return found
}

func (s columns) filter(test func(*column) bool) columns {
	return slices.DeleteFunc(slices.Clone(s), func(c *column) bool { return !test(c) })
}

func (s columns) with(other ...*column) columns { return setOf(slices.Concat(s, other)...) }
func (s columns) shared(other columns) columns  { return s.filter(other.has) }
func (s columns) within(other columns) bool     { return len(s.without(other)) == 0 }
func (s columns) overlaps(other columns) bool   { return slices.ContainsFunc(s, other.has) }

func (s columns) without(other columns) columns {
	return s.filter(func(c *column) bool { return !other.has(c) })
}

// names returns the names of the columns, followed by any further targets.
func (s columns) names(more ...string) []string {
	return append(each(s, (*column).String), more...)
}

// in returns the names of the columns, qualified by a FROM item's alias.
func (s columns) in(alias string) []string {
	return each(s, func(c *column) string { return alias + "." + c.String() })
}

func (s columns) exprs() []expr { return each(s, (*column).expr) }

func (s columns) hashable() columns {
	return s.filter(func(c *column) bool { return c.typ.Hashable })
}

// severalRepresentations returns the columns whose equal values may print differently.
func (s columns) severalRepresentations() columns {
	return s.filter(func(c *column) bool { return !c.typ.HasOneRepresentation() })
}

// An expr is a scalar expression with no subquery. Its text can be any operator's operand.
type expr struct {
	text string
	uses columns
	// same is set if the expression has the value of that column, perhaps cast from varchar to
	// text.
	same *column
	// restates is set if this is a column with its own collation made explicit.
	restates *column
	// mayFail says that the expression can raise an error other than overflow. A delta can
	// hold combinations of values that the sources never held, and those must not reach such
	// an expression.
	mayFail bool
	// expands says that the expression returns a set.
	expands bool
	// tree is nil where the compiler wrote the text.
	tree *pg.Node
	// compares is set when the expression is a comparison.
	compares *comparison
}

type comparison struct {
	op          string
	left, right expr
}

// sqlExpr makes an expression of text that cannot fail.
func sqlExpr(text string, uses ...*column) expr { return expr{text: text, uses: setOf(uses...)} }

// around makes an expression by putting text around e.
func (e expr) around(before, after string) expr {
	return expr{text: before + e.text + after, uses: e.uses, mayFail: e.mayFail}
}

// column returns the column that e consists of, or nil.
func (e expr) column() *column {
	if e.same != nil && e.text == e.same.String() {
		return e.same
	}
	return nil
}

func compare(left expr, op string, right expr) expr {
	return expr{
		text:     "(" + left.text + " " + op + " " + right.text + ")",
		uses:     left.uses.with(right.uses...),
		mayFail:  left.mayFail || right.mayFail,
		compares: &comparison{op: op, left: left, right: right},
	}
}

// mirrored gives the operator that means the same with its operands swapped.
var mirrored = map[string]string{"=": "=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}

// negated gives the operator that holds exactly where an ordering operator does not.
var negated = map[string]string{"<": ">=", "<=": ">", ">": "<=", ">=": "<"}

func isEquality(op string) bool { return op == "=" || strings.HasSuffix(op, ".=)") }

// sides splits a comparison into the operand that reads only the given columns
// and the one that reads none of them.
func (e expr) sides(inside columns) (inner, outer expr, ok bool) {
	if c := e.compares; c != nil {
		for _, pair := range [][2]expr{{c.left, c.right}, {c.right, c.left}} {
			if len(pair[0].uses) > 0 && pair[0].uses.within(inside) && !pair[1].uses.overlaps(inside) {
				return pair[0], pair[1], true
			}
		}
	}
	return expr{}, expr{}, false
}

// equates is sides, but accepts only an equality.
func (e expr) equates(inside columns) (inner, outer expr, ok bool) {
	inner, outer, ok = e.sides(inside)
	return inner, outer, ok && isEquality(e.compares.op)
}

func texts(exprs []expr) []string { return each(exprs, func(e expr) string { return e.text }) }

func usesOf(exprs []expr) columns {
	return setOf(slices.Concat(each(exprs, func(e expr) columns { return e.uses })...)...)
}

func anyMayFail(exprs []expr) bool {
	return slices.ContainsFunc(exprs, func(e expr) bool { return e.mayFail })
}

// withoutRepeats keeps the first of each set of equal items, and says where among those each item is found.
func withoutRepeats[T any](items []T, equal func(a, b T) bool) (kept []T, positions []int) {
	for _, item := range items {
		at := slices.IndexFunc(kept, func(other T) bool { return equal(other, item) })
		if at < 0 {
			at, kept = len(kept), append(kept, item)
		}
		positions = append(positions, at)
	}
	return kept, positions
}

// split separates the items that pass a test from those that do not.
func split[T any](items []T, test func(T) bool) (passed, failed []T) {
	for _, item := range items {
		if test(item) {
			passed = append(passed, item)
		} else {
			failed = append(failed, item)
		}
	}
	return passed, failed
}

// A sortKey is an entry of ORDER BY.
type sortKey struct {
	column *column
	// direction is the SQL for the sort order and the place of NULLs.
	direction string
	by        *pg.SortBy
}

func orderBy(keys []sortKey) string {
	if len(keys) == 0 {
		return ""
	}
	return " ORDER BY " + list(each(keys, func(k sortKey) string { return k.column.String() + k.direction })...)
}

func sortColumns(keys []sortKey) columns {
	return setOf(each(keys, func(k sortKey) *column { return k.column })...)
}
