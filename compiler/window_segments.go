package compiler

import (
	"fmt"
	"slices"

	"github.com/pg-trickle/pg_trickle/compiler/plan"
)

// segments maintains an orderedWindow. A side table has every row with its values, and an index on
// the partition and the position, so the input is never read.
//
// A change can alter the rows that read it: those within the reach ahead before it, and those
// within the reach behind after it. These rows are rewritten. They read a further reach on
// each side. Where such stretches overlap they are merged into one segment, and the window
// functions are evaluated over each segment's rows as if it were a partition.
//
// A running value can alter every later row. So a segment rewrites one more position. If the rows
// there come out as they were, so would all later ones. If not, a second pass recomputes the
// rest of the partition.
type segments struct {
	*orderedWindow
	b     *builder
	label string
	table *sideTable
	// passed is the input's columns and the position.
	passed columns
	// position is the position's column. last marks the last row at each position, which serves as a seed.
	position, last *column
	// A segment has a number in its partition. It reads the positions from readFrom to readTo, and rewrites
	// those from writeFrom to writeTo. rewritten marks the rows that are at one of the latter.
	number, readFrom, writeFrom, writeTo, readTo, rewritten *column
}

const (
	byNeighbours strategy = "recomputes the rows whose frames or offsets reach a change"
	byRunning    strategy = "continues from the row before a change, and stops where the values are as they were"
)

var positionType = Type{OID: oidFloat8, Typmod: -1, Name: "double precision", Equals: "=", Hashable: true, Sortable: true, FixedWidth: true}

const beforeAll, afterAll = "'-Infinity'::float8", "'Infinity'::float8"

func (o *orderedWindow) maintain(b *builder, n *node, cols columns) maintained {
	input, s := n.inputs[0], &segments{orderedWindow: o, b: b}
	s.position, s.number, s.rewritten = b.newColumn(positionType), b.newColumn(bigintType), b.newColumn(boolType)
	for _, c := range []**column{&s.readFrom, &s.writeFrom, &s.writeTo, &s.readTo} {
		*c = b.newColumn(positionType)
	}
	s.passed = cols.with(s.position)
	positioned := func(rows string, more ...string) string {
		return selectFrom(append(cols.names(o.position()+" AS "+s.position.String()), more...), sub(rows, "t"))
	}

	incoming, method := b.nettedChanges(input), byNeighbours
	if o.carries() {
		s.last, method = b.newColumn(boolType), byRunning
		o.field(s.last, func(e evaluation) string {
			return fmt.Sprintf("lead(%s)%s IS DISTINCT FROM %[1]s", s.position, o.over(e, rowsSoFar))
		})
	}
	s.label = b.explain(n, "window", method)
	stored := s.passed.with(each(o.fields, func(f windowField) *column { return f.column })...)
	all := s.evaluated(evaluation{partition: o.partition.names()}, positioned(b.now(input)))
	s.table = b.newTable(s.label, stored, o.partition.with(s.position), false, selectFrom(stored.names(), sub(all, "t")))
	s.addIndex()
	s.addNotes(n)

	changes := s.aroundChanges(incoming.wrap(func(sql string) string { return positioned(sql, "w") }))
	return maintained{
		now:     selectFrom(n.kept.names(), s.table.from("t")),
		changes: changes.netted().reweigh(n.kept.names("w")),
		table:   s.table,
	}
}

func (s *segments) addIndex() {
	elements := []string{s.table.storedName(s.position)}
	if len(s.partition) > 0 {
		elements = slices.Insert(elements, 0, call("key_hash", each(s.partition, s.table.storedName)...))
	}
	declared := &s.b.plan.Tables[s.table.position]
	declared.Indexes = append(declared.Indexes, "USING btree ("+list(elements...)+")")
}

// addNotes tells the user what can still cost as much as a partition. A note gives the size
// of the sources, which says nothing of a window over groups.
func (s *segments) addNotes(n *node) {
	isAggregate := func(under *node) bool { _, is := under.op.(*aggregate); return is }
	overGroups, leading := slices.ContainsFunc(graph(n), isAggregate), s.leading()
	switch {
	case s.numbers && !hasGroups(n, s.partition):
		s.b.note(plan.NumbersRows, n, s.label, nil)
	case !s.counts || overGroups:
	case leading.descending() && leading.column.typ.is(oidDate, oidTimestamp, oidTimestamptz):
		s.b.note(plan.NewestFirst, n, s.label, s.partition)
	default:
		s.b.note(plan.RewritesLaterRows, n, s.label, s.partition)
	}
	if !overGroups {
		s.b.note(plan.StoresRows, n, s.label, nil)
	}
}

// evaluated adds the fields to some rows.
func (s *segments) evaluated(e evaluation, rows string, more ...string) string {
	fields := each(s.fields, func(f windowField) string { return f.sql(e) + " AS " + f.column.String() })
	return selectFrom(slices.Concat(s.passed.names(), fields, more), sub(rows, "t"))
}

