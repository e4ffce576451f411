package scheduler

import (
	"context"
	"math"
	"time"

	"github.com/pg-trickle/pg_trickle/controller"
	"github.com/pg-trickle/pg_trickle/costmodel"
	"github.com/pg-trickle/pg_trickle/worker/catalog"
	"github.com/pg-trickle/pg_trickle/worker/cpu"
	"github.com/pg-trickle/pg_trickle/worker/link"
	"github.com/pg-trickle/pg_trickle/worker/session"
)

const (
	roundTrip   = 20 * time.Microsecond
	compileTime = 200 * time.Millisecond
)

// The world is the scheduler's Server.

func (*world) Configure(link.Settings, string, int) {}
func (*world) Trim(int, time.Time)                  {}
func (w *world) Stopping() bool                     { return w.stopping }

func (w *world) Enter(name string) Database { return w.databases[name] }

func (w *world) Usage(time.Time) cpu.Usage {
	w.setBusy(w.busy)
	ours := w.busyTime.Seconds() / controller.PoolTick.Seconds()
	w.busyTime, w.sizes = 0, append(w.sizes, w.pool.Workers())
	return cpu.Usage{Cores: cores, Used: ours + cores*w.otherCPU/100, Ours: ours}
}

// setBusy changes the number of running refreshes, and counts the CPU time that they have used.
func (w *world) setBusy(busy int) {
	w.busyTime += w.now.Sub(w.busySince) * time.Duration(min(w.busy, cores))
	w.busy, w.busySince, w.mostBusy = busy, w.now, max(w.mostBusy, busy)
}

type simulatedDatabase struct {
	*world
	oid       uint32
	updateDue bool
	// leftovers is how many sweeps it takes to remove what dropped tables left behind.
	leftovers int
	sweeps    int
	uses      int // how often a session was lent for short work
}

func (d *simulatedDatabase) Use(work func(Session) error) error {
	d.uses++
	return work(simulatedSession{d, context.Background()})
}

func (d *simulatedDatabase) UseGivingWay(ctx context.Context, _ session.Affinity, work func(Session) error) error {
	return work(simulatedSession{d, ctx})
}

func (*simulatedDatabase) CloseIdle() {}
func (*simulatedDatabase) Leave()     {}

type simulatedSession struct {
	*simulatedDatabase
	ctx context.Context
}

func (simulatedSession) Transaction(work func() error) error { return work() }
func (simulatedSession) ReadFigures() ([]catalog.Figures, error) {
	return make([]catalog.Figures, 1), nil
}
func (simulatedSession) Infeasibility(uint32) ([]link.Report, error) { return nil, nil }
func (simulatedSession) Hold(uint32) error                           { return nil }
func (simulatedSession) Pin([]uint32) (string, error)                { return "", nil }
func (simulatedSession) PinBehind(string) error                      { return nil }

func (s simulatedSession) Read() (catalog.DatabaseContents, error) {
	c := catalog.DatabaseContents{UpdateDue: s.updateDue}
	for _, t := range s.tables {
		if t.db == s.simulatedDatabase {
			c.Entries = append(c.Entries, catalog.Entry{Table: t.Table, Pending: t.pending()})
		}
	}
	c.HasStreams = len(c.Entries) > 0
	c.NeedsSweep = c.HasStreams || s.leftovers > 0
	return c, nil
}

func (s simulatedSession) Sweep() (bool, error) {
	s.sweeps++
	s.leftovers--
	return s.commitsPerSecond > 0, nil
}

func (s simulatedSession) ReadPending(relid uint32) (catalog.Pending, error) {
	err := s.sleep(s.ctx, roundTrip)
	return s.table(relid).pending(), err
}

func (s simulatedSession) History(relid uint32, after int64) ([]catalog.Record, error) {
	history := s.table(relid).history
	return append([]catalog.Record(nil), history[max(int(after), len(history)-costmodel.Memory):]...), nil
}

