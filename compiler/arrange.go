package compiler

import "slices"

// No index on a source can find rows by a day in the session's time zone, by an
// element of an array, or through the arms of some unions. Such rows are copied to a
// side table, where one can.

const arranged strategy = "are copied to a side table, since no index on a source can find them"

// arrange keeps a copy of a node's rows, indexed by the hash of any keys. It returns
// nil if the rows cannot be stored.
func (b *builder) arrange(n *node, keys columns) *sideTable {
	if slices.ContainsFunc(n.kept, func(c *column) bool { return c.typ.Pseudo }) {
		return nil
	}
	changes := b.nettedChanges(n)
	label := b.explain(n, "rows", arranged)
	table := b.newTable(label, n.kept, keys, false, selectFrom(n.kept.names(), sub(b.now(n), "t")))
	copied := b.newStore(n.kept)
	b.collect(label, copied, changes.reweigh(n.kept.names("w")))
	b.apply(label, copied, table)
	return table
}

// seek is lookup, for a join. If no index would serve, n is read from a copy from now on.
func (b *builder) seek(n *node, keys []expr) {
	elements := byEquality(keys)
	if len(keys) == 0 || b.index(n, elements) > 0 || b.stream(n).table != nil {
		return
	}
	if index, _ := (&sideTable{columns: n.kept}).indexFor(elements); index == "" {
		return
	}
	if table := b.arrange(n, nil); table != nil {
		s := b.stream(n)
		s.table, s.now = table, selectFrom(table.columns.names(), table.from("t"))
		b.indexSideTable(table, elements)
	}
}

// isPlainArm reports whether the planner can take a join's condition into an arm
// of a union. It must read one table, with no condition of its own.
func (b *builder) isPlainArm(n *node) bool {
	if !n.changing || b.stream(n).table != nil {
		return true
	}
	switch op := n.op.(type) {
	case *project:
		return len(op.expanding()) == 0 && b.isPlainArm(n.inputs[0])
	case *union:
		return !slices.ContainsFunc(n.inputs, func(arm *node) bool { return !b.isPlainArm(arm) })
	}
	_, isScan := n.op.(*scan)
	return isScan
}
