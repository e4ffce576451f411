package compiler

import (
	"cmp"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/pg-trickle/pg_trickle/compiler/plan"
)

// indexSideTable adds an index for a lookup to a side table, and returns how many of the
// elements it serves.
func (b *builder) indexSideTable(table *sideTable, elements []indexElement) int {
	index, served := table.indexFor(elements)
	if indexes := &b.plan.Tables[table.position].Indexes; index != "" && !slices.Contains(*indexes, index) {
		*indexes = append(*indexes, index)
	}
	return served
}

// indexFor chooses an index that can hold every value, since a B-tree rejects wide ones. A
// hash index takes any width, but is slow to add a value that many rows have, so it is
// used only for a unique key. For text, SP-GiST has neither problem.
func (s *sideTable) indexFor(elements []indexElement) (index string, served int) {
	if hashed := elements[0].hashed; len(hashed) > 0 {
		return s.indexForHash(hashed)
	}
	name := func(e indexElement) string { return s.storedName(s.holding(e.value)) + e.direction }
	narrow := usable(elements, func(e expr) bool { return s.holding(e) != nil && s.holding(e).typ.fitsBTree() })
	if len(narrow) > 0 {
		return "USING btree (" + list(each(narrow, name)...) + ")", len(narrow)
	}
	switch c := s.holding(elements[0].value); {
	case c == nil || elements[0].ordered:
	case s.unique && len(s.keys) == 1 && c == s.keys[0] && c.typ.Hashable:
		return "USING hash (" + name(elements[0]) + ")", 1
	case c.typ.is(oidText, oidVarchar) && c.typ.HasOneRepresentation():
		return "USING spgist (" + name(elements[0]) + ")", 1
	}
	return "", 0
}

// indexForHash is indexFor, for the key_hash of some columns. The table's own index may be on just that.
func (s *sideTable) indexForHash(hashed []*column) (index string, served int) {
	stored := each(hashed, func(c *column) *column { return s.holding(c.expr()) })
	switch {
	case slices.Contains(stored, nil):
		return "", 0
	case slices.Equal(stored, hashedPart(s.keys)):
		return "", 1
	}
	return "USING btree (" + call("key_hash", each(stored, s.storedName)...) + ")", 1
}

// holding returns the stored column that has an expression's value, or nil.
func (s *sideTable) holding(e expr) *column {
	if c := s.aliases[e.same]; c != nil {
		return c
	}
	if e.same != nil && s.columns.has(e.same) {
		return e.same
	}
	return nil
}

// advise records the index that a lookup in a source wants, unless the primary key serves.
// It returns how many of the elements are served.
func (b *builder) advise(n *node, s *scan, elements []indexElement) int {
	key := s.primaryKey(n)
	equal, _ := split(elements, func(e indexElement) bool { return !e.ordered })
	values := each(equal, func(e indexElement) expr { return e.value })
	if len(key) > 0 && key.within(sameColumns(values)) {
		return len(elements)
	}
	elements = usable(elements, b.indexable)
	advice := plan.IndexAdvice{Relation: s.table.OID, Owner: b.request.Owner}
	for i, e := range elements {
		if !e.ordered && i == advice.Equalities {
			advice.Equalities++
		}
		key, text := s.indexKey(n, e.value)
		advice.Keys, advice.Elements = append(advice.Keys, key), append(advice.Elements, text+e.direction)
	}
	known := slices.ContainsFunc(b.plan.Advice, func(a plan.IndexAdvice) bool {
		return a.Relation == advice.Relation && a.Equalities <= advice.Equalities && slices.Equal(a.Elements, advice.Elements)
	})
	if len(elements) > 0 && !known {
		b.plan.Advice = append(b.plan.Advice, advice)
	}
	return len(elements)
}

// alignAdvice reorders the elements of each index, where their order is free, so that it
// begins with those of a shorter index on the same table. sql/plan/index_advice.sql then
// leaves out the shorter one, unless the longer one exists already in another order.
func alignAdvice(advice []plan.IndexAdvice) {
	order := make([]*plan.IndexAdvice, len(advice))
	for i := range advice {
		order[i] = &advice[i]
	}
	// Of two that are as long, the one with less freedom goes first.
	slices.SortStableFunc(order, func(a, b *plan.IndexAdvice) int {
		return cmp.Or(cmp.Compare(len(a.Keys), len(b.Keys)), cmp.Compare(a.Equalities, b.Equalities))
	})
	for i, longer := range order {
		for _, shorter := range order[:i] {
			isFixed := func(key plan.IndexKey) bool { return !slices.Contains(longer.Keys[:longer.Equalities], key) }
			if shorter.Relation != longer.Relation || slices.ContainsFunc(shorter.Keys, isFixed) {
				continue
			}
			for to, key := range shorter.Keys {
				from := slices.Index(longer.Keys, key)
				longer.Keys[to], longer.Keys[from] = longer.Keys[from], longer.Keys[to]
				longer.Elements[to], longer.Elements[from] = longer.Elements[from], longer.Elements[to]
			}
		}
	}
}

// indexKey returns an expression over a scan's columns in terms of the table's own
// column names, both as a key and as CREATE INDEX takes it.
func (s *scan) indexKey(n *node, value expr) (plan.IndexKey, string) {
	if value.same != nil {
		attribute := s.attribute(n, value.same)
		return plan.IndexKey{Column: attribute.Name}, attribute.Quoted
	}
	tree := clone(value.tree)
	walkNodes(tree, func(ref *pg.Node) bool {
		if ref.GetColumnRef() == nil {
			return true
		}
		i := slices.Index(value.uses.names(), stringsOf(ref.GetColumnRef().Fields)[0])
		ref.Node = columnRef(s.attribute(n, value.uses[i]).Name).Node
		return false
	})
	text := deparseExpr(tree)
	return plan.IndexKey{Expression: text}, text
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
