package compiler

import (
	"fmt"
	"slices"
)

// firstRows maintains an operator that needs only the first rows of each group, such as
// DISTINCT ON. A side table keeps those rows, so no row that it lacks sorts before the last
// one that it has.
//
// A group's candidates are its stored rows after the changes. If the table had the whole
// group, or if enough candidates sort no later than the last stored row, the first candidates
// are the first rows. Otherwise the group has lost one of its first rows to no replacement, and
// is read again. So an insert never reads the input, nor does a change to a later row.
type firstRows struct {
	keys  columns
	order []sortKey
	// A row is among the first if the window function ranking gives it at most count.
	ranking string
	count   int64
}

// maxFirstRows bounds firstRows.count, since a refresh sorts the stored rows of each touched group.
const maxFirstRows = 10_000

const byFirstRows strategy = "keeps the first rows of each group, and reads a group again only when it loses one of them"

func (f *firstRows) over() string { return overClause(f.keys.names(), orderBy(f.order), "") }

// pick selects the named columns of the first of some rows in each group.
func (f *firstRows) pick(names []string, rows string) string {
	if len(f.keys) == 0 {
		return f.pickOfOneGroup(names, rows)
	}
	return f.ranked(names, rows, f.over())
}

func (f *firstRows) ranked(names []string, rows, over string) string {
	places := selectFrom(append(slices.Clip(names), f.ranking+"()"+over+" AS place"), sub(rows, "t"))
	return selectFrom(names, sub(places, "t")) + fmt.Sprintf(" WHERE place <= %d", f.count)
}

// pickOfOneGroup is pick in a form that stops early if an index has the rows in order.
func (f *firstRows) pickOfOneGroup(names []string, rows string) string {
	sorted := selectFrom(names, sub(rows, "t")) + orderBy(f.order)
	switch {
	case f.ranking == "row_number":
		return fmt.Sprintf("%s LIMIT %d", sorted, f.count)
	case f.ranking == "rank" && len(f.order) > 0:
		return fmt.Sprintf("%s FETCH FIRST %d ROWS WITH TIES", sorted, f.count)
	}
	return f.ranked(names, rows, overClause(nil, orderBy(f.order), ""))
}

// storable reports whether a side table can hold some columns.
func storable(cols columns) bool {
	return len(cols) > 0 && !slices.ContainsFunc(cols, func(c *column) bool { return c.typ.Pseudo })
}

// maintain adds the steps for a node. Given input rows, output selects the node's kept
// columns for the first rows among them.
func (f *firstRows) maintain(b *builder, n *node, what string, output func(rows string) string) maintained {
	input := n.inputs[0]
	n.kept = n.kept.with(n.op.reads(n)...)
	cols, passed := n.kept, n.kept.shared(input.columns)
	reread := f.reader(b, input, passed)
	incoming := b.changes(input)
	label := b.explain(n, what, byFirstRows)
	table := b.newTable(label, cols, f.keys, identifies(n, f.keys), selectFrom(cols.names(), sub(output(b.now(input)), "t")))

	touched, old := b.newStore(f.keys), b.newStore(cols)
	b.selectInto(label, touched, incoming.when, keysOf(f.keys, incoming.sql))
	b.selectInto(label, old, touched.when(), selectFrom(append(cols.in("t"), "1::bigint"), table.from("t")+withKeys(f.keys, touched)))

	candidates := b.newStore(passed)
	b.selectInto(label, candidates, touched.when(), unionAll(selectFrom(passed.names("w"), old.from("t")), f.contenders(passed, incoming)))
	b.net(label, candidates)

	short := b.newStore(f.keys)
	b.selectInto(label, short, old.when(), keysOf(f.keys, f.shortGroups(old, candidates)))

	changes := b.newStore(cols)
	coming := func(rows string) string { return selectFrom(cols.names("1::bigint"), sub(output(rows), "t")) }
	enough := eachCopy(candidates) + where("NOT "+exists(short.from("k"), sameKeys(f.keys, "t", "k")...))
	b.selectInto(label, changes, touched.when(), unionAll(selectFrom(cols.names("-w"), old.from("t")), coming(enough)))
	reread(label, short, func(when []string, rows string) { b.selectInto(label, changes, when, coming(rows)) })
	b.net(label, changes)
	b.apply(label, changes, table)
	return maintained{now: selectFrom(cols.names(), table.from("t")), changes: changes.netted(), table: table}
}

// contenders selects the changes that can affect the first rows. A new row that is not among the
// first of the new rows cannot, so a large insert is sorted once and little of it goes further.
// That holds only if the new rows before it really exist.
func (f *firstRows) contenders(cols columns, changes delta) string {
	all := selectFrom(cols.names("w"), sub(changes.sql, "t"))
	if !changes.real {
		return all
	}
	return unionAll(all+where("w < 0"), f.pick(cols.names("w"), all+where("w > 0")))
}

// eachCopy selects each row of a netted store, as t, as many times as its weight says. The planner
// takes generate_series for a thousand rows, and unnest for ten.
func eachCopy(rows store) string {
	repeated := selectFrom(rows.columns.names("unnest(array_fill(true, ARRAY[w::integer]))"), rows.from("t")) + where("w > 1")
	once := selectFrom(rows.columns.names("true"), rows.from("t")) + where("w = 1")
	return selectFrom(rows.columns.in("t"), sub(unionAll(once, repeated), "t"))
}

