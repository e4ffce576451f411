package compiler

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"
)

// Steps look rows up in a node by the values of some expressions. This file
// follows such a lookup down to where the rows are. A side table gets an index.
// A source is the user's, so it gets advice.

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

// lookup notes that rows of n are found by equality on the keys.
func (b *builder) lookup(n *node, keys []expr) {
	b.index(n, each(keys, func(e expr) indexElement { return indexElement{value: e} }))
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
				b.lookup(input, keys)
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

func (b *builder) index(n *node, elements []indexElement) {
	elements = usable(elements, func(e expr) bool { return len(e.uses) > 0 && e.uses.within(n.columns) })
	key := lookupKey{n, list(each(elements, func(e indexElement) string { return e.value.text + e.how })...)}
	if len(elements) == 0 || !n.changing || b.lookups[key] {
		return
	}
	b.lookups[key] = true
	if table := b.stream(n).table; table != nil {
		b.indexSideTable(table, elements)
		return
	}
	switch op := n.op.(type) {
	case *scan:
		b.advise(n, op, elements)
	case *project:
		b.index(n.inputs[0], each(elements, func(e indexElement) indexElement {
			if e.value.same != nil {
				e.value = op.valueOf(e.value.same)
			}
			return e
		}))
	case *join, *union, *outerjoin:
		for _, input := range operands(n) {
			b.index(input, elements)
		}
	default:
		b.index(n.inputs[0], elements)
	}
}

// usable drops the elements that fail a test, and any that are sorted after one.
func usable(elements []indexElement, test func(expr) bool) []indexElement {
	const maxElements = 4
	var kept []indexElement
	for _, e := range elements {
		repeated := slices.ContainsFunc(kept, func(k indexElement) bool { return k.value.text == e.value.text })
		switch {
		case repeated || len(kept) == maxElements:
		case test(e.value):
			kept = append(kept, e)
		case e.ordered:
			return kept
		}
	}
	return kept
}

// indexSideTable must not make an index that some value is too wide for. A hash
// index takes any width, but is slow to add a value that many rows have.
func (b *builder) indexSideTable(table *sideTable, elements []indexElement) {
	stored := func(e expr) *column {
		if c := table.aliases[e.same]; c != nil {
			return c
		}
		if e.same != nil && table.columns.has(e.same) {
			return e.same
		}
		return nil
	}
	name := func(e indexElement) string { return table.storedName(stored(e.value)) + e.how }
	narrow := usable(elements, func(e expr) bool { return stored(e) != nil && stored(e).typ.fitsBTree() })
	var index string
	switch first := elements[0]; {
	case len(narrow) > 0:
		index = "USING btree (" + list(each(narrow, name)...) + ")"
	case !first.ordered && table.unique && len(table.keys) == 1 && stored(first.value) == table.keys[0] && table.keys[0].typ.Hashable:
		index = "USING hash (" + name(first) + ")"
	default:
		return
	}
	if indexes := &b.plan.Tables[table.position].Indexes; !slices.Contains(*indexes, index) {
		*indexes = append(*indexes, index)
	}
}

func (b *builder) advise(n *node, s *scan, elements []indexElement) {
	key := s.primaryKey(n)
	values := each(elements, func(e indexElement) expr { return e.value })
	if !elements[0].ordered && len(key) > 0 && key.within(sameColumns(values)) {
		return
	}
	elements = usable(elements, b.indexable)
	advice := IndexAdvice{Relation: s.table.OID, Elements: each(elements, func(e indexElement) string {
		if e.value.same != nil {
			return s.attribute(n, e.value.same).Quoted + e.how
		}
		tree := clone(e.value.tree)
		walkNodes(tree, func(ref *pg.Node) bool {
			if ref.GetColumnRef() == nil {
				return true
			}
			i := slices.Index(e.value.uses.names(), stringsOf(ref.GetColumnRef().Fields)[0])
			ref.Node = columnRef(s.attribute(n, e.value.uses[i]).Name).Node
			return false
		})
		return deparseExpr(tree) + e.how
	})}
	known := slices.ContainsFunc(b.plan.Advice, func(a IndexAdvice) bool {
		return a.Relation == advice.Relation && slices.Equal(a.Elements, advice.Elements)
	})
	if len(elements) > 0 && !known {
		b.plan.Advice = append(b.plan.Advice, advice)
	}
}

// indexable reports whether CREATE INDEX takes an expression. It must be immutable,
// which casts and operators on times with a zone, or from times to text, are not.
func (b *builder) indexable(e expr) bool {
	if e.same != nil {
		return e.same.typ.Sortable
	}
	if e.tree == nil {
		return false
	}
	result := b.typeOf(e)
	immutable := result.Sortable && !result.is(oidTimestamptz)
	for _, c := range e.uses {
		temporal := c.typ.is(oidDate, oidTimestamp, oidInterval, oidMoney) || c.typ.Enum
		immutable = immutable && !c.typ.is(oidTimestamptz) && (!temporal || result.Collation == 0)
	}
	walkNodes(e.tree, func(n *pg.Node) bool {
		if call := n.GetFuncCall(); call != nil {
			immutable = immutable && b.function(call).Immutable
		}
		if cast := n.GetTypeCast(); cast != nil && cast.Arg.GetAConst() == nil {
			_, target := splitName(cast.TypeName.Names)
			fromText := slices.ContainsFunc(e.uses, func(c *column) bool { return !c.typ.FixedWidth })
			immutable = immutable && (!fromText || !slices.Contains([]string{"date", "timestamp", "timestamptz", "time", "interval"}, target))
		}
		return true
	})
	return immutable
}
