package compiler

import (
	"fmt"
	"slices"
	"strings"
)

// A groupState builds the side table of an aggregate, and the steps that maintain it. The
// table has a row for each group, whose columns after the keys are called fields. A
// refresh first sums up each group's changes into totals, which take the weights into
// account. The new value of each field then follows from its old value and those totals.
type groupState struct {
	b     *builder
	input *node
	keys  columns
	// node is the aggregate, if the state is its own and not that of a further side table.
	node *node
	// copied, if set, is a side table with the input's rows, from which groups are read again.
	copied *sideTable

	// totals are aggregates over a group's changes. Other SQL reads the first as d.d1.
	totals []string
	fields []field
	// rows is the field that counts a group's rows.
	rows *column
	// stale lists the conditions under which the totals are not enough, so that the group must
	// be read again.
	stale []string
	// needsRealChanges says that the totals would be wrong if the changes held a row that
	// never existed, even with weights that cancel.
	needsRealChanges bool
	aliases          map[*column]*column

	// joins are further FROM items of the merge, each with its JOIN and its condition.
	joins []string
	// subqueries compute the fields that are not aggregates of the group's rows.
	subqueries []fieldSubquery
	// valueTables holds the side tables of values, by the names of the columns in each.
	valueTables map[string]*valueTable
}

// A fieldSubquery is a lateral subquery of at most one row, whose columns are fields. It
// may read other side tables, which earlier steps have brought up to date.
type fieldSubquery struct {
	alias   string
	columns columns
	// direct reads the group's keys and aggregated fields from g, and merged reads o and d.
	direct, merged string
}

func (q fieldSubquery) joined(sql string) string {
	return " LEFT JOIN LATERAL " + renamed("("+sql+" OFFSET 0)", q.alias, q.columns.names()) + " ON true"
}

// A field is a column of the state.
type field struct {
	column *column
	// direct is SQL that computes the field from the group's rows.
	direct string
	// fromSubquery says that direct and merged are both a column of a fieldSubquery.
	fromSubquery bool
	// merged is SQL that computes the field from the old state o, which is NULL for a new
	// group, and the totals d.
	merged string
}

func newGroupState(b *builder, input *node, keys columns) *groupState {
	s := &groupState{b: b, input: input, keys: keys, aliases: map[*column]*column{}, valueTables: map[string]*valueTable{}}
	s.rows = s.additive(bigintType, "count(*)", s.total(call("total", "w")))
	if severalRepresentations := keys.severalRepresentations(); len(severalRepresentations) > 0 {
		s.trackRepresentation(severalRepresentations)
	}
	return s
}

// total adds a total unless it has been added already, and returns the SQL that reads it.
func (s *groupState) total(text string) string {
	if !slices.Contains(s.totals, text) {
		s.totals = append(s.totals, text)
	}
	return "d." + totalName(slices.Index(s.totals, text))
}

func totalName(position int) string { return fmt.Sprintf("d%d", position+1) }

// field adds a field unless it has been added already. merge is given the SQL for the
// field's old value.
func (s *groupState) field(typ Type, direct string, merge func(old string) string) *column {
	if known := find(s.fields, func(f field) bool { return f.direct == direct }); known != nil {
		return known.column
	}
	c := s.b.newColumn(typ)
	s.fields = append(s.fields, field{column: c, direct: direct, merged: merge("o." + c.String())})
	return c
}

// A groupRow is the row in which a fieldSubquery finds its group. That is the row of a group
// that has just been aggregated, or else the row that merges a group's old state and totals.
type groupRow struct {
	s       *groupState
	merging bool
}

// now returns SQL for the new value of an earlier field.
func (r groupRow) now(c *column) string {
	switch f := find(r.s.fields, func(f field) bool { return f.column == c }); {
	case r.merging || f.fromSubquery:
		return f.merged
	default:
		return "g." + c.String()
	}
}

// rowsOf returns a FROM item for the rows of a side table, and the conditions that pick the group's.
func (r groupRow) rowsOf(table *sideTable) (from string, conditions []string) {
	group := "g"
	if r.merging {
		group = "d"
	}
	return table.from("v"), sameKeys(r.s.keys, "v", group)
}

// subquery adds a field for each type, which are the columns of a SELECT. sql is given those fields.
func (s *groupState) subquery(sql func(r groupRow, fields columns) string, types ...Type) columns {
	q := fieldSubquery{alias: fmt.Sprintf("l%d", len(s.subqueries)+1), columns: each(types, s.b.newColumn)}
	q.direct, q.merged = sql(groupRow{s, false}, q.columns), sql(groupRow{s, true}, q.columns)
	s.subqueries = append(s.subqueries, q)
	for i, value := range q.columns.in(q.alias) {
		s.fields = append(s.fields, field{column: q.columns[i], direct: value, merged: value, fromSubquery: true})
	}
	return q.columns
}

