package catalog

import (
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype/zeronull"

	"github.com/pg-trickle/pg_trickle/controller"
	"github.com/pg-trickle/pg_trickle/costmodel"
	"github.com/pg-trickle/pg_trickle/worker/link"
)

// Prepare brings a table's plan and capture up to date, if they are not. Setting up
// capture blocks the sources' writers until commit, so it has a transaction to itself.
func (s Session) Prepare(relid uint32, lockTimeout time.Duration, server link.Limits) error {
	var outdated bool
	err := s.conn.QueryRow(s.ctx, "SELECT coalesce(pgtrickle_internal.outdated($1), false)", relid).Scan(&outdated)
	if err != nil || !outdated {
		return err
	}
	return s.runLimited(relid, server, func(batch *pgx.Batch) {
		batch.Queue("SELECT set_config('lock_timeout', $1, true)", strconv.FormatInt(lockTimeout.Milliseconds(), 10))
		batch.Queue("SELECT pgtrickle_internal.prepare($1)", relid)
	})
}

// RefreshResult is what a refresh reports.
type RefreshResult struct {
	// Snapshot is later than the wakeup of every commit that the table now shows.
	Snapshot time.Time
	// HistoryID is 0 if there was nothing to do.
	HistoryID int64
	// UnchangedUntil, unless it is zero, is the time before which the clock alone cannot change the table.
	UnchangedUntil time.Time
}

// Refresh carries out a decision on one table.
func (s Session) Refresh(relid uint32, d controller.Decision, server link.Limits) (RefreshResult, error) {
	var r RefreshResult
	err := s.runLimited(relid, server, func(batch *pgx.Batch) {
		// The function of release 0.1.0 lacks the last column.
		batch.Queue(`SELECT snapshot_at, coalesce(history_id, 0), (to_jsonb(r) ->> 'unchanged_until')::timestamptz
			FROM pgtrickle_internal.refresh($1, $2, $3, $4, $5, $6, $7) r`,
			relid, string(d.Mode), string(d.Reason), d.PredictedMs, d.BatchSize, d.Concurrency, d.MemoryKB,
		).QueryRow(func(row pgx.Row) error {
			return row.Scan((*zeronull.Timestamptz)(&r.Snapshot), &r.HistoryID, (*zeronull.Timestamptz)(&r.UnchangedUntil))
		})
	})
	return r, err
}

// RecordFailure adds a failed refresh to the history.
func (s Session) RecordFailure(relid uint32, mode costmodel.Mode, started time.Time, message string) error {
	_, err := s.conn.Exec(s.ctx, "SELECT pgtrickle_internal.record_failure($1, $2, $3, $4)", relid, string(mode), started, message)
	return err
}

// Hold takes a table's refresh lock for the rest of the transaction.
func (s Session) Hold(relid uint32) error {
	_, err := s.conn.Exec(s.ctx, "SELECT pgtrickle_internal.hold($1)", relid)
	return err
}

// Pin locks the tables and makes the transaction's refreshes share one snapshot.
func (s Session) Pin(relids []uint32) (token string, err error) {
	err = s.conn.QueryRow(s.ctx, "SELECT pgtrickle_internal.pin($1)", relids).Scan(&token)
	return token, err
}

// PinBehind makes the transaction's refreshes read what Pin's transaction saw and wrote.
func (s Session) PinBehind(token string) error {
	_, err := s.conn.Exec(s.ctx, "SELECT pgtrickle_internal.pin_behind($1)", token)
	return err
}

// Infeasibility returns the warning that a table's refreshes cost more than its target. The list is empty if they do not.
func (s Session) Infeasibility(relid uint32) ([]link.Report, error) {
	rows, _ := s.conn.Query(s.ctx, `
		SELECT message, coalesce(detail, ''), coalesce(hint, '')
		FROM pgtrickle_internal.infeasibility($1) WHERE message IS NOT NULL`, relid) // CollectRows returns the error
	return pgx.CollectRows(rows, pgx.RowToStructByPos[link.Report])
}
