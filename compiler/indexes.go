package compiler

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"
)

// indexSideTable must not make an index that some value is too wide for. A hash
// index takes any width, but is slow to add a value that many rows have. SP-GiST
// has neither fault, for text. It returns how many elements the index holds.
func (b *builder) indexSideTable(table *sideTable, elements []indexElement) int {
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
	case !first.ordered && stored(first.value) != nil && asText(stored(first.value).typ).is(oidText) && stored(first.value).typ.canonical():
		index = "USING spgist (" + name(first) + ")"
	default:
		return 0
	}
	if indexes := &b.plan.Tables[table.position].Indexes; !slices.Contains(*indexes, index) {
		*indexes = append(*indexes, index)
	}
	return max(len(narrow), 1)
}

// advise returns how many elements the source's primary key, or the advised index, holds.
func (b *builder) advise(n *node, s *scan, elements []indexElement) int {
	key := s.primaryKey(n)
	values := each(elements, func(e indexElement) expr { return e.value })
	if !elements[0].ordered && len(key) > 0 && key.within(sameColumns(values)) {
		return len(elements)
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
	return len(elements)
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
