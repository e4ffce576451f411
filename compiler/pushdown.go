package compiler

import "slices"

// The planner moves conditions below outer joins when it runs a query. But a plan stores
// the changes of an outer join's sides before any condition above it sees them. So the
// compiler has to move the conditions itself, or those stores hold rows that cannot matter.

// asLeftJoin returns the operator of a node that is a LEFT JOIN and can be rebuilt, or nil.
func asLeftJoin(n *node) *outerjoin {
	if o, ok := n.op.(*outerjoin); ok && !o.full && !n.correlated() && n.widens == nil {
		return o
	}
	return nil
}

// asInnerJoin is asLeftJoin, for an inner join that the query spells out.
func asInnerJoin(n *node) *join {
	if j, ok := n.op.(*join); ok && len(j.implied) == 0 && !n.correlated() && n.widens == nil {
		return j
	}
	return nil
}

// reduceOuterJoins replaces each LEFT JOIN among the inputs of an inner join by its two
// sides, if the conditions reject all of its null-extended rows.
func reduceOuterJoins(inputs []*node, conditions []queryExpr) ([]*node, []queryExpr) {
	for i, input := range inputs {
		o := asLeftJoin(input)
		if o == nil || !slices.ContainsFunc(conditions, func(c queryExpr) bool { return c.rejectsNulls(input.inputs[1].columns) }) {
			continue
		}
		sides, links := input.inputs[:2], o.conditions
		if j := asInnerJoin(sides[0]); j != nil {
			sides, links = slices.Concat(sides[0].inputs, sides[1:]), slices.Concat(j.conditions, links)
		}
		return reduceOuterJoins(slices.Concat(inputs[:i], sides, inputs[i+1:]),
			slices.Concat(conditions, each(links, func(e expr) queryExpr { return queryExpr{expr: e} })))
	}
	return inputs, conditions
}

// rejectsNulls reports whether a condition cannot be true while all the columns are NULL.
// The comparison operators of pg_catalog are strict.
func (e expr) rejectsNulls(cols columns) bool {
	c := e.compares
	return c != nil && mirrored[c.op] != "" && sameColumns([]expr{c.left, c.right}).overlaps(cols)
}

// filterEarly is filter, but applies a condition on the left side of a LEFT JOIN before
// that join. Every row of that side is in the join's result, so a condition that may fail
// meets no row there that it would not have met anyway.
func (t *translator) filterEarly(n *node, conditions []expr) *node {
	o := asLeftJoin(n)
	if o == nil {
		return t.filter(n, conditions...)
	}
	left, right := n.inputs[0], n.inputs[1]
	early, late := split(conditions, func(e expr) bool { return e.uses.within(left.columns) })
	if len(early) == 0 {
		return t.filter(n, late...)
	}
	if j := asInnerJoin(left); j != nil {
		var safe []expr
		early, safe = split(early, func(e expr) bool { return e.mayFail })
		left = t.restricted(left.inputs, each(slices.Concat(j.conditions, safe), func(e expr) queryExpr { return queryExpr{expr: e} }))
	}
	return t.filter(t.outerjoin(t.filterEarly(left, early), right, o.conditions, false), late...)
}
