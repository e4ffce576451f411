// Package scheduler turns the launcher's wakeups into refreshes. The controller makes
// each decision. This package gives it the facts, and carries out what it decides.
//
// The scheduler reaches the outside only through a Clock, a Server and the link to
// the launcher, so its tests run it on simulated time and without PostgreSQL.
//
// One mutex protects all state, and is never held during a query. Work that needs a
// session runs in a goroutine of its own, and calls do to read or change the state.
//
//	server.go       the Clock and the Server, and postgres.go the real ones
//	database.go     which databases and stream tables there are, and subscriptions.go what feeds them
//	maintenance.go  reading the catalog again, and sweeping the change buffer
//	wakeups.go      what the launcher says has happened
//	table.go        which commits each table does not show yet
//	decide.go       asking the controller, and publishing its decision
//	queued.go       when a table next needs a worker, and what for
//	queue.go        which of the queued refreshes start now
//	due_soon.go     which tables the queue looks at
//	job.go          running one refresh, and diamond.go several under one snapshot
//	outcome.go      what follows from a refresh, and failure.go from one that fails
//	tick.go         the pool's size, and the heartbeat
//	report.go       figures for the metrics
package scheduler

import (
	"sync"
	"time"

	"github.com/pg-trickle/pg_trickle/controller"
	"github.com/pg-trickle/pg_trickle/worker/cpu"
	"github.com/pg-trickle/pg_trickle/worker/link"
)

// spareSessions is how many sessions are kept beyond the pool's ceiling. They serve
// maintenance, the metrics, and the watch on long refreshes.
const spareSessions = 2

// Scheduler keeps the stream tables of all databases fresh.
type Scheduler struct {
	link   *link.Link
	clock  Clock
	server Server

	mu        sync.Mutex // protects all that follows, and all that it points to
	settings  link.Settings
	cluster   link.Cluster
	databases map[uint32]*database
	stopping  bool // the server has begun a smart shutdown
	stopped   bool // Stop was called
	pace      time.Duration
	lastTick  time.Time

	// replan says that some work may be able to start. Finding out takes a pass over
	// the tables in dueSoon, so it is done only when this is set. alarm sets it when work falls due.
	replan        bool
	alarm, ticker Timer

	// dueSoon holds every table that may need a worker before the next tick, and perhaps some others.
	// Those that only wait for their due time are in upcoming instead, which is in order of that time.
	dueSoon  []*table
	upcoming []upcomingRefresh
	// queueTail holds the far end of a long queue, and startsSinceTailCut says when to look at it again. See due_soon.go.
	queueTail          []*table
	startsSinceTailCut int

	pool        controller.Pool
	jobs        []*job
	queueDepth  int
	maintaining int // how many databases are in maintenance
	signals     controller.Signals
	usage       cpu.Usage
}

// New returns a running scheduler. It has nothing to do until Handle has been given
// the launcher's first messages.
func New(l *link.Link, clock Clock, server Server) *Scheduler {
	s := &Scheduler{link: l, clock: clock, server: server, databases: map[uint32]*database{}}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.alarm = clock.AfterFunc(time.Hour, func() { s.do(func(time.Time) { s.replan = true }) })
	s.ticker = clock.AfterFunc(controller.PoolTick, func() { s.do(s.tick) })
	return s
}

// Stop cancels all work, and returns once every session has ended.
func (s *Scheduler) Stop() {
	var leaving sync.WaitGroup
	s.do(func(time.Time) {
		s.stopped = true
		for _, db := range s.databases {
			leaving.Go(db.sessions.Leave)
		}
		clear(s.databases)
	})
	leaving.Wait()
}

// do runs f with the state locked, and then starts whatever f has made possible.
func (s *Scheduler) do(f func(now time.Time)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f(s.clock.Now())
	if !s.replan || s.stopped {
		return
	}
	s.replan = false
	now := s.clock.Now()
	next := now.Add(time.Hour)
	for _, db := range s.databases {
		next = earliest(next, s.startMaintenance(db, now))
	}
	s.alarm.Reset(earliest(next, s.dispatch(now)).Sub(now))
}

// background runs f in a goroutine of its own. It goes through the clock so that a
// simulated clock knows of all work, and can run it in a repeatable order.
func (s *Scheduler) background(f func()) { s.clock.AfterFunc(0, f) }

// Handle acts on a message from the launcher.
func (s *Scheduler) Handle(m link.Message) {
	s.do(func(now time.Time) {
		s.replan = true
		switch {
		case m.Settings != nil:
			s.settings = *m.Settings
			s.configure(now)
			if !s.settings.Enabled {
				for _, j := range s.jobs {
					j.cancel(errDisabled)
				}
			}
			for _, db := range s.databases {
				db.retryNow()
				s.decideAll(db, now)
			}
		case m.Cluster != nil:
			s.cluster = *m.Cluster
			s.configure(now)
			s.syncDatabases(now)
		}
		for _, wakeup := range m.Wakeups {
			s.takeWakeup(wakeup, now)
		}
	})
}

func (s *Scheduler) configure(now time.Time) {
	s.pool.Configure(now, s.limits())
	s.server.Configure(s.settings, string(s.cluster.Role), s.sessionLimit())
	s.postStatus(now)
}

func (s *Scheduler) sessionLimit() int { return s.limits().Ceiling() + spareSessions }

func (s *Scheduler) limits() controller.Limits {
	return controller.Limits{
		Adaptive:        s.settings.AdaptiveWorkers,
		Min:             s.settings.AdaptiveWorkersMin,
		Max:             s.settings.AdaptiveWorkersMax,
		Cluster:         s.settings.ClusterLimit,
		WorkerProcesses: s.settings.WorkerProcesses,
		MemoryBudgetMB:  s.settings.MemoryBudgetMB,
	}
}

// earliest returns the earlier of two times, where the zero time means never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// notAfter bounds a stored time, which is in the future if the clock has been set back.
func notAfter(stored, now time.Time) time.Time {
	if stored.After(now) {
		return now
	}
	return stored
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
