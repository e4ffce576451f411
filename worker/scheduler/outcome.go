package scheduler

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pg-trickle/pg_trickle/worker/catalog"
	"github.com/pg-trickle/pg_trickle/worker/link"
	"github.com/pg-trickle/pg_trickle/worker/session"
)

// A refresh that met a lock or lost its session is tried again soon, and counts
// as failed only when that keeps happening. The controller paces other failures.
const (
	firstRetry     = 25 * time.Millisecond
	lastRetry      = 2 * time.Second
	silentAttempts = 4
)

// setbacks is what has gone wrong since a table's last success.
type setbacks struct {
	attempts  int
	retryAt   time.Time
	failing   bool
	lastError string
}

// stepError ties an error to the table that caused it.
type stepError struct {
	step *step
	err  error
}

func (e *stepError) Error() string { return e.err.Error() }
func (e *stepError) Unwrap() error { return e.err }

func (t *table) observe(history []catalog.Record) {
	for _, record := range history {
		t.loop.Observe(record.Outcome)
		t.historyID = record.ID
	}
}

// succeed takes in a committed refresh, and says whether it made the target infeasible.
func (s *Scheduler) succeed(st *step, now time.Time) bool {
	t, wasInfeasible := st.table, st.table.loop.Infeasible()
	for i := range st.history {
		if record := &st.history[i]; record.ID == st.HistoryID && record.ID != 0 {
			record.Started, record.Finished, record.Wait = st.started, st.finished, st.wait
			if record.DeltaRows > 0 {
				st.passOn()
			}
		}
	}
	t.observe(st.history)
	t.shown = latest(t.shown, st.Snapshot)
	t.written, t.taken, t.forced = t.written.since(t.shown), backlog{}, ""
	t.loop.Recover()
	t.db.sweepSoon(now)
	s.release(st, now)
	if t.owed.IsZero() || t.owed.After(t.requested) {
		t.requested = time.Time{}
	}
	return t.loop.Infeasible() && !wasInfeasible
}

// passOn makes the commits that a refresh has shown its consumers' to show.
func (st *step) passOn() {
	oldest := st.table.own()
	for _, consumer := range st.table.downstream {
		if slices.ContainsFunc(st.together, func(other *step) bool { return other.table == consumer }) {
			consumer.taken.oldest = earliest(consumer.taken.oldest, oldest)
		} else {
			consumer.inherited = earliest(consumer.inherited, oldest)
		}
	}
}

// release ends a step that went well.
func (s *Scheduler) release(st *step, now time.Time) {
	t := st.table
	if t.failing && s.scheduled(t) {
		s.link.Log(link.Report{Message: fmt.Sprintf("%s refreshes again", t)})
	}
	t.setbacks = setbacks{}
	s.reconsider(st, now)
}

func (s *Scheduler) reconsider(st *step, now time.Time) {
	t := st.table
	st.done, t.running = true, false
	s.decide(t, now)
	s.publish(t)
	for _, consumer := range t.downstream {
		s.decide(consumer, now)
	}
}

// fail ends a job's unfinished steps. The error goes in the history of the table
// that caused it. A diamond's does not get its upstream's, which its readers may
// have no right to see.
func (s *Scheduler) fail(j *job, err error) {
	last := j.steps[len(j.steps)-1]
	culprit := last
	if blamed, ok := errors.AsType[*stepError](err); ok {
		culprit = blamed.step
	}
	for _, st := range j.steps {
		switch {
		case st.done:
		case st == culprit:
			s.failStep(j, st, describe(err), transient(err))
		case st == last:
			s.failStep(j, st, "a stream table that it reads could not be refreshed", transient(err))
		default:
			s.do(func(now time.Time) {
				st.giveBack()
				s.reconsider(st, now)
			})
		}
	}
}

func (s *Scheduler) failStep(j *job, st *step, message string, transient bool) {
	var record bool
	s.do(func(now time.Time) {
		t := st.table
		t.retryAt = now.Add(min(firstRetry<<min(t.attempts, 10), lastRetry))
		t.attempts++
		if !s.scheduled(t) || transient && t.attempts <= silentAttempts {
			return
		}
		if !transient {
			t.loop.Fail(now)
			t.requested = time.Time{}
		}
		record = !transient || message != t.lastError
		if message != t.lastError {
			s.link.Warn(link.Report{
				Message: fmt.Sprintf("could not refresh %s: %s", t, message),
				Detail:  "It keeps its last contents, and the refresh will be tried again.",
			})
		}
		t.failing, t.lastError = true, message
	})
	if record {
		// If this fails too, the log has the error.
		_ = j.db.sessions.Use(0, func(ctx context.Context, conn *session.Conn) error {
			return catalog.RecordFailure(ctx, conn.Conn, st.relid, st.mode, st.started, message)
		})
	}
	s.do(func(now time.Time) {
		st.giveBack()
		st.table.add(backlog{oldest: now, newest: now}) // so that there is a retry, whatever was pending
		s.reconsider(st, now)
	})
}

// giveBack returns to a table the work that a step took and did not do.
func (st *step) giveBack() {
	t := st.table
	t.inherited = earliest(t.inherited, t.taken.oldest)
	t.written.rows += t.taken.rows
	t.taken = backlog{}
	t.unchecked = t.unchecked || st.prepareWait > 0
}

// transient says that an error came from other sessions or the connection, and not from the table.
func transient(err error) bool {
	failure, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return true
	}
	const lockNotAvailable, transactionRollback, operatorIntervention = "55P03", "40", "57"
	return failure.Code == lockNotAvailable ||
		strings.HasPrefix(failure.Code, transactionRollback) || strings.HasPrefix(failure.Code, operatorIntervention)
}

func describe(err error) string {
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		return link.Label(failure.Message)
	}
	return link.Label(err.Error())
}

func (s *Scheduler) warnOutgrown(ctx context.Context, conn *session.Conn, st *step) {
	reports, _ := catalog.Infeasibility(ctx, conn.Conn, st.relid) // health_check() says it too
	s.do(func(time.Time) {
		for _, report := range reports {
			report.Message = fmt.Sprintf("%s: %s", st.table, report.Message)
			s.link.Warn(report)
		}
	})
}

func (t *table) String() string {
	return fmt.Sprintf("stream table %s in database %q", link.Label(t.Name), t.db.Name.Label())
}
