package scheduler

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/pg-trickle/pg_trickle/worker/catalog"
	"github.com/pg-trickle/pg_trickle/worker/cpu"
	"github.com/pg-trickle/pg_trickle/worker/link"
	"github.com/pg-trickle/pg_trickle/worker/session"
)

// SystemClock is the real Clock.
type SystemClock struct{}

// Now has no monotonic reading, because it is compared with times from the server, which have none.
func (SystemClock) Now() time.Time { return time.Now().Round(0) }

// AfterFunc implements Clock.
func (SystemClock) AfterFunc(d time.Duration, f func()) Timer { return time.AfterFunc(d, f) }

// Postgres is the real Server: the cluster whose launcher started this process.
type Postgres struct {
	sessions      session.Pool
	meter         cpu.Meter
	dataDirectory string
}

// Configure implements Server.
func (p *Postgres) Configure(settings link.Settings, role string, sessions int) {
	p.dataDirectory = settings.DataDirectory
	p.sessions.Configure(session.Server{
		SocketDirectory: settings.SocketDirectory,
		Port:            settings.Port,
		Role:            role,
		Conninfo:        settings.Conninfo,
	}, sessions)
}

// Enter implements Server.
func (p *Postgres) Enter(name string) Database { return postgresDatabase{p.sessions.Enter(name)} }

// Trim implements Server.
func (p *Postgres) Trim(keep int, before time.Time) { p.sessions.Trim(keep, before) }

// Usage implements Server.
func (p *Postgres) Usage(now time.Time) cpu.Usage { return p.meter.Sample(now, p.sessions.PIDs()) }

// Stopping reads postmaster.pid. In a smart shutdown the postmaster waits for all
// sessions, ours too, before it signals any background worker. Until then, only that
// file shows that the shutdown has begun.
func (p *Postgres) Stopping() bool {
	lockFile, err := os.ReadFile(filepath.Join(p.dataDirectory, "postmaster.pid"))
	return err == nil && bytes.HasSuffix(bytes.TrimSpace(lockFile), []byte("\nstopping"))
}

type postgresDatabase struct{ *session.Database }

func (d postgresDatabase) Use(work func(Session) error) error {
	return d.Database.Use(session.Affinity{}, withCatalog(work))
}

func (d postgresDatabase) UseGivingWay(ctx context.Context, affinity session.Affinity, work func(Session) error) error {
	return d.Database.UseGivingWay(ctx, affinity, withCatalog(work))
}

func withCatalog(work func(Session) error) func(context.Context, *session.Conn) error {
	return func(ctx context.Context, conn *session.Conn) error { return work(catalog.NewSession(ctx, conn.Conn)) }
}