// aroundChanges adds both passes, and returns the netted changes to the side table.
func (s *segments) aroundChanges(incoming delta) store {
	b, bounds := s.b, columns{s.readFrom, s.writeFrom, s.writeTo, s.readTo}
	placed := b.newStore(s.passed.with(s.number).with(bounds...))
	b.selectInto(s.label, placed, incoming.when, selectFrom(placed.columns.names("w"), sub(s.numbered(s.reaching(incoming.sql)), "t")))

	keys := s.partition.with(s.number)
	found := b.newStore(keys.with(bounds...))
	widest := fmt.Sprintf("min(%s) AS %[1]s, min(%s) AS %[2]s, max(%s) AS %[3]s, max(%s) AS %[4]s", s.readFrom, s.writeFrom, s.writeTo, s.readTo)
	merged := selectFrom(keys.names(widest), placed.from("t")) + groupBy(keys.names())
	b.selectInto(s.label, found, placed.when(), selectFrom(found.columns.names("1::bigint"), sub(merged, "t")))

	old := s.read(found)
	rows := b.newStore(s.passed.with(s.number, s.rewritten))
	changed := selectFrom(placed.columns.names("true AS "+s.rewritten.String(), "w"), placed.from("t"))
	b.selectInto(s.label, rows, found.when(), unionAll(
		selectFrom(rows.columns.names("w"), old.from("t")), selectFrom(rows.columns.names("w"), sub(changed, "t"))))
	b.net(s.label, rows)
	changes := s.rewrite(found, old, eachCopy(rows))
	if !s.carries() {
		return changes
	}

	// The first pass may have given wrong values to the rows after such a position. This pass reads only the rows before it.
	rest := b.newStore(found.columns)
	b.selectInto(s.label, rest, changes.when(), s.segmentsStillChanging(found, changes))
	old = s.read(rest)
	later := s.rewrite(rest, old, selectFrom(rows.columns.names(), old.from("t")))
	b.collect(s.label, changes, later.delta())
	b.step(plan.Step{Op: plan.Net, Label: s.label, When: later.when(), Store: changes.name})
	return changes
}

// inPartition returns the conditions under which the side table's row t is in the partition of the row k.
// The planner would multiply the selectivities of the hash and of the keys, so a CASE hides the latter.
func (s *segments) inPartition(more ...string) string {
	if conditions := sameKeys(s.partition, "t", "k"); len(conditions) > 0 {
		more = append(more, conditions[0], "CASE WHEN "+and(conditions[1:]...)+" THEN true END")
	}
	return s.table.from("t") + where(more...)
}

// beyond returns SQL for the position that lies a reach after another, or before it. It looks no further
// than stop, where the next change on that side takes over. So however many changes there are,
// their searches together pass each stored row only a few times.
func (s *segments) beyond(from string, r reach, after bool, stop string) string {
	further, sign, past, short, direction := "greatest", "+", ">", "<", ""
	if !after {
		further, sign, past, short, direction = "least", "-", "<", ">", " DESC"
	}
	candidates := []string{from}
	if r.rows > 0 {
		position, distinct := "t."+s.position.String(), ""
		if r.groups {
			distinct = "DISTINCT "
		}
		rows := s.inPartition(position+" "+past+" "+from, position+" "+short+" "+stop)
		candidates = append(candidates, fmt.Sprintf("coalesce((SELECT %s%s FROM %s ORDER BY 1%s OFFSET %d LIMIT 1), %s)",
			distinct, position, rows, direction, r.rows-1, stop))
	}
	for _, span := range r.spans {
		// The last term makes up for rounding.
		candidates = append(candidates, fmt.Sprintf("%s %s (%s + (abs(%[1]s) + %[3]s + 1) * 1e-13)", from, sign, span))
	}
	return further + "(" + list(candidates...) + ")"
}

// adding adds a column to some rows, which the value knows as k. OFFSET 0 keeps the planner from
// evaluating the value once for each use.
func adding(rows, value, name string) string {
	return "SELECT k.*, " + value + " AS " + name + " FROM " + sub(rows, "k") + " OFFSET 0"
}

