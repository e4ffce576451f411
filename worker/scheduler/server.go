package scheduler

import (
	"context"
	"time"

	"github.com/pg-trickle/pg_trickle/controller"
	"github.com/pg-trickle/pg_trickle/costmodel"
	"github.com/pg-trickle/pg_trickle/worker/catalog"
	"github.com/pg-trickle/pg_trickle/worker/cpu"
	"github.com/pg-trickle/pg_trickle/worker/link"
	"github.com/pg-trickle/pg_trickle/worker/publisher"
	"github.com/pg-trickle/pg_trickle/worker/session"
)

// Clock tells the time, and runs functions later.
type Clock interface {
	Now() time.Time
	// AfterFunc is time.AfterFunc. It never calls f before it returns.
	AfterFunc(d time.Duration, f func()) Timer
}

// Timer is the part of time.Timer that the scheduler uses.
type Timer interface{ Reset(time.Duration) bool }

// Server is the PostgreSQL cluster, and the machine that it runs on.
type Server interface {
	// Configure says how to connect from now on, and how many sessions may be kept open.
	Configure(settings link.Settings, role string, sessions int)
	// Enter gives access to a database. It opens no session yet.
	Enter(name string) Database
	// Trim closes sessions that have been idle since before a time, while more than keep are open.
	Trim(keep int, before time.Time)
	// Usage returns the use of the CPU since the last call.
	Usage(now time.Time) cpu.Usage
	// Stopping says that a smart shutdown has begun.
	Stopping() bool
}

// Database lends out sessions in one database. Its methods may be called from any goroutine.
type Database interface {
	// Use lends a session for short work.
	Use(work func(Session) error) error
	// UseGivingWay lends a session for work that may hold locks for long, preferring one that
	// keeps the table's plans. The work is cancelled when ctx ends or a user waits for it.
	UseGivingWay(ctx context.Context, affinity session.Affinity, work func(Session) error) error
	// CloseIdle closes the sessions that are not in use.
	CloseIdle()
	// Leave cancels all work in the database, and returns when its sessions have ended.
	Leave()
}

// Session is what the scheduler asks of a backend. catalog.Session describes each method.
type Session interface {
	publisher.Subscriber
	Transaction(work func() error) error

	Read() (catalog.DatabaseContents, error)
	ReadPending(relid uint32) (catalog.Pending, error)
	ReadFigures() ([]catalog.Figures, error)
	History(relid uint32, after int64) ([]catalog.Record, error)
	Infeasibility(relid uint32) ([]link.Report, error)

	Prepare(relid uint32, lockTimeout time.Duration, server link.Limits) error
	Refresh(relid uint32, d controller.Decision, server link.Limits) (catalog.RefreshResult, error)
	RecordFailure(relid uint32, mode costmodel.Mode, started time.Time, message string) error
	Sweep() (changesLeft bool, err error)

	Hold(relid uint32) error
	Pin(relids []uint32) (token string, err error)
	PinBehind(token string) error
}