func (s *groupState) columns() columns {
	return s.keys.with(each(s.fields, func(f field) *column { return f.column })...)
}

// summed stores each group's totals, and returns them as the FROM item d. They go through
// a store because the planner knows a store's size, and so how many groups it will look
// up.
func (s *groupState) summed(label string, changes delta) (st store, from string) {
	weighted := "SELECT " + list(s.input.kept.names("1::bigint AS w")...)
	types := s.b.described(selectFrom(s.totals, sub(weighted, "t")), s.input.kept)
	st = s.b.newStore(s.keys.with(each(types, func(d DescribedColumn) *column { return s.b.newColumn(d.Type) })...))

	// OFFSET 0 stops the planner from flattening the subquery, which would evaluate its
	// expressions once for each total.
	sql := selectFrom(slices.Concat(s.keys.names(), s.totals, []string{"1::bigint"}), sub(changes.sql+" OFFSET 0", "t"))
	s.b.selectInto(label, st, changes.when, sql+groupBy(s.keys.names()))
	names := s.keys.names()
	for i := range s.totals {
		names = append(names, totalName(i))
	}
	return st, renamed(st.name, "d", names)
}

// computed selects the state of the groups of some rows.
func (s *groupState) computed(rows string, more ...string) string {
	aggregated, _ := split(s.fields, func(f field) bool { return !f.fromSubquery })
	targets := s.keys.names(each(aggregated, func(f field) string { return f.direct })...)
	if len(s.subqueries) == 0 {
		return selectFrom(append(targets, more...), sub(rows, "t")) + groupBy(s.keys.names())
	}
	groups := selectFrom(targets, sub(rows, "t")) + groupBy(s.keys.names())
	from := renamed("("+groups+")", "g", s.keys.names(each(aggregated, func(f field) string { return f.column.String() })...))
	for _, q := range s.subqueries {
		from += q.joined(q.direct)
	}
	values := each(s.fields, func(f field) string { return groupRow{s: s}.now(f.column) })
	return selectFrom(slices.Concat(s.keys.in("g"), values, more), from)
}

// rowsWithKeys selects the input's rows in some groups.
func (s *groupState) rowsWithKeys(groups store) string {
	if s.copied != nil {
		return selectFrom(s.copied.columns.in("t"), s.copied.from("t")+withKeys(s.keys, groups))
	}
	return s.b.rowsWithKeys(s.input, s.keys, groups)
}

func (s *groupState) maintain(label string) (*sideTable, store) {
	b, cols := s.b, s.columns()
	var input delta
	if s.needsRealChanges {
		input = b.realChanges(s.input)
	} else {
		input = b.changes(s.input)
	}
	table := b.newTable(label, cols, s.keys, true, s.computed(b.now(s.input)))

	totals, from := s.summed(label, input)
	changes := b.newStore(cols)
	b.selectInto(label, changes, totals.when(), s.merged(table, from))
	if len(s.stale) > 0 {
		stale := b.newStore(s.keys)
		b.selectInto(label, stale, changes.when(), selectFrom(s.keys.names("1::bigint"), changes.from("t"))+where("w = 0"))
		b.selectInto(label, changes, stale.when(), s.computed(s.rowsWithKeys(stale), "1::bigint"))
	}
	b.apply(label, changes, table)
	return table, changes
}

// merged selects the old state of each touched group with weight −1, and the new
// with weight 1, or with weight 0 if the group is stale.
func (s *groupState) merged(table *sideTable, totals string) string {
	var both, picked []string
	add := func(c *column, merged string) {
		both = append(both, fmt.Sprintf("o.%s AS old_%[1]s, %s AS new_%[1]s", c, merged))
		picked = append(picked, fmt.Sprintf("CASE WHEN w < 0 THEN old_%s ELSE new_%[1]s END", c))
	}
	for _, k := range s.keys {
		add(k, fmt.Sprintf("CASE WHEN o.%s IS NULL THEN d.%s ELSE o.%[2]s END", s.rows, k))
	}
	for _, f := range s.fields {
		add(f.column, f.merged)
	}
	joined := totals + " LEFT JOIN " + table.from("o") + " ON " + and(sameKeys(s.keys, "o", "d")...) + strings.Join(s.joins, "")
	for _, q := range s.subqueries {
		joined += q.joined(q.merged)
	}
	groups := selectFrom(append(both, or(s.stale...)+" AS stale"), joined) + " OFFSET 0"

	sql := selectFrom(append(picked, "CASE WHEN w > 0 AND stale THEN 0 ELSE w END"), sub(groups, "m")+", (VALUES (-1::bigint), (1)) side(w)")
	if len(s.keys) == 0 {
		return sql
	}
	return sql + where(fmt.Sprintf("CASE WHEN w < 0 THEN old_%s ELSE new_%[1]s END <> 0", s.rows))
}