func (s simulatedSession) Prepare(relid uint32, _ time.Duration, _ link.Limits) error {
	t := s.table(relid)
	if !t.OldPlan || s.updateDue {
		return nil
	}
	err := s.sleep(s.ctx, compileTime)
	t.OldPlan = err != nil
	return err
}

func (s simulatedSession) RecordFailure(relid uint32, _ costmodel.Mode, _ time.Time, message string) error {
	t := s.table(relid)
	t.recordedErrors = append(t.recordedErrors, message)
	return nil
}

func (s simulatedSession) Refresh(relid uint32, d controller.Decision, _ link.Limits) (catalog.RefreshResult, error) {
	t := s.table(relid)
	t.attempts++
	if t.pending().DataAsOf.IsZero() {
		d.Mode = costmodel.Full // as the executor forces it to be
	}
	if t.err != nil || d.Mode == "" {
		return catalog.RefreshResult{Snapshot: s.now}, t.err
	}
	r := refresh{decision: d, from: t.shown, to: t.available()}
	rows := s.rowsUpTo(r.to) - s.rowsUpTo(r.from)
	ms := t.fullMs
	if d.Mode == costmodel.Differential {
		ms = t.baseMs + t.perRowMs*float64(rows)
	}
	s.setBusy(s.busy + 1)
	contention := math.Max(1, (float64(s.busy)+cores*s.otherCPU/100)/cores)
	ms *= contention * math.Exp(s.noise*s.random.NormFloat64())
	if s.stallMs > 0 && s.random.IntN(20) == 0 {
		ms += s.stallMs
	}
	if len(t.done) == 0 || s.now.Sub(t.done[len(t.done)-1].Finished) > sessionLinger {
		ms += s.coldMs
	}
	r.Refresh = costmodel.Refresh{Mode: d.Mode, Reason: d.Reason, Ms: ms, ChangedRows: rows, DeltaRows: rows, SourceRows: sourceRows}
	r.Started = s.now
	err := s.sleep(s.ctx, duration(ms))
	s.setBusy(s.busy - 1)
	if err != nil {
		return catalog.RefreshResult{}, err
	}

	r.Finished = s.now
	count := r.to - r.from
	for i, n := 0, min(count, 32); i < n; i++ {
		at := s.commits[r.to-1-(2*i+1)*count/(2*n)].at
		r.SampleMs = append(r.SampleMs, float32(r.Finished.Sub(at).Seconds()*1000))
	}
	t.shown, t.done = r.to, append(t.done, r)
	return catalog.RefreshResult{Snapshot: r.Started, HistoryID: t.record(r.Outcome)}, nil
}

// available is how many commits a refresh would show now.
func (t *simulatedTable) available() int {
	if t.upstream != nil {
		return t.upstream.shown
	}
	return len(t.db.commits)
}

func (t *simulatedTable) pending() catalog.Pending {
	w := t.db.world
	p := catalog.Pending{Load: costmodel.Load{Pending: w.rowsUpTo(t.available()) - w.rowsUpTo(t.shown), SourceRows: sourceRows}}
	if t.shown < t.available() {
		p.Oldest = w.commits[t.shown].at
	}
	if len(t.history) > 0 {
		p.DataAsOf = t.history[len(t.history)-1].Started
	}
	return p
}

// record adds a refresh to the history, and returns its ID.
func (t *simulatedTable) record(o controller.Outcome) int64 {
	id := int64(len(t.history) + 1)
	t.history = append(t.history, catalog.Record{ID: id, Outcome: o})
	return id
}

// The simulated databases have no subscriptions.
func (simulatedSession) ReadApplied(uint32) (catalog.SubscriptionProgress, error) {
	return catalog.SubscriptionProgress{}, nil
}
func (simulatedSession) ReadReplicated(uint32, []string) ([]catalog.ReplicatedTable, error) {
	return nil, nil
}
