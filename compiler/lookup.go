package compiler

import (
	"slices"
	"strings"
)

// Steps look rows up in a node by the values of some expressions. This file
// follows such a lookup down to where the rows are. A side table gets an index.
// A source is the user's, so it gets advice.

const maxIndexElements = 4

// An indexElement is an expression that an index should hold.
type indexElement struct {
	value expr
	// how is its direction, as in a sortKey.
	how string
	// ordered says that it serves more than equality.
	ordered bool
}

type lookupKey struct {
	node     *node
	elements string
}

// lookup notes that rows of n are found by equality on the keys. It reports
// whether indexes can hold all of them, or enough.
func (b *builder) lookup(n *node, keys []expr) bool {
	return b.index(n, byEquality(keys)) >= min(len(keys), maxIndexElements)
}

func byEquality(keys []expr) []indexElement {
	return each(keys, func(e expr) indexElement { return indexElement{value: e} })
}

// lookupRange notes that they are found by a range of one value.
func (b *builder) lookupRange(n *node, value expr) {
	b.index(n, []indexElement{{value: value, ordered: true}})
}

// lookupOrder notes that the first of them in some order are read.
func (b *builder) lookupOrder(n *node, order []sortKey) {
	if slices.ContainsFunc(order, func(k sortKey) bool { return strings.Contains(k.how, "USING") }) {
		return
	}
	b.index(n, each(order, func(k sortKey) indexElement { return indexElement{k.column.expr(), k.how, true} }))
}

// lookupAcross notes that each input of a join is probed with the others' changes.
func (b *builder) lookupAcross(inputs []*node, conditions []expr) {
	for _, input := range inputs {
		for _, other := range inputs {
			if other == input || !other.changing {
				continue
			}
			both := columnsOf(input, other)
			links, _ := split(conditions, func(e expr) bool { return e.uses.within(both) && e.uses.overlaps(other.columns) })
			if keys := lookupKeys(input, links); len(keys) > 0 {
				b.seek(input, keys)
			} else if i := slices.IndexFunc(links, func(e expr) bool { _, _, ok := e.sides(input.columns); return ok }); i >= 0 {
				value, _, _ := links[i].sides(input.columns)
				b.lookupRange(input, value)
			}
		}
	}
}

// lookupKeys returns the expressions over n that conditions equate with other rows' values.
func lookupKeys(n *node, conditions []expr) []expr {
	var keys []expr
	for _, e := range conditions {
		if inner, outer, ok := e.equates(n.columns); ok && len(outer.uses) > 0 {
			keys = append(keys, inner)
		}
	}
	return keys
}

// index returns how many of the elements are served. None matter where rows are constant.
func (b *builder) index(n *node, elements []indexElement) int {
	constant, _ := split(elements, func(e indexElement) bool { return len(e.value.uses) == 0 })
	elements = usable(elements, func(e expr) bool { return len(e.uses) > 0 && e.uses.within(n.columns) })
	if len(elements) == 0 || !n.changing {
		return len(constant) + len(elements)
	}
	key := lookupKey{n, list(each(elements, func(e indexElement) string { return e.value.text + e.how })...)}
	if _, done := b.lookups[key]; !done {
		b.lookups[key] = b.indexUnder(n, elements)
	}
	return len(constant) + b.lookups[key]
}

func (b *builder) indexUnder(n *node, elements []indexElement) int {
	if table := b.stream(n).table; table != nil {
		return b.indexSideTable(table, elements)
	}
	inEach := func() []int { return each(operands(n), func(input *node) int { return b.index(input, elements) }) }
	switch op := n.op.(type) {
	case *scan:
		return b.advise(n, op, elements)
	case *project:
		if len(op.expanding()) > 0 && !elements[0].ordered { // the planner does not look inside
			return 0
		}
		return b.index(n.inputs[0], each(elements, func(e indexElement) indexElement {
			if e.value.same != nil {
				e.value = op.valueOf(e.value.same)
			}
			return e
		}))
	case *union:
		if !b.isPlainArm(n) && !elements[0].ordered {
			return 0
		}
		return slices.Min(inEach())
	case *join, *outerjoin:
		served := 0
		for _, count := range inEach() {
			served += count
		}
		return served
	}
	return b.index(n.inputs[0], elements)
}

// usable drops the elements that fail a test, and any that are sorted after one.
func usable(elements []indexElement, test func(expr) bool) []indexElement {
	var kept []indexElement
	for _, e := range elements {
		repeated := slices.ContainsFunc(kept, func(k indexElement) bool { return k.value.text == e.value.text })
		switch {
		case repeated || len(kept) == maxIndexElements:
		case test(e.value):
			kept = append(kept, e)
		case e.ordered:
			return kept
		}
	}
	return kept
}
