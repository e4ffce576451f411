package compiler

import "slices"

// The planner moves conditions below outer joins when it runs a query. But a plan stores
// the changes of an outer join's sides before any condition above it sees them. So the
// compiler has to move the conditions itself, or those stores hold rows that cannot matter.

// filterEarly is filter, but moves conditions below a LEFT JOIN. It also makes that an inner
// join if one of them rejects all of its null-extended rows, or if one of the later conditions
// does. The caller must apply the later ones to the result.
//
// A condition that may fail stays where it is, since below the join it would meet rows that
// the query may never give it.
func (t *translator) filterEarly(n *node, conditions, later []expr) *node {
	o, ok := n.op.(*outerjoin)
	if !ok || o.full || !isPlainJoin(n) {
		return t.filter(n, conditions...)
	}
	left, right := n.inputs[0], n.inputs[1]
	movableTo := func(side *node) func(expr) bool {
		return func(e expr) bool { return !e.mayFail && e.uses.within(side.columns) }
	}
	onLeft, rest := split(conditions, movableTo(left))
	later = slices.Concat(later, rest)
	if slices.ContainsFunc(later, func(e expr) bool { return e.rejectsNulls(right.columns) }) {
		onRight, rest := split(rest, movableTo(right))
		later = slices.Concat(later, o.conditions)
		sides := []*node{t.filterSide(left, onLeft, later), t.filterSide(right, onRight, later)}
		return t.filter(t.join(sides, o.conditions...), rest...)
	}
	if narrowed := t.filterSide(left, onLeft, later); narrowed != left {
		n = t.outerjoin(narrowed, right, o.conditions, false)
	}
	return t.filter(n, rest...)
}

// filterSide is filterEarly for one side of a LEFT JOIN. If that side is an inner join, the conditions join its own.
func (t *translator) filterSide(n *node, conditions, later []expr) *node {
	if j, ok := n.op.(*join); ok && isPlainJoin(n) && len(j.implied) == 0 && len(conditions) > 0 {
		return t.restricted(n.inputs, each(slices.Concat(j.conditions, conditions), func(e expr) queryExpr { return queryExpr{expr: e} }))
	}
	return t.filterEarly(n, conditions, later)
}

// isPlainJoin reports whether a join has nothing to do with a correlated subquery. The
// translation of those relies on the shape of its nodes.
func isPlainJoin(n *node) bool { return !n.correlated() && n.widens == nil }

// rejectsNulls reports whether a condition cannot be true while all the columns are NULL.
// The comparison operators of pg_catalog are strict.
func (e expr) rejectsNulls(cols columns) bool {
	c := e.compares
	return c != nil && mirrored[c.op] != "" && sameColumns([]expr{c.left, c.right}).overlaps(cols)
}
