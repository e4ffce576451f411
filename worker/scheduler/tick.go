package scheduler

import (
	"fmt"
	"math"
	"os"
	"time"

	"github.com/pg-trickle/pg_trickle/controller"
	"github.com/pg-trickle/pg_trickle/worker/link"
)

const (
	// otherWorkShare is the share of the CPU above which other processes count as a load on the server.
	otherWorkShare = 0.2
	// sessionLinger is how long a session that the pool no longer needs stays open.
	sessionLinger = 5 * time.Second
)

// Status is the worker's own note on the board, which worker_state() reads.
type Status struct {
	PID          int       `json:"pid"`
	Heartbeat    time.Time `json:"heartbeat"`
	Workers      int       `json:"workers"`
	Busy         int       `json:"busy"`
	Floor        int       `json:"floor"`
	Ceiling      int       `json:"ceiling"`
	QueueDepth   int       `json:"queue_depth"`
	CPUPercent   float64   `json:"cpu_percent"`
	LastChange   string    `json:"last_change,omitempty"`
	LastChangeAt time.Time `json:"last_change_at,omitzero"`
}

// tick runs every controller.PoolTick. It resizes the pool, and decides again where time alone can change a decision.
func (s *Scheduler) tick(now time.Time) {
	if s.stopped {
		return
	}
	s.ticker.Reset(controller.PoolTick)
	s.replan = true
	s.restoreTail()
	s.upcoming = nil // the pass over all tables below lists them again
	if !s.stopping && s.server.Stopping() {
		s.stopping = true
		s.syncDatabases(now)
	}
	if now.Before(s.lastTick) {
		// The clock was set back, so every stored time is wrong. Forget the databases, and read them again.
		for _, db := range s.databases {
			s.leave(db)
		}
		s.syncDatabases(now)
	}
	s.lastTick = now
	s.usage = s.server.Usage(now)

	signals := s.signals
	signals.CPUPercent, signals.OtherWork, signals.Queued = s.usage.Percent(), s.otherWork(), s.queueDepth
	served := 0
	for _, db := range s.databases {
		if db.hasStreams {
			served++
		}
		for _, t := range db.tables {
			signals.Pending = signals.Pending || s.settings.Enabled && !t.staleSince.IsZero()
			// Time alone changes some decisions, and so does the load on the instance.
			dueLater := !t.running && !t.decision.Due.IsZero() && !t.decision.Ready(now)
			if dueLater || t.decision.Infeasible {
				s.decide(t, now)
			}
			s.listIfDueSoon(t, now)
		}
	}
	s.pool.Tick(now, s.limits(), signals)
	s.signals = controller.Signals{Busy: len(s.jobs)}
	// Each database keeps a session for its maintenance.
	s.server.Trim(s.workers()+served, now.Add(-sessionLinger))
	s.postStatus(now)
}

// workers also counts the refreshes that still run after the pool has shrunk.
func (s *Scheduler) workers() int { return max(s.pool.Workers(), len(s.jobs)) }

// otherWork says that processes besides the refreshes use the CPU. The PIDs of a refresh's
// parallel helpers are not known, so each helper is assumed to use one core.
func (s *Scheduler) otherWork() bool {
	others := s.usage.Used - s.usage.Ours
	for _, j := range s.jobs {
		others -= float64(max(j.Decision.Concurrency-1, 0))
	}
	return others > otherWorkShare*s.usage.Cores
}

func (s *Scheduler) status(now time.Time) Status {
	status := Status{
		PID:        os.Getpid(),
		Heartbeat:  now,
		Workers:    s.workers(),
		Busy:       len(s.jobs),
		Floor:      s.limits().Floor(),
		Ceiling:    s.limits().Ceiling(),
		QueueDepth: s.queueDepth,
		CPUPercent: math.Round(s.usage.Percent()*10) / 10,
	}
	if change := s.pool.LastChange(); !change.At.IsZero() {
		status.LastChange = fmt.Sprintf("%d to %d: %s", change.From, change.To, change.Reason)
		status.LastChangeAt = change.At
	}
	return status
}

func (s *Scheduler) postStatus(now time.Time) { link.Post(s.link, link.Key{}, s.status(now)) }
