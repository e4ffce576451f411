package compiler

import (
	"slices"

	"github.com/pg-trickle/pg_trickle/compiler/plan"
)

// No index on a source can find rows by a day in the session's time zone, by an element of
// an array, or through the arms of some unions. Such rows are copied to a side table,
// which can have the index.

const materialized strategy = "copies the rows to an indexed side table, since no index on a source can find them"

// materialize keeps a copy of a node's rows in a side table, indexed by the hash of the
// keys. It returns nil if the rows cannot be stored.
func (b *builder) materialize(n *node, keys columns) *sideTable {
	if slices.ContainsFunc(n.kept, func(c *column) bool { return c.typ.Pseudo }) {
		return nil
	}
	b.nettedChanges(n)
	return b.copyRows(b.explain(n, "materialize", materialized), n, keys)
}

// copyRows is materialize, for rows that are known to be storable.
func (b *builder) copyRows(label string, n *node, keys columns) *sideTable {
	changes := b.nettedChanges(n)
	b.note(plan.StoresRows, n, label, nil)
	table := b.newTable(label, n.kept, keys, false, selectFrom(n.kept.names(), sub(b.now(n), "t")))
	copied := b.newStore(n.kept)
	b.collect(label, copied, changes.reweigh(n.kept.names("w")))
	b.apply(label, copied, table)
	return table
}

// lookupOrMaterialize is lookup, for a join. If no index would serve the lookup, later
// steps read n from an indexed copy.
func (b *builder) lookupOrMaterialize(n *node, keys []expr) {
	if elements := byEquality(keys); len(keys) > 0 && b.index(n, elements) == 0 {
		b.materializeFor(n, elements)
	}
}

// materializeFor has later steps read n from a copy with an index on the elements, and reports whether it could.
func (b *builder) materializeFor(n *node, elements []indexElement) bool {
	s := b.maintained(n)
	if _, served := (&sideTable{columns: n.kept}).indexFor(elements); served == 0 || s.table != nil {
		return false
	}
	table := b.materialize(n, nil)
	if table == nil {
		return false
	}
	s.table, s.now = table, selectFrom(table.columns.names(), table.from("t"))
	return b.indexSideTable(table, elements) > 0
}

// isPlainArm reports whether the planner can push a join's condition into an arm of a
// UNION ALL. For that, the arm must read one table and have no condition of its own.
func (b *builder) isPlainArm(n *node) bool {
	return !n.changing || b.maintained(n).table != nil || n.op.isPlainArm(b, n)
}
