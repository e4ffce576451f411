package scheduler

import (
	"slices"
	"time"

	"github.com/pg-trickle/pg_trickle/controller"
)

// shortestNap bounds how often a full pool is asked to admit one more.
const shortestNap = 2 * time.Millisecond

// A want is a reason to refresh a table now.
type want struct {
	table *table
	// urgency is the decision of whichever table it is for: this one or a consumer.
	urgency controller.Decision
	// upTo is the time of the newest commit that is sure to be needed.
	upTo      time.Time
	requested bool
	checkOnly bool // to look at its plan and history, and not refresh
	pulled    bool // it is for a consumer
}

// dispatch starts the refreshes that are due, as far as the pool admits them.
// It says when to call it again, should nothing else happen.
func (s *Scheduler) dispatch(now time.Time) time.Time {
	s.queued = 0
	if !s.settings.Enabled {
		return time.Time{}
	}
	wants, wake := s.wants(now)
	atRisk, running := 0, s.running()
	var reserved []*table
	unavailable := func(t *table) bool { return t.running || slices.Contains(reserved, t) }
	for _, w := range runnable(wants, now) {
		if w.urgency.AtRisk(now) {
			atRisk++
		}
		switch {
		case slices.ContainsFunc(w.tables(), unavailable):
			reserved = append(reserved, w.reserves(now)...)
		case s.pool.Admit(now, w.decision(), running):
			s.start(w, now)
			running = s.running()
		default:
			s.queued++
			wake = earliest(wake, now.Add(max(w.urgency.RetryAfter(), shortestNap)))
		}
	}
	s.signals.AtRisk = max(s.signals.AtRisk, min(atRisk, s.queued))
	s.signals.Busy = max(s.signals.Busy, len(s.jobs))
	return wake
}

// wants lists the tables that are due, most urgent first, and says when the next one will be.
func (s *Scheduler) wants(now time.Time) (wants []*want, next time.Time) {
	for _, db := range s.databases {
		for _, t := range db.tables {
			upToDate := t.owed.IsZero() && !t.unchecked && t.requested.oldest.IsZero()
			if t.running || upToDate {
				continue
			}
			var due time.Time
			if t.wanted, due = t.want(now); due.After(now) {
				next = earliest(next, due)
			} else if !due.IsZero() {
				wants = append(wants, &t.wanted)
			}
		}
	}
	slices.SortFunc(wants, func(a, b *want) int { return controller.Compare(a.urgency, b.urgency) })
	return wants, next
}

// want says what a table needs next, and when.
func (t *table) want(now time.Time) (want, time.Time) {
	w := want{table: t, urgency: t.decision, upTo: t.decision.Due}
	due := w.upTo
	switch asked := t.requested.oldest; {
	case !asked.IsZero():
		w.requested, w.upTo, due = true, asked, asked
		// It ranks as a table with a tight target does. Like a first fill, it is
		// due at once and has no deadline for which the pool would grow.
		w.urgency.Timing, w.urgency.Target = controller.FirstFill, min(t.target, repairTarget)
		w.urgency.Rank = earliest(w.urgency.Rank, asked.Add(w.urgency.Target))
	case t.unchecked && !t.failing:
		// Its decision counts for little until its history has been read.
		w.checkOnly, due = true, now
		w.urgency = controller.Decision{Timing: controller.FirstFill, Target: min(t.target, repairTarget)}
		w.urgency.Rank = earliest(t.decision.Rank, now.Add(2*w.urgency.Target))
	case t.owed.IsZero():
		return w, time.Time{}
	}
	if t.attempts > 0 {
		// The controller paces the failures that it knows of. The others are retried soon.
		if t.decision.Timing != controller.BackOff {
			due = t.retryAt
		}
		// It must not crowd out the tables that can run.
		w.urgency.Timing, w.urgency.Rank = controller.BackOff, t.retryAt.Add(2*t.target)
	}
	return w, latest(due, t.retryAt)
}

// runnable replaces each want whose upstreams must go first by wants for those.
func runnable(wants []*want, now time.Time) []*want {
	queue := make([]*want, 0, len(wants))
	seen := map[*table]bool{} // a table comes up more than once only if it has consumers
	var add func(*want)
	add = func(w *want) {
		if seen[w.table] {
			return
		}
		if len(w.table.downstream) > 0 {
			seen[w.table] = true
		}
		first := w.blockers()
		for _, u := range first {
			pulled := *w
			pulled.table, pulled.pulled = u, true
			add(&pulled)
		}
		if len(first) == 0 && !w.table.retryAt.After(now) {
			queue = append(queue, w)
		}
	}
	for _, w := range wants {
		add(w)
	}
	return queue
}

// blockers lists the upstreams that still owe what a want needs. A diamond's
// job refreshes its upstreams itself.
func (w *want) blockers() []*table {
	if w.checkOnly || w.table.Diamond {
		return nil
	}
	var blockers []*table
	for _, u := range w.table.upstream {
		// A request outranks an upstream's pacing and its refresh_interval.
		willRefresh := u.obliging() || w.requested && !u.failing
		if willRefresh && !u.owed.IsZero() && !u.owed.After(w.upTo) {
			blockers = append(blockers, u)
		}
	}
	return blockers
}

// tables lists those that the want's job works on, in order.
func (w *want) tables() []*table {
	if w.table.Diamond && !w.checkOnly {
		return w.table.lineage()
	}
	return []*table{w.table}
}

// reserves lists the tables that less urgent wants must leave alone while this one
// waits. A diamond needs all its upstreams idle at once, which busy ones never are
// by chance. It does not hold them for a refresh that outlasts its own target.
func (w *want) reserves(now time.Time) []*table {
	tables := w.tables()
	outlasts := func(t *table) bool { return t.running && max(t.decision.Cost, now.Sub(t.startedAt)) > w.table.target }
	if len(tables) == 1 || w.table.running || slices.ContainsFunc(tables, outlasts) {
		return nil
	}
	return tables
}

// measuresQueue says that nothing but the want of a worker can have made it start after its due time.
func (w *want) measuresQueue() bool {
	return !w.pulled && !w.requested && !w.checkOnly && w.table.attempts == 0 && len(w.table.upstream) == 0
}

// decision is the want as the pool sees it: the table's own cost, at its urgency.
func (w *want) decision() controller.Decision {
	d := w.urgency
	if !w.checkOnly {
		d.Cost = w.table.decision.Cost
	}
	d.Concurrency = 1 // until the job knows the exact load
	return d
}

func (s *Scheduler) running() []controller.Running {
	running := make([]controller.Running, len(s.jobs))
	for i, j := range s.jobs {
		running[i] = j.Running
	}
	return running
}
