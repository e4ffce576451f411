package controller

import "time"

// rank is the deadline, one target later. So a tighter target goes first, until
// the looser one is a whole target overdue; and as a waiting table's rank stays
// while those of the others move on, none starves. A table that cannot meet its
// target anyway ranks as if it had the target that it could meet.
func rank(d Decision) time.Time {
	if d.Timing == Paced || d.Timing == BackOff {
		return d.Due.Add(2 * max(d.Target, d.Cost))
	}
	return d.Deadline.Add(d.Target)
}

// Compare orders decisions that are due, for slices.SortFunc.
func Compare(a, b Decision) int { return a.Rank.Compare(b.Rank) }

// AtRisk says that a refresh which is still queued has used up half of the
// time that was set aside for surprises. More workers would help it.
func (d Decision) AtRisk(now time.Time) bool {
	byDeadline := d.Timing == Deadline || d.Timing == Deferred
	return byDeadline && d.Ready(now) && now.Add(d.Cost+scale(d.Target, d.Headroom/2)).After(d.Deadline)
}
