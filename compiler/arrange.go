package compiler

import "slices"

const arranged strategy = "are copied to a side table, since no index on a source can find them by key"

// arrange keeps a copy of a node's rows that can be read by key. It serves an
// operator whose keys no index can hold, such as a day in the session's time zone.
// It returns nil if the rows cannot be stored.
func (b *builder) arrange(n *node, keys columns) *sideTable {
	if len(hashedPart(keys)) == 0 || slices.ContainsFunc(n.kept, func(c *column) bool { return c.typ.Pseudo }) {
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
