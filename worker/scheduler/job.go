package scheduler

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/pg-trickle/pg_trickle/controller"
	"github.com/pg-trickle/pg_trickle/costmodel"
	"github.com/pg-trickle/pg_trickle/worker/catalog"
	"github.com/pg-trickle/pg_trickle/worker/link"
	"github.com/pg-trickle/pg_trickle/worker/session"
)

// Setting up capture must wait for the sources' writers, and holds a worker while
// it does. It waits briefly at first, and longer with each attempt.
const (
	firstPrepareWait = 100 * time.Millisecond
	lastPrepareWait  = 3 * time.Second
)

// These are the scheduler's reasons to cancel a job. Neither is a failure of its tables.
var (
	errDisabled  = errors.New("pg_trickle.enabled is off")
	errPreempted = errors.New("another role or database needs the worker")
)

// A job occupies one worker of the pool. It has a step for each table that it works
// on. That is one table, or a diamond's upstream tables and then the diamond.
type job struct {
	controller.Running
	db    *database
	steps []*step
	// serverLimits apply where a table's owner has no limits of its own.
	serverLimits link.Limits
	budgeted     bool // see queuedRefresh.budgeted
	affinity     session.Affinity

	ctx    context.Context
	cancel context.CancelCauseFunc
}

// last is the step for the table that the job was started for.
func (j *job) last() *step { return j.steps[len(j.steps)-1] }

// A step is a job's work on one table. The job's goroutine may touch the table only
// inside do, so the step has a copy of what it needs outside.
type step struct {
	job       *job
	table     *table
	relid     uint32
	historyID int64
	// prepareWait is how long a check may wait for locks. It is zero if no check is needed.
	prepareWait time.Duration
	checkOnly   bool
	onClock     bool
	wait        time.Duration // in the queue

	// together lists the steps that share its snapshot, and so consume its changes.
	together []*step

	mode              costmodel.Mode
	started, finished time.Time
	catalog.RefreshResult
	history []catalog.Record
	done    bool
}

func (s *Scheduler) start(q *queuedRefresh, now time.Time) {
	j := &job{
		Running: controller.Running{Started: now, Decision: q.decision()},
		db:      q.table.db, serverLimits: s.settings.Limits, budgeted: q.budgeted(),
		affinity: session.Affinity{Table: q.table.Relid, Patience: q.urgency.RetryAfter()},
	}
	j.ctx, j.cancel = context.WithCancelCause(context.Background())
	for _, t := range q.tables() {
		st := &step{
			job: j, table: t, relid: t.Relid, historyID: t.historyID,
			checkOnly: q.checkOnly, onClock: t.OnClock, mode: t.decision.Mode, started: now,
		}
		if t.needsCheck || t.failing {
			st.prepareWait = backOff(firstPrepareWait, lastPrepareWait, t.attempts)
		}
		if t == q.table && q.measuresQueue() {
			st.wait = now.Sub(t.decision.Due)
		}
		if !q.checkOnly {
			t.inProgress = t.written.plus(backlog{oldest: t.inherited})
			t.written, t.inherited = backlog{}, time.Time{}
		}
		t.running, t.startedAt, t.needsCheck = true, now, false
		j.steps = append(j.steps, st)
	}
	s.pool.Served(j.Decision.Tenant)
	s.jobs = append(s.jobs, j)
	s.background(func() { s.work(j) })
}

func (s *Scheduler) work(j *job) {
	defer j.cancel(nil)
	last := j.last()
	err := j.db.sessions.UseGivingWay(j.ctx, j.affinity, func(session Session) error {
		if len(j.steps) > 1 {
			return s.refreshDiamond(session, j)
		}
		if err := s.check(session, last); err != nil || last.checkOnly {
			return err
		}
		if err := s.refresh(session, last); err != nil {
			return err
		}
		return s.afterCommit(session, last)
	})
	if err != nil {
		s.fail(j, err)
	}
	s.do(func(now time.Time) {
		s.replan = true
		s.jobs = slices.DeleteFunc(s.jobs, func(other *job) bool { return other == j })
		if s.serving(j.db) {
			s.noteConnection(j.db, err, now)
			if !j.db.hasStreams {
				j.db.sessions.CloseIdle()
			}
		}
	})
}

// check brings a table's plan up to date, and reads its history and its pending changes.
func (s *Scheduler) check(session Session, st *step) error {
	if st.prepareWait == 0 {
		return nil
	}
	if err := session.Prepare(st.relid, st.prepareWait, st.job.serverLimits); err != nil {
		return &stepError{st, err}
	}
	history, err := session.History(st.relid, st.historyID)
	if err != nil {
		return &stepError{st, err}
	}
	from := s.clock.Now()
	pending, err := session.ReadPending(st.relid)
	if err != nil {
		return &stepError{st, err}
	}
	s.do(func(now time.Time) {
		t := st.table
		t.OldPlan = false
		t.observe(history, now)
		st.historyID = t.historyID
		if st.checkOnly {
			t.notePending(pending, from, now)
			s.completeStep(st, now)
		}
	})
	return nil
}

// refresh reads the exact load, has the controller decide again on that, and carries out the decision.
func (s *Scheduler) refresh(session Session, st *step) error {
	j := st.job
	st.started = s.clock.Now()
	pending, err := session.ReadPending(st.relid)
	if err != nil {
		return &stepError{st, err}
	}
	if pending.DataAsOf.IsZero() {
		pending.Forced = costmodel.FirstRefresh
	}
	unchanged := pending.Pending == 0 && pending.Forced == "" && !st.onClock
	// In a diamond's job every table must advance to the shared snapshot, so no step is skipped there.
	if unchanged && pending.Oldest.IsZero() && len(j.steps) == 1 {
		st.Snapshot = st.started
		return nil
	}

	var decision controller.Decision
	s.do(func(now time.Time) {
		t := st.table
		t.sourceRows = pending.SourceRows
		exact := controller.Backlog{Load: pending.Load, Oldest: now, Forced: pending.Forced}
		decision = t.loop.Decide(now, exact, s.environment(j))
		j.Decision.Concurrency = decision.Concurrency
		j.Decision.Cost = max(j.Decision.Cost, time.Duration(decision.PredictedMs*float64(time.Millisecond)))
	})
	st.mode = decision.Mode
	// If it were told FULL, the executor would recompute even an unchanged table. It finds what forces FULL by
	// itself, under the table's lock, and by then a user's refresh may have dealt with that.
	if unchanged || pending.Forced != "" {
		decision.Mode = ""
	}
	if st.RefreshResult, err = session.Refresh(st.relid, decision, j.serverLimits); err != nil {
		return &stepError{st, err}
	}
	st.finished = s.clock.Now()
	return nil
}

// afterCommit reads the history of a refresh that has committed, and ends its step.
func (s *Scheduler) afterCommit(session Session, st *step) error {
	var err error
	if st.history, err = session.History(st.relid, st.historyID); err != nil {
		return err
	}
	var becameInfeasible bool
	s.do(func(now time.Time) { becameInfeasible = s.succeed(st, now) })
	if becameInfeasible {
		s.warnInfeasible(session, st)
	}
	return nil
}
