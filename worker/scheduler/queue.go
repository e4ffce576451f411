package scheduler

import (
	"cmp"
	"slices"
	"time"

	"github.com/pg-trickle/pg_trickle/controller"
)

// shortestRetry bounds how often a full pool is asked to admit one more refresh.
const shortestRetry = 2 * time.Millisecond

// dispatch starts the refreshes that are due, as far as the pool admits them.
// It says when to call it again if nothing else happens.
func (s *Scheduler) dispatch(now time.Time) time.Time {
	s.queueDepth = 0
	if !s.settings.Enabled {
		return time.Time{}
	}
	if s.startsSinceTailCut >= queueFront/2 {
		s.restoreTail()
	}
	s.queueDepth = len(s.queueTail)
	due, next := s.due(now)
	if len(due) == 0 {
		s.signals.Busy = max(s.signals.Busy, len(s.jobs))
		return next
	}
	atRisk, running := 0, s.appendRunning(nil, nil)
	var reserved, farBack []*table
	waiting := map[controller.Tenant]int{}
	unavailable := func(t *table) bool { return t.running || slices.Contains(reserved, t) }
	queue := s.inFairOrder(runnable(due, now), running)
	for len(queue) > 0 {
		q := queue[0]
		queue = queue[1:]
		if q.urgency.AtRisk(now) {
			atRisk++
		}
		switch {
		case slices.ContainsFunc(q.tables(), unavailable):
			reserved = append(reserved, q.reserves(now)...)
		case q.checkOnly && q.table.OldPlan && s.replacingOldPlan():
			// After an upgrade every plan is old, and compiling them all at once would load the server.
		case s.pool.Admit(now, q.decision(), running):
			s.start(q, now)
			s.startsSinceTailCut++
			running = s.appendRunning(running[:0], nil)
			queue = s.inFairOrder(queue, running)
		default:
			s.queueDepth++
			s.makeRoom(q, running, now)
			next = earliest(next, now.Add(max(q.urgency.RetryAfter(), shortestRetry)))
			if waiting[q.table.tenant()]++; waiting[q.table.tenant()] > queueFront && !q.forConsumer {
				farBack = append(farBack, q.table)
			}
		}
	}
	s.moveToTail(farBack)
	s.signals.AtRisk = max(s.signals.AtRisk, min(atRisk, s.queueDepth))
	s.signals.Busy = max(s.signals.Busy, len(s.jobs))
	return next
}

// due lists the refreshes that are due, most urgent first, and says when the next one will be.
func (s *Scheduler) due(now time.Time) (due []*queuedRefresh, next time.Time) {
	next = s.updateDueSoon(now)
	for _, t := range s.dueSoon {
		if t.running {
			continue
		}
		var at time.Time
		if t.queued, at = t.next(now); at.After(now) {
			next = earliest(next, at)
		} else if !at.IsZero() {
			due = append(due, &t.queued)
		}
	}
	// Tables with the same source and target tie. Their OIDs make the order repeatable.
	slices.SortFunc(due, func(a, b *queuedRefresh) int {
		return cmp.Or(controller.Compare(a.urgency, b.urgency),
			cmp.Compare(a.table.db.OID, b.table.db.OID), cmp.Compare(a.table.Relid, b.table.Relid))
	})
	return due, next
}

// runnable replaces each refresh whose upstream tables must go first by refreshes of those tables.
func runnable(due []*queuedRefresh, now time.Time) []*queuedRefresh {
	queue := make([]*queuedRefresh, 0, len(due))
	seen := map[*table]bool{} // only a table with consumers can come up more than once
	var add func(*queuedRefresh)
	add = func(q *queuedRefresh) {
		if seen[q.table] {
			return
		}
		if len(q.table.downstream) > 0 {
			seen[q.table] = true
		}
		blockers := q.blockers()
		for _, u := range blockers {
			upstream := *q
			upstream.table, upstream.forConsumer = u, true
			add(&upstream)
		}
		if len(blockers) == 0 && !q.table.retryAt.After(now) {
			queue = append(queue, q)
		}
	}
	for _, q := range due {
		add(q)
	}
	return queue
}

// inFairOrder puts first the tenants with the best claim on a worker. Each tenant's tables keep their order.
func (s *Scheduler) inFairOrder(queue []*queuedRefresh, running []controller.Running) []*queuedRefresh {
	slices.SortStableFunc(queue, func(a, b *queuedRefresh) int {
		return s.pool.CompareTenants(a.table.tenant(), b.table.tenant(), running)
	})
	return queue
}

// makeRoom cancels another tenant's job if the pool says so. A cancelled job keeps its
// worker for a moment, so no further job is cancelled until it has ended.
func (s *Scheduler) makeRoom(q *queuedRefresh, running []controller.Running, now time.Time) {
	if i, found := s.pool.Preempt(now, q.decision(), running); found &&
		!slices.ContainsFunc(s.jobs, func(j *job) bool { return j.ctx.Err() != nil }) {
		s.jobs[i].cancel(errPreempted)
	}
}

func (s *Scheduler) replacingOldPlan() bool {
	return slices.ContainsFunc(s.jobs, func(j *job) bool { return j.last().checkOnly && j.last().table.OldPlan })
}

// appendRunning lists the jobs as the pool sees them, in the order of s.jobs. It leaves out except, which may be nil.
func (s *Scheduler) appendRunning(running []controller.Running, except *job) []controller.Running {
	for _, j := range s.jobs {
		if j != except {
			running = append(running, j.Running)
		}
	}
	return running
}
