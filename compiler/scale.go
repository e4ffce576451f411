package compiler

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"
)

// scaleVaries reports whether a column may hold numerics of different scales. A
// sum must then count them, for its own scale is the largest among those present.
func (c *column) scaleVaries() bool { return c.typ.is(oidNumeric) && c.typ.Typmod < 0 && !c.oneScale }

// hasOneScale reports whether an expression, such as price * (1 - discount), only
// adds, subtracts and multiplies values that have one scale each.
func hasOneScale(n *pg.Node, uses columns) bool {
	switch {
	case n == nil || n.GetAConst() != nil:
		return true
	case n.GetColumnRef() != nil:
		c := uses[slices.Index(uses.names(), stringsOf(n.GetColumnRef().Fields)[0])]
		return c.typ.integer() || c.typ.is(oidNumeric) && !c.scaleVaries()
	case n.GetTypeCast() != nil:
		return castsTo(n.GetTypeCast(), "numeric") && hasOneScale(n.GetTypeCast().Arg, uses)
	case n.GetAExpr() != nil:
		e := n.GetAExpr()
		return slices.Contains([]string{"+", "-", "*"}, operatorName(e.Name)) && hasOneScale(e.Lexpr, uses) && hasOneScale(e.Rexpr, uses)
	case n.GetCaseExpr() != nil: // as FILTER becomes
		e := n.GetCaseExpr()
		return len(e.Args) == 1 && e.Defresult == nil && hasOneScale(e.Args[0].GetCaseWhen().Result, uses)
	}
	return false
}
