package compiler

// distinctOn keeps the first row for each key, and is recomputed by key.
type distinctOn struct {
	keys  []*column
	order []sortKey
}

func (t *translator) distinctOn(input *node, keys []*column, order []sortKey) *node {
	// ORDER BY must begin with the keys.
	set := setOf(keys...)
	leading, rest := split(order, func(k sortKey) bool { return set.has(k.column) })
	for _, k := range set.without(sortColumns(leading)) {
		if len(rest) > 0 {
			leading = append(leading, sortKey{column: k})
		}
	}
	return t.node(&distinctOn{keys, append(leading, rest...)}, input.columns, input)
}

func (d *distinctOn) reads(*node) columns { return sortColumns(d.order).with(d.keys...) }

func (d *distinctOn) query(n *node, input func(int) string) string {
	keys := setOf(d.keys...)
	targets := n.kept.with(keys...).names()
	return "SELECT DISTINCT ON (" + list(keys.names()...) + ") " + list(targets...) + " FROM " + sub(input(0), "t") + orderBy(d.order)
}

func (d *distinctOn) maintain(b *builder, n *node) stream {
	b.stream(n.inputs[0])
	return b.recomputeByKey(n, b.explain(n, "DISTINCT ON", byPartition), setOf(d.keys...))
}
