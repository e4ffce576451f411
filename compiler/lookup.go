package compiler

import (
	"slices"
	"strings"
)

// Steps look up a node's rows by the values of some expressions. This file follows such a
// lookup down to the table that holds the rows. A side table gets an index. A source
// belongs to the user, so the plan only advises an index for it.

const maxIndexElements = 4

// An indexElement is an expression that an index should hold.
type indexElement struct {
	value expr
	// direction is as in a sortKey.
	direction string
	// ordered says that the lookup needs a range or an order, and not only equality.
	ordered bool
	// hashed, if not empty, says that the value is the key_hash of these columns, in this order.
	hashed []*column
}

func byHash(cols []*column) indexElement {
	return indexElement{value: sqlExpr(call("key_hash", columns(cols).names()...), cols...), hashed: cols}
}

type lookupKey struct {
	node     *node
	elements string
}

// lookup notes that rows of n are found by equality on the keys. It reports whether
// indexes serve all the keys, or as many as an index may have.
func (b *builder) lookup(n *node, keys []expr) bool {
	return b.index(n, byEquality(keys)) >= min(len(keys), maxIndexElements)
}

func byEquality(keys []expr) []indexElement {
	return each(keys, func(e expr) indexElement { return indexElement{value: e} })
}

// lookupRange notes that rows of n are found by a range of one value.
func (b *builder) lookupRange(n *node, value expr) {
	b.index(n, []indexElement{{value: value, ordered: true}})
}

// lookupOrder notes that the first rows of n in some order are read.
func (b *builder) lookupOrder(n *node, order []sortKey) {
	if slices.ContainsFunc(order, func(k sortKey) bool { return strings.Contains(k.direction, "USING") }) {
		return
	}
	b.index(n, each(order, func(k sortKey) indexElement {
		return indexElement{value: k.column.expr(), direction: k.direction, ordered: true}
	}))
}

// lookupAcross notes that rows of each input of a join are looked up by the other inputs'
// changes. It returns conditions that follow from the given ones, and that the lookups need
// if they are to use their indexes.
func (b *builder) lookupAcross(inputs []*node, conditions []expr) (implied []expr) {
	for _, input := range inputs {
		for _, other := range inputs {
			if other == input || !other.changing {
				continue
			}
			both := columnsOf(input, other)
			links, _ := split(conditions, func(e expr) bool { return e.uses.within(both) && e.uses.overlaps(other.columns) })
			if keys := lookupKeys(input, links); len(keys) > 0 {
				implied = append(implied, b.lookupJoined(input, links)...)
			} else if i := slices.IndexFunc(links, func(e expr) bool { _, _, ok := e.sides(input.columns); return ok }); i >= 0 {
				value, _, _ := links[i].sides(input.columns)
				b.lookupRange(input, value)
			}
		}
	}
	return implied
}

// lookupJoined arranges the lookup of n's rows by the equalities among some conditions. A
// B-tree cannot hold keys of unbounded width, so a side table is searched by their hash. In
// that case lookupJoined returns the condition that compares the hashes.
func (b *builder) lookupJoined(n *node, conditions []expr) []expr {
	var inside, outside []*column
	for _, e := range conditions {
		inner, outer, ok := e.equates(n.columns)
		if ok && inner.same != nil && outer.same != nil && len(inside) < maxKeyColumns && hashAlike(inner.same.typ, e.compares.op, outer.same.typ) {
			inside, outside = append(inside, inner.same), append(outside, outer.same)
		}
	}
	if !n.changing || !slices.ContainsFunc(inside, func(c *column) bool { return !c.typ.fitsBTree() }) {
		b.lookupOrMaterialize(n, lookupKeys(n, conditions))
		return nil
	}
	hash := []indexElement{byHash(inside)}
	if b.index(n, hash) == 0 && (b.index(n, byEquality(lookupKeys(n, conditions))) > 0 || !b.materializeFor(n, hash)) {
		return nil
	}
	return []expr{compare(hash[0].value, "=", byHash(outside).value)}
}

// hashAlike reports whether values of two types have the same key_hash whenever an operator finds them equal.
func hashAlike(a Type, op string, b Type) bool {
	sameType := a.OID == b.OID || a.is(oidText, oidVarchar) && b.is(oidText, oidVarchar)
	return a.Hashable && sameType && a.Collation == b.Collation && !a.conflicted && !b.conflicted && op == a.Equals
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

// index arranges indexes for a lookup in n, and returns how many of the elements are
// served. A constant element needs no index, and neither does a node that never changes,
// so those count as served.
func (b *builder) index(n *node, elements []indexElement) int {
	constant, _ := split(elements, func(e indexElement) bool { return len(e.value.uses) == 0 })
	elements = usable(elements, func(e expr) bool { return len(e.uses) > 0 && e.uses.within(n.columns) })
	if len(elements) == 0 || !n.changing {
		return len(constant) + len(elements)
	}
	key := lookupKey{n, list(each(elements, func(e indexElement) string { return e.value.text + e.direction })...)}
	if _, done := b.lookups[key]; !done {
		b.lookups[key] = b.indexUnder(n, elements)
	}
	return len(constant) + b.lookups[key]
}

func (b *builder) indexUnder(n *node, elements []indexElement) int {
	if table := b.maintained(n).table; table != nil {
		return b.indexSideTable(table, elements)
	}
	return n.op.index(b, n, elements)
}

// indexEach passes a lookup on to every operand, and returns how many elements each one serves.
func (b *builder) indexEach(n *node, elements []indexElement) []int {
	return each(n.operands(), func(input *node) int { return b.index(input, elements) })
}

// indexAcross is indexEach for a join, whose operands each serve their own elements.
func (b *builder) indexAcross(n *node, elements []indexElement) int {
	served := 0
	for _, count := range b.indexEach(n, elements) {
		served += count
	}
	return served
}

// usable drops the elements that fail a test. If an ordered element fails, the elements
// after it are useless too.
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
