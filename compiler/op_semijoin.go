package compiler

import "slices"

// semijoin keeps the left rows that have a match on the right. With m(l) = 1 for
// those and 0 for the others,
//
//	Δ(L ⋉ R) = ΔL · m_new + L_old · (m_new − m_old).
//
// Only a row that matches a change of R can have a new m. If it now has n matches,
// and the weights of the changes that it matches add up to d, then it had n − d.
type semijoin struct {
	subset
	conditions []expr
}

const recounted strategy = "recounts the matches of each row that joins to a changed row"

func (s *semijoin) reads(*node) columns { return usesOf(s.conditions) }

func (s *semijoin) matches(right string) string {
	return exists(sub(right, "r"), texts(s.conditions)...)
}

func (s *semijoin) query(n *node, input func(int) string) string {
	return selectFrom(n.kept.names(), sub(input(0), "l")) + where(s.matches(input(1)))
}

func (s *semijoin) maintain(b *builder, n *node) maintained {
	left, right := n.inputs[0], n.inputs[1]
	leftChanges, rightChanges := b.realChanges(left), b.nettedChanges(right)
	label := b.explain(n, "semi-join", recounted)
	s = &semijoin{conditions: slices.Concat(s.conditions, b.lookupAcross(n.inputs, s.conditions))}

	changes := b.newStore(n.kept)
	if !leftChanges.none() {
		matched := selectFrom(n.kept.names("w"), sub(leftChanges.sql, "l")) + where(s.matches(b.now(right)))
		b.selectInto(label, changes, leftChanges.when, matched)
	}
	if !rightChanges.none() {
		cols := n.kept.with(s.reads(n).shared(left.columns)...)
		candidates := b.newStore(cols)
		touched := where(mayMatch(right, rightChanges.sql, s.conditions))
		old := []string{selectFrom(cols.names("1::bigint"), sub(b.now(left), "l")) + touched}
		if !leftChanges.none() {
			old = append(old, selectFrom(cols.names("-w"), sub(leftChanges.sql, "l"))+touched)
		}
		b.selectInto(label, candidates, rightChanges.when, unionAll(old...))
		b.net(label, candidates)
		b.selectInto(label, changes, candidates.when(), s.flips(n, candidates, b.now(right), rightChanges.sql))
	}
	return maintained{changes: changes.delta()}
}

// flips selects the candidates whose m changed, with their weight times that change.
func (s *semijoin) flips(n *node, candidates store, right, rightChanges string) string {
	numbered := selectFrom(candidates.columns.names("w", "row_number() OVER () AS id"), candidates.from("t"))
	on := where(texts(s.conditions)...)
	gains := "SELECT id, sum(r.w)::bigint AS d FROM candidate l, " + sub(rightChanges, "r") + on + " GROUP BY id HAVING sum(r.w) <> 0"
	with := "WITH candidate AS MATERIALIZED (" + numbered + "), gain AS MATERIALIZED (" +
		"SELECT l.*, d FROM candidate l JOIN " + sub(gains, "g") + " USING (id)) "

	// A row that lost matches flips if none is left, and one that gained d if it has no more.
	lost := selectFrom(n.kept.names("-w"), "gain l") + where("d < 0", "NOT "+s.matches(right))
	// The planner may test "more" before d > 0, and a negative OFFSET is an error.
	more := "EXISTS (SELECT FROM " + sub(right, "r") + on + " OFFSET greatest(d, 0))"
	if len(lookupKeys(n.inputs[1], s.conditions)) > 0 { // one join for all the candidates, which needs no index
		more = "id IN (SELECT id FROM gain l, " + sub(right, "r") + on + " AND d > 0 GROUP BY id, d HAVING count(*) > d)"
	}
	return with + unionAll(lost, selectFrom(n.kept.names("w"), "gain l")+where("d > 0", "NOT "+more))
}

// mayMatch returns a condition that holds for every row that one of a node's changes
// matches, and perhaps for more rows. It drops the links that are not equalities, because
// the planner starts from the changes only if equalities alone link the two sides.
func mayMatch(n *node, changes string, conditions []expr) string {
	if len(lookupKeys(n, conditions)) > 0 {
		conditions, _ = split(conditions, func(e expr) bool {
			_, _, equality := e.equates(n.columns)
			return equality || !e.uses.overlaps(n.columns)
		})
	}
	return exists(sub(changes, "r"), texts(conditions)...)
}

func (s *semijoin) restricts(int) []expr { return s.conditions }