// shortGroups selects the keys of the groups that had their full count of rows, and that have
// fewer candidates up to the last of those rows.
func (f *firstRows) shortGroups(old, candidates store) string {
	sorted := f.keys.with(sortColumns(f.order)...)
	side := func(rows store, counts string) string {
		if f.ranking != "dense_rank" || len(sorted) == 0 {
			return selectFrom(sorted.names(counts), rows.from("t")) + where("w > 0")
		}
		// DISTINCT ON takes its equality from ORDER BY, as the window does.
		order := slices.Concat(f.order, each(f.keys.without(sortColumns(f.order)), func(c *column) sortKey { return sortKey{column: c} }))
		once := "SELECT DISTINCT ON (" + list(sorted.names()...) + ") " + list(sorted.names("1::bigint AS w")...) +
			" FROM " + rows.from("t") + where("t.w > 0") + orderBy(order)
		return selectFrom(sorted.names(counts), sub(once, "t"))
	}
	both := unionAll(side(old, "w AS had, 0::bigint AS has"), side(candidates, "0::bigint, w"))
	counted := selectFrom(f.keys.names("sum(had)"+f.over()+" AS had", "sum(has)"+f.over()+" AS has"), sub(both, "t"))
	return selectFrom(f.keys.names(), sub(counted, "t")) + fmt.Sprintf(" WHERE had >= %d AND has < %[1]d", f.count)
}

// A groupReader adds the steps that read some groups again. It calls use with each SELECT of
// their rows, which may leave out all but the first.
type groupReader func(label string, groups store, use func(when []string, rows string))

// reader arranges the indexes for reading groups again. With an index on the keys, each group gets
// a scan of its own that stops after its first rows. Without one, that would read the whole
// table for each group, so all the groups are read together.
func (f *firstRows) reader(b *builder, input *node, cols columns) groupReader {
	var copied *sideTable
	if !b.lookup(input, f.keys.exprs()) && len(hashedPart(f.keys)) > 0 {
		copied = b.materialize(input, f.keys)
	}
	source, names := sourceColumns(input, f.keys)
	if len(f.keys) == 0 || source != nil {
		b.lookupFirst(input, f.keys.exprs(), f.order)
	}
	return func(label string, groups store, use func([]string, string)) {
		switch {
		case copied != nil:
			use(groups.when(), selectFrom(copied.columns.in("t"), copied.from("t")+withKeys(f.keys, groups)))
			return
		case len(f.keys) > 0 && source != nil && source.hasIndexOn(names):
			equal := each(f.keys, func(k *column) string { return k.typ.equal("t."+k.String(), "k."+k.String()) })
			group := selectFrom(cols.in("t"), sub(b.now(input), "t")) + where(equal...)
			use(groups.when(), selectFrom(cols.in("t"), groups.from("k")+", LATERAL "+sub(f.pickOfOneGroup(cols.names(), group), "t")))
			nullable := f.keys.without(input.notNull)
			if len(nullable) == 0 {
				return
			}
			// Equality finds no group that has a NULL in its key.
			rest := b.newStore(f.keys)
			b.selectInto(label, rest, groups.when(), groups.delta().sql+where(or(each(nullable.names(), isNull)...)))
			groups = rest
		}
		use(groups.when(), b.rowsWithKeys(input, f.keys, groups))
	}
}

// lookupFirst notes that the first rows in some order are read for each value of the keys. An index
// on the leading sort key is enough, since PostgreSQL sorts the rows that tie on it as it goes.
func (b *builder) lookupFirst(n *node, keys []expr, order []sortKey) {
	if len(order) > 0 && !order[0].usesOperator() && (order[0].column.typ.fitsBTree() || order[0].column.typ.is(oidNumeric)) {
		b.index(n, append(byEquality(keys), indexElement{value: order[0].column.expr(), direction: order[0].direction, ordered: true}))
	}
}

// sourceColumns returns the table that a node only filters and projects, and the names there of
// some of its columns. The table is nil if there is none, or if one of the columns is computed.
func sourceColumns(n *node, cols []*column) (*Relation, []string) {
	switch op := n.op.(type) {
	case *scan:
		return op.table, each(cols, func(c *column) string { return op.attribute(n, c).Name })
	case *filter:
		return sourceColumns(n.inputs[0], cols)
	case *project:
		under := each(cols, func(c *column) *column { return op.valueOf(c).same })
		if len(op.expanding()) == 0 && !slices.Contains(under, nil) {
			return sourceColumns(n.inputs[0], under)
		}
	}
	return nil, nil
}

// hasIndexOn reports whether an index begins with the named columns, in any order. An inheritance
// child need not have its parent's indexes.
func (r *Relation) hasIndexOn(names []string) bool {
	return !r.Inherited && slices.ContainsFunc(r.Indexes, func(index []string) bool {
		leading := index[:min(len(index), len(names))]
		return !slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(leading, name) })
	})
}
