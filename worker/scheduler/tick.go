package scheduler

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"time"

	"github.com/pg-trickle/pg_trickle/controller"
	"github.com/pg-trickle/pg_trickle/worker/link"
)

const (
	// otherWorkShare is how much of the CPU others must use to count as running.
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

func (s *Scheduler) tick(now time.Time) {
	if !s.stopping && serverStopping(s.settings.DataDirectory) {
		s.stopping = true
		s.syncDatabases(now)
	}
	if now.Before(s.lastTick) {
		// The clock was set back, and every time that we hold is wrong. Start afresh.
		for _, db := range s.databases {
			s.leave(db)
		}
		s.syncDatabases(now)
	}
	s.lastTick = now
	s.usage = s.meter.Sample(now, s.sessions.PIDs())

	signals := s.signals
	signals.CPUPercent, signals.OtherWork, signals.Queued = s.usage.Percent(), s.otherWork(), s.queued
	served := 0
	for _, db := range s.databases {
		if db.hasStreams {
			served++
		}
		for _, t := range db.tables {
			signals.Pending = signals.Pending || s.settings.Enabled && !t.owed.IsZero()
			// Time alone changes some decisions, and so does the load on the instance.
			dueLater := !t.running && !t.decision.Due.IsZero() && !t.decision.Ready(now)
			if dueLater || t.decision.Infeasible {
				s.decide(t, now)
			}
		}
	}
	s.pool.Tick(now, s.limits(), signals)
	s.signals = controller.Signals{Busy: len(s.jobs)}
	// Each database keeps a session for its upkeep.
	s.sessions.Trim(s.workers()+served, now.Add(-sessionLinger))
	s.postStatus(now)
}

// workers also counts the refreshes that still run after the pool has shrunk.
func (s *Scheduler) workers() int { return max(s.pool.Workers(), len(s.jobs)) }

// otherWork takes a refresh's parallel helpers, whose PIDs we do not know, to be busy.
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
		QueueDepth: s.queued,
		CPUPercent: math.Round(s.usage.Percent()*10) / 10,
	}
	if change := s.pool.LastChange(); !change.At.IsZero() {
		status.LastChange = fmt.Sprintf("%d to %d: %s", change.From, change.To, change.Reason)
		status.LastChangeAt = change.At
	}
	return status
}

func (s *Scheduler) postStatus(now time.Time) { link.Post(s.link, link.Key{}, s.status(now)) }

// serverStopping notices a smart shutdown. That waits for all sessions, ours
// too, before it tells any background worker; only the lock file shows it.
func serverStopping(dataDirectory string) bool {
	lockFile, err := os.ReadFile(filepath.Join(dataDirectory, "postmaster.pid"))
	return err == nil && bytes.HasSuffix(bytes.TrimSpace(lockFile), []byte("\nstopping"))
}
