package scheduler

import (
	"slices"
	"time"

	"github.com/pg-trickle/pg_trickle/controller"
)

// The queue is made anew whenever a refresh ends, so the cost of that must grow neither with the number of tables nor
// with a backlog. Only the tables that are due soon are looked at. Of those that wait for a worker, each tenant keeps
// queueFront in view, and the rest stay in queueTail until half as many refreshes have started, or until the next tick.
const queueFront = 64

// dueSoon says that the table may need a worker before the next tick but one.
func (t *table) dueSoon(now time.Time) bool {
	if t.needsCheck || !t.requested.oldest.IsZero() {
		return true
	}
	return !t.staleSince.IsZero() && (t.attempts > 0 || t.decision.Due.Sub(now) < 2*controller.PoolTick)
}

// listIfDueSoon must follow any change that can bring a table's next refresh forward. Each tick calls it for all tables.
func (s *Scheduler) listIfDueSoon(t *table, now time.Time) {
	if !t.listed && t.dueSoon(now) {
		t.listed, s.dueSoon = true, append(s.dueSoon, t)
	}
}

// An upcomingRefresh is a time at which to list a table again. It does no harm if the table's decision has changed since.
type upcomingRefresh struct {
	at    time.Time
	table *table
}

// onlyWaits says that the table needs no worker until its decision is due, which is still to come.
func (t *table) onlyWaits(now time.Time) bool {
	return !t.needsCheck && t.requested.oldest.IsZero() && t.attempts == 0 && t.decision.Due.After(now)
}

// updateDueSoon moves tables between dueSoon and upcoming, and returns when the first in upcoming is due.
func (s *Scheduler) updateDueSoon(now time.Time) time.Time {
	for ; len(s.upcoming) > 0 && !s.upcoming[0].at.After(now); s.upcoming = s.upcoming[1:] {
		s.listIfDueSoon(s.upcoming[0].table, now)
	}
	s.dueSoon = slices.DeleteFunc(s.dueSoon, func(t *table) bool {
		t.listed = !t.gone && t.dueSoon(now)
		if t.listed && t.onlyWaits(now) {
			i, _ := slices.BinarySearchFunc(s.upcoming, t.decision.Due, func(u upcomingRefresh, at time.Time) int { return u.at.Compare(at) })
			t.listed, s.upcoming = false, slices.Insert(s.upcoming, i, upcomingRefresh{t.decision.Due, t})
		}
		return !t.listed
	})
	if len(s.upcoming) == 0 {
		return time.Time{}
	}
	return s.upcoming[0].at
}

// moveToTail takes tables out of dueSoon. They still count as listed, so that listIfDueSoon does not bring them back.
func (s *Scheduler) moveToTail(tables []*table) {
	if len(tables) == 0 {
		return
	}
	for _, t := range tables {
		t.inQueueTail = true
	}
	s.queueTail = append(s.queueTail, tables...)
	s.dueSoon = slices.DeleteFunc(s.dueSoon, func(t *table) bool { return t.inQueueTail })
}

func (s *Scheduler) restoreTail() {
	for _, t := range s.queueTail {
		t.inQueueTail = false
	}
	s.dueSoon = append(s.dueSoon, s.queueTail...)
	s.queueTail, s.startsSinceTailCut = nil, 0
}
