package compiler

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"
)

// conditions binds the parts of a WHERE, an ON or a HAVING.
func (t *translator) conditions(clause *pg.Node, s *scope) []queryExpr {
	return each(conjuncts(clause), func(n *pg.Node) queryExpr { return t.condition(t.isolateTime(n, s), s) })
}

func (t *translator) condition(n *pg.Node, s *scope) queryExpr {
	link, negate := n.GetSubLink(), false
	if not := n.GetBoolExpr(); not.GetBoolop() == pg.BoolExprType_NOT_EXPR {
		link, negate = not.Args[0].GetSubLink(), true
	}
	if isQuantified(link) {
		return t.quantified(link, s).condition(negate)
	}
	e := n.GetAExpr()
	if e.GetKind() != pg.A_Expr_Kind_AEXPR_OP || e.Lexpr == nil || e.Lexpr.GetRowExpr() != nil || e.Rexpr.GetRowExpr() != nil {
		return t.bind(n, s)
	}
	op := operatorName(e.Name)
	if !isEquality(op) && negated[op] == "" {
		return t.bind(n, s)
	}
	left, right := t.bind(e.Lexpr, s), t.bind(e.Rexpr, s)
	c := queryExpr{expr: compare(left.expr, op, right.expr), columnAdders: slices.Concat(left.columnAdders, right.columnAdders)}
	if c.restrict = t.bounded(left, op, right); c.restrict == nil {
		c.restrict = t.bounded(right, mirrored[op], left)
	}
	return c
}

// bounded returns a function that applies a comparison as a threshold (op_threshold.go).
// It returns nil unless the bound can change and is the same for all rows.
func (t *translator) bounded(value queryExpr, op string, bound queryExpr) func(*node) *node {
	if len(bound.columnAdders) == 0 || len(bound.reads()) > 0 || len(value.reads()) == 0 || !t.orders(value.expr, op, bound.expr) {
		return nil
	}
	bounds, cols := t.attachAndCompute(t.emptyRow(), bound)
	if !bounds.changing {
		return nil
	}
	return func(n *node) *node {
		input := attach(n, value)
		return t.node(&threshold{value: value.expr, op: op, bound: cols[0], boundAt: boundAt(bound)}, input.columns, input, bounds)
	}
}

// conjoin joins inputs under conditions. An input may read those before it.
//
// In a correlated subquery, the parts that do not depend on the enclosing query are
// joined first. They are then maintained like any other, and can serve as probes.
func (t *translator) conjoin(inputs []*node, conditions []queryExpr) *node {
	inputs, conditions = t.joinLaterals(inputs, conditions)
	local := columnsOf(inputs...)
	correlated := func(c queryExpr) bool { return !c.reads().within(local) }
	if !slices.ContainsFunc(conditions, correlated) && !slices.ContainsFunc(inputs, (*node).correlated) {
		return t.restricted(inputs, conditions)
	}
	dependent, independent := split(inputs, (*node).correlated)
	known := columnsOf(independent...)
	early, late := split(conditions, func(c queryExpr) bool { return len(c.reads()) > 0 && c.reads().within(known) })

	var parts []*node
	for _, group := range connected(independent, early) {
		cols := columnsOf(group...)
		own, _ := split(early, func(c queryExpr) bool { return c.reads().within(cols) })
		parts = append(parts, t.restricted(group, own))
	}
	return t.restricted(append(parts, dependent...), late)
}

// connected groups the inputs that conditions link.
func connected(inputs []*node, conditions []queryExpr) [][]*node {
	groups := each(inputs, func(n *node) []*node { return []*node{n} })
	for _, c := range conditions {
		linked, others := split(groups, func(g []*node) bool { return c.reads().overlaps(columnsOf(g...)) })
		groups = append(others, slices.Concat(linked...))
	}
	return groups
}

// joinLaterals joins each input that reads earlier inputs to them, so that none of the
// returned inputs reads another.
func (t *translator) joinLaterals(inputs []*node, conditions []queryExpr) ([]*node, []queryExpr) {
	var done []*node
	for _, input := range inputs {
		if rest, lifted, ok := t.hoist(input, columnsOf(done...)); ok {
			done = append(done, rest)
			conditions = append(conditions, each(lifted, func(e expr) queryExpr { return queryExpr{expr: e} })...)
			continue
		}
		read, unread := split(done, func(n *node) bool { return input.free.overlaps(n.columns) })
		cols := columnsOf(read...)
		var early []queryExpr
		early, conditions = split(conditions, func(c queryExpr) bool { return c.reads().within(cols) })
		done = append(unread, t.dependent(t.conjoin(read, early), input, false))
	}
	return done, conditions
}

// restricted joins inputs under the plain conditions, and then applies those with subqueries.
func (t *translator) restricted(inputs []*node, conditions []queryExpr) *node {
	plain, others := split(conditions, func(c queryExpr) bool { return len(c.columnAdders) == 0 })
	inputs = slices.Clone(inputs)
	for i, input := range inputs {
		var own []queryExpr
		own, plain = split(plain, func(c queryExpr) bool { return len(c.uses) > 0 && c.uses.within(input.columns) })
		inputs[i] = t.filterEarly(t.withoutMatch(input, exprsOf(own)), exprsOf(own), exprsOf(plain))
	}
	n := t.join(inputs, exprsOf(plain)...)
	for _, c := range others {
		switch {
		case c.restrict != nil:
			n = c.restrict(n)
		case len(c.columnAdders) == 1 && c.columnAdders[0].input != nil:
			n = t.join([]*node{n, c.columnAdders[0].input}, c.expr)
		default:
			n = t.filter(attach(n, c), c.expr)
		}
	}
	return n
}
