package compiler

import "slices"

// outputKey returns output columns that identify a row, if there are any.
func outputKey(result relation) []int {
	output := result.columns()
	key := setOf(output...)
	identifies := func(known columns) bool {
		return (&keySearch{effort: keyEffort, forOutput: true}).identifies(result.node, known)
	}
	if !identifies(key) {
		return nil
	}
	for _, c := range slices.Backward(output) {
		if fewer := key.without(columns{c}); identifies(fewer) {
			key = fewer
		}
	}
	return each(key, func(c *column) int { return slices.Index(output, c) + 1 })
}

// identifies reports whether no two rows of a node agree on the known columns.
func identifies(n *node, known columns) bool {
	return (&keySearch{effort: keyEffort}).identifies(n, known)
}

// A keySearch gives up, and says no, after so many steps.
type keySearch struct {
	effort int
	// forOutput admits keys that may be repeated, which do no harm in Plan.Key.
	forOutput bool
}

const keyEffort = 10_000

func (s *keySearch) identifies(n *node, known columns) bool {
	if s.effort--; s.effort < 0 {
		return false
	}
	known = known.shared(n.columns)
	switch op := n.op.(type) {
	case *scan:
		key := op.constrained(n, func(a Attribute) bool { return a.Primary || s.forOutput && a.Key })
		return len(key) > 0 && key.within(known)
	case *project:
		return len(op.expanding()) == 0 && s.identifies(n.inputs[0], sameColumns(each(known, op.valueOf)))
	case *filter, *semijoin, *antijoin, *threshold, *window, *limit:
		return s.identifies(n.inputs[0], known)
	case *aggregate:
		return op.keys.within(known) || s.identifies(n.inputs[0], op.keys.shared(known))
	case *distinctOn:
		return setOf(op.keys...).within(known) || s.identifies(n.inputs[0], known)
	case *join:
		return s.identifiesJoin(n.inputs, slices.Concat(op.conditions, op.hints), known)
	case *outerjoin:
		return !op.full && s.identifies(n.inputs[0], known) && s.identifiesJoin(n.inputs[:2], op.conditions, known)
	case *lateral:
		return s.identifies(n.inputs[0], known) && s.identifies(n.inputs[1], known)
	case *subquery:
		return true
	case *rows:
		return n.changing || isUnit(n)
	}
	return false
}

// identifiesJoin follows equalities from the inputs that are identified to the others.
func (s *keySearch) identifiesJoin(inputs []*node, conditions []expr, known columns) bool {
	for len(inputs) > 0 {
		before := len(known) - len(inputs)
		for _, e := range conditions {
			if a, b := equatedColumns(e); a != nil && (known.has(a) || known.has(b)) {
				known = known.with(a, b)
			}
		}
		var found []*node
		found, inputs = split(inputs, func(input *node) bool { return s.identifies(input, known) })
		known = known.with(columnsOf(found...)...)
		if len(known)-len(inputs) == before {
			return false
		}
	}
	return true
}

// equatedColumns returns two columns of which a condition makes each determine the other.
func equatedColumns(e expr) (a, b *column) {
	if c := e.compares; c != nil && c.left.same != nil && c.right.same != nil {
		if a, b = c.left.same, c.right.same; asText(a.typ).groupsLike(asText(b.typ), c.op) {
			return a, b
		}
	}
	return nil, nil
}

func asText(t Type) Type {
	if t.is(oidVarchar) {
		t.OID = oidText
	}
	return t
}

// sameColumns returns the columns whose values some of the expressions are.
func sameColumns(exprs []expr) columns {
	same := each(exprs, func(e expr) *column { return e.same })
	return setOf(slices.DeleteFunc(same, func(c *column) bool { return c == nil })...)
}