// reaching gives each change its place among its partition's changes, and the bounds of its stretch.
func (s *segments) reaching(changes string) string {
	over := overClause(s.partition.names(), " ORDER BY "+s.position.String(), rowsSoFar.String())
	rows := selectFrom(s.passed.names("w", "row_number()"+over+" AS place", "sum(w)"+over+" AS balance",
		fmt.Sprintf("lag(%s, 1, %s)%s AS earlier", s.position, beforeAll, over),
		fmt.Sprintf("lead(%s, 1, %s)%s AS later", s.position, afterAll, over)), sub(changes, "t"))
	k := func(c *column) string { return "k." + c.String() }

	rows = adding(rows, s.beyond(k(s.position), s.ahead, false, "k.earlier"), s.writeFrom.String())
	rows = adding(rows, s.beyond(k(s.writeFrom), s.behind, false, "k.earlier"), s.readFrom.String())
	end := s.beyond(k(s.position), s.behind, true, "k.later")
	if s.carries() {
		rows, end = adding(rows, end, "reached"), s.beyond("k.reached", reach{rows: 1}, true, "k.later")
	}
	if s.counts {
		// A row that moves shifts the rows between its two places, and no later ones. They must be one segment to show that.
		end = "greatest(" + end + ", CASE WHEN k.balance <> 0 AND k.later < " + afterAll + " THEN k.later END)"
	}
	rows = adding(rows, end, s.writeTo.String())
	return adding(rows, s.beyond(k(s.writeTo), s.ahead, true, "k.later"), s.readTo.String())
}

// numbered gives each change the number of its segment.
func (s *segments) numbered(changes string) string {
	over := overClause(s.partition.names(), " ORDER BY place", "")
	starts := fmt.Sprintf("SELECT *, %s > lag(%s)%s AS starts FROM %s", s.readFrom, s.readTo, over, sub(changes, "t"))
	return fmt.Sprintf("SELECT *, count(*) FILTER (WHERE starts)%s AS %s FROM %s", over, s.number, sub(starts, "t"))
}

// segmentsStillChanging selects a segment for the rest of each partition, from the first segment whose last rows changed.
func (s *segments) segmentsStillChanging(found, changes store) string {
	atEnd := append(sameKeys(s.partition, "t", "k"), "t."+s.position.String()+" = k."+s.writeTo.String())
	first := selectFrom(append(s.partition.in("k"), fmt.Sprintf("min(k.%s) AS %s", s.writeTo, s.writeFrom)), found.from("k")) +
		where(exists(changes.from("t"), atEnd...)) + groupBy(s.partition.in("k")) + " HAVING count(*) > 0"
	rows := adding(first, s.beyond("k."+s.writeFrom.String(), s.behind, false, beforeAll), s.readFrom.String())
	rows = fmt.Sprintf("SELECT *, 0::bigint AS %s, %s AS %s, %[2]s AS %[4]s FROM %s", s.number, afterAll, s.writeTo, s.readTo, sub(rows, "t"))
	return selectFrom(found.columns.names("1::bigint"), sub(rows, "t"))
}

// read copies the stored rows of some segments to a store.
func (s *segments) read(found store) store {
	between := func(from, to *column) string { return fmt.Sprintf("t.%s BETWEEN k.%s AND k.%s", s.position, from, to) }
	targets := append(s.table.columns.in("t"), "k."+s.number.String(), between(s.writeFrom, s.writeTo)+" AS "+s.rewritten.String())
	rows := selectFrom(targets, s.inPartition(between(s.readFrom, s.readTo))) + " OFFSET 0"
	old := s.b.newStore(s.table.columns.with(s.number, s.rewritten))
	s.b.selectInto(s.label, old, found.when(), selectFrom(append(old.columns.in("t"), "1::bigint"), found.from("k")+", LATERAL "+sub(rows, "t")))
	return old
}

// rewrite replaces the old rows of some segments in the side table, and returns the changes. rows selects the
// segments' present rows, with their number and whether they are rewritten.
func (s *segments) rewrite(found, old store, rows string) store {
	if s.carries() {
		rows = s.seeded(found, rows)
	}
	rewritten, stored := s.rewritten.String(), s.table.columns
	values := s.evaluated(evaluation{partition: s.partition.names(s.number.String()), segments: true}, rows, rewritten)
	changes := s.b.newStore(stored)
	s.b.selectInto(s.label, changes, found.when(), unionAll(
		selectFrom(stored.names("-w"), old.from("t"))+where(rewritten),
		selectFrom(stored.names("1::bigint"), sub(values, "t"))+where(rewritten)))
	s.b.net(s.label, changes)
	s.b.apply(s.label, changes, s.table)
	return changes
}

// seeded adds to the rows of each segment the stored row before them, with its running values.
func (s *segments) seeded(found store, rows string) string {
	plain := s.passed.names(s.number.String(), s.rewritten.String(), "false AS seed")
	seed := append(s.passed.in("t"), "k."+s.number.String(), "false", "true")
	for _, f := range s.fields {
		if f.carried != nil {
			plain, seed = append(plain, f.column.typ.null()+" AS "+f.carried.String()), append(seed, "t."+f.column.String())
		}
	}
	position := "t." + s.position.String()
	before := selectFrom([]string{"t.*"}, s.inPartition(position+" < k."+s.readFrom.String(), "t."+s.last.String())) +
		" ORDER BY " + position + " DESC LIMIT 1"
	return unionAll(selectFrom(plain, sub(rows, "t")), selectFrom(seed, found.from("k")+", LATERAL "+sub(before, "t")))
}
