package verifier

import (
	"crypto/sha256"
	"fmt"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/pg-trickle/pg_trickle/compiler"
)

// A value is an expression of the query, with all that can make it differ between two right results.
type value struct {
	// id is the same for two expressions that compute the same thing from the same row.
	id string
	// aggregated says that it depends on other rows than its own.
	aggregated bool
	// sums has the aggregates of floats that it is computed from.
	sums []*floatSum
	// representations is set if it is one of several equal values. The edits make the query return them all.
	representations []edit
	// chosen has the choices among ties that it varies with, but for those whose position it is.
	chosen []*choice
	// positions has the choices of which it is a row number or the like. Ties
	// decide which row gets which number, but not which numbers there are.
	positions []*choice
	// neighbour is set if it is the very result of lead or lag.
	neighbour *neighbour
}

// absorb makes v depend on what an operand depends on.
func (v *value) absorb(operand value) {
	v.aggregated = v.aggregated || operand.aggregated
	v.sums = slices.Concat(v.sums, operand.sums)
	v.chosen = slices.Concat(v.chosen, operand.chosen)
	v.positions = slices.Concat(v.positions, operand.positions)
}

// A relation is what a SELECT, or an item of FROM, returns.
type relation struct {
	names  []string
	values []value
	// choices has those that were made on the way to its rows.
	choices []*choice
}

// A scope is one SELECT, and the names that its expressions can use.
type scope struct {
	id     int
	query  *pg.SelectStmt
	parent *scope
	// items has its FROM items by alias. A table has no values here, since all its columns are exact.
	items   map[string]relation
	choices []*choice
	// outer has the values that it reads from enclosing queries.
	outer []value
	// windows has a choice for each distinct PARTITION BY and ORDER BY.
	windows map[string]*choice
	grouped bool
	// groupKeys has the ids of GROUP BY's expressions that can have several representations.
	groupKeys map[string][]edit
}

// column resolves a reference. pg_get_viewdef qualifies every name that is of an outer query, or ambiguous.
func (s *scope) column(ref *pg.ColumnRef) value {
	path := names(ref.Fields)
	name := path[len(path)-1]
	if len(path) == 1 {
		for alias, item := range s.items {
			if len(s.items) == 1 || slices.Contains(item.names, name) {
				return s.columnOf(alias, name)
			}
		}
		return s.columnOf("", name)
	}
	alias := path[len(path)-2]
	if _, here := s.items[alias]; here || s.parent == nil {
		return s.columnOf(alias, name)
	}
	v := s.parent.column(ref)
	s.outer = append(s.outer, v)
	return v
}

// columnOf takes an empty name for the whole row.
func (s *scope) columnOf(alias, name string) value {
	item := s.items[alias]
	if i := slices.Index(item.names, name); i >= 0 && name != "" {
		return item.values[i]
	}
	v := value{id: fmt.Sprintf("%d.%q.%q", s.id, alias, name)}
	if name == "" {
		for _, field := range item.values {
			v.absorb(field)
			field.spoilWindows()
		}
	}
	return v
}

// evaluate finds what an expression depends on.
func (a *analysis) evaluate(s *scope, expr *pg.Node) value {
	v := a.evaluateNode(s, expr)
	if representations, isKey := s.groupKeys[v.id]; isKey {
		v.representations = slices.Concat(v.representations, representations)
	}
	return v
}

func (a *analysis) evaluateNode(s *scope, expr *pg.Node) value {
	switch {
	case expr.GetColumnRef() != nil:
		return s.column(expr.GetColumnRef())
	case expr.GetSubLink() != nil:
		return a.evaluateSubquery(s, expr)
	case expr.GetFuncCall().GetOver() != nil:
		return a.evaluateWindow(s, expr)
	case a.isAggregate(expr):
		s.grouped = true
		return a.evaluateAggregate(s, expr)
	}

	v := value{id: s.identify(expr)}
	compiler.Walk(expr, func(n *pg.Node) bool {
		if n == expr || n.GetString_() != nil || n.GetAConst() != nil {
			return n == expr
		}
		operand := a.evaluate(s, n)
		if operand.representations != nil {
			a.doubt("the query computes with one of several equal values, such as 1.0 and 1.00, and could have taken another")
		}
		if operand.neighbour != nil {
			operand.spoilWindows()
		}
		v.absorb(operand)
		return false
	})
	for _, c := range v.positions {
		c.spoiled = c.spoiled || slices.Contains(v.chosen, c)
	}
	return v
}

func (a *analysis) evaluateSubquery(s *scope, expr *pg.Node) value {
	link := expr.GetSubLink()
	result := a.analyseSelect(link.Subselect.GetSelectStmt(), s)
	spoil(result.choices)
	v := value{id: s.identify(expr)}
	switch link.SubLinkType {
	case pg.SubLinkType_EXPR_SUBLINK:
		v.absorb(result.values[0])
		v.representations = result.values[0].representations
		if v.representations != nil {
			// The variant that shows all representations would return several rows here.
			v.representations = nil
			a.doubt("a subquery returns one of several equal values, such as 1.0 and 1.00, and could have taken another")
		}
	case pg.SubLinkType_ARRAY_SUBLINK:
		v.absorb(result.values[0])
		query := link.Subselect.GetSelectStmt()
		a.choose("ARRAY(SELECT ...) leaves the order of its elements open", nil).
			breakTies(query, &query.SortClause, targets(query)).spoiled = true
	case pg.SubLinkType_EXISTS_SUBLINK:
	default:
		a.decide(result.values...)
	}
	if link.Testexpr != nil {
		v.absorb(a.evaluate(s, link.Testexpr))
	}
	return v
}

// decide notes that values settle which rows there are, as in a condition or a GROUP BY.
func (a *analysis) decide(values ...value) {
	for _, v := range values {
		a.decisiveSums = a.decisiveSums || len(v.sums) > 0
		spoil(v.chosen)
		spoil(v.positions)
	}
}

func (v value) spoilWindows() {
	spoil(v.positions)
	if v.neighbour != nil {
		v.neighbour.choice.spoiled = true
	}
}

// identify gives an expression's id. A SELECT prints the same expression in the same way each time.
func (s *scope) identify(expr *pg.Node) string {
	return fmt.Sprintf("%d.%x", s.id, sha256.Sum256([]byte(expr.String())))
}
