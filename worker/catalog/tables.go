package catalog

import (
	_ "embed" // for the longer queries
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype/zeronull"

	"github.com/pg-trickle/pg_trickle/compiler/plan"
	"github.com/pg-trickle/pg_trickle/controller"
	"github.com/pg-trickle/pg_trickle/costmodel"
)

//go:embed tables.sql
var tablesSQL string

// longestInterval keeps sums of a few targets within a time.Duration.
const longestInterval = 10 * 365 * 24 * time.Hour

// Table is a stream table that is neither manual nor paused.
type Table struct {
	Relid    uint32
	Name     string
	Owner    uint32
	OnCommit bool
	// Options hold its own target, which is zero if it is OnCommit.
	Options  controller.Options
	OnClock  bool
	Sources  []uint32 // the tables whose changes it consumes
	Upstream []uint32 // the stream tables that it reads
	Diamond  bool
	// Suspect says that its plan or capture may be out of date.
	Suspect bool
	// OldPlan says that another version of the compiler made its plan.
	OldPlan bool
}

// Pending is what a table has yet to consume from its own inputs.
type Pending struct {
	costmodel.Load
	Oldest   time.Time        // zero if there is nothing
	Forced   costmodel.Reason // why the next refresh must be FULL
	DataAsOf time.Time        // zero until the first fill
}

func (p *Pending) columns() []any {
	return []any{&p.Pending, (*zeronull.Timestamptz)(&p.Oldest), &p.Forced, &p.SourceRows, (*zeronull.Timestamptz)(&p.DataAsOf)}
}

// Entry is a table and its state.
type Entry struct {
	Table
	Pending Pending
}

// DatabaseContents is what a database holds. It is empty without the extension.
type DatabaseContents struct {
	// HasStreams counts manual and paused tables too, which Entries leaves out.
	HasStreams bool
	Entries    []Entry
	// NeedsSweep is true with stream tables, and also while dropped ones have left
	// capture triggers or changes behind.
	NeedsSweep bool
	// UpdateDue says that the extension's catalog is that of an earlier release.
	UpdateDue     bool
	Subscriptions []Subscription
}

// Read reads a database's stream tables.
func (s Session) Read() (DatabaseContents, error) {
	var c DatabaseContents
	var installed bool
	err := s.conn.QueryRow(s.ctx, "SELECT EXISTS (SELECT FROM pg_extension WHERE extname = 'pg_trickle')").Scan(&installed)
	if err != nil || !installed {
		return c, err
	}
	err = s.conn.QueryRow(s.ctx, `
		SELECT has_streams,
		       has_streams OR EXISTS (SELECT FROM pgtrickle_internal.change)
		                   OR EXISTS (SELECT FROM pg_trigger WHERE tgfoid = to_regprocedure('pgtrickle_internal.capture()')),
		       to_regprocedure('pgtrickle_internal.catalog_version()') IS NULL
		FROM (SELECT EXISTS (SELECT FROM pgtrickle_internal.stream)) s (has_streams)`,
	).Scan(&c.HasStreams, &c.NeedsSweep, &c.UpdateDue)
	if err != nil || !c.HasStreams {
		return c, err
	}
	rows, _ := s.conn.Query(s.ctx, tablesSQL, plan.Version) // CollectRows returns the error
	c.Entries, err = pgx.CollectRows(rows, scanEntry)
	if err == nil && !c.UpdateDue {
		c.Subscriptions, err = s.readSubscriptions()
	}
	return c, err
}

func scanEntry(row pgx.CollectableRow) (Entry, error) {
	var e Entry
	var target, interval float64
	o := &e.Options
	err := row.Scan(append([]any{
		&e.Relid, &e.Name, &e.Owner, &e.OnCommit, &target, &o.ModeOverride, &interval, &o.BatchSize, &o.Concurrency,
		&o.Incremental, &o.SideTables, &e.OnClock, &e.Sources, &e.Upstream, &e.Diamond, &e.Suspect, &e.OldPlan,
	}, e.Pending.columns()...)...)
	o.Target, o.RefreshInterval = seconds(target), seconds(interval)
	return e, err
}

func seconds(s float64) time.Duration {
	return time.Duration(min(s, longestInterval.Seconds()) * float64(time.Second))
}

// ReadPending reads one table's state.
func (s Session) ReadPending(relid uint32) (Pending, error) {
	var p Pending
	err := s.conn.QueryRow(s.ctx, `
		SELECT coalesce(w.changes, 0), w.oldest, coalesce(w.invalid, ''), coalesce(g.source_rows, 0), g.data_as_of
		FROM pgtrickle_internal.pending($1) w LEFT JOIN pgtrickle_internal.progress g ON g.relid = $1`,
		relid).Scan(p.columns()...)
	return p, err
}

// Sweep clears the change buffer of what no table needs, and says whether any changes are left.
func (s Session) Sweep() (changesLeft bool, err error) {
	err = s.conn.QueryRow(s.ctx, "SELECT pgtrickle_internal.sweep()").Scan(&changesLeft)
	return changesLeft, err
}
