package controller

import (
	"time"

	"github.com/pg-trickle/pg_trickle/costmodel"
)

// Options are what the user chose for a table, and what its plan allows.
// A zero override leaves the decision to the controller.
type Options struct {
	// Target is the table's own or its tightest consumer's: see Targets.
	Target      time.Duration
	Incremental bool
	// SideTables is as in a costmodel.ModeQuestion.
	SideTables bool

	ModeOverride    costmodel.Mode
	RefreshInterval time.Duration
	BatchSize       int
	Concurrency     int
}

// Backlog is the work that a table has waiting.
type Backlog struct {
	costmodel.Load
	// Oldest is the time of the oldest commit to a base table that the table does not
	// show, even if it still waits in an upstream table. For a table on the clock it is the last snapshot's
	// time. Zero means that there is nothing to do.
	Oldest time.Time
	// Forced is the reason why the next refresh must be FULL, if any. A table
	// that awaits its first fill, costmodel.FirstRefresh, is due at once.
	Forced costmodel.Reason
	// Upstream is the Cost of the upstream refreshes that must run first.
	Upstream time.Duration
}

// Environment is the state of the instance.
type Environment struct {
	Model costmodel.Settings
	// MemoryKB is one refresh's share of the budget: Limits.MemoryKB.
	MemoryKB int
	// Processes is how many more refresh processes the cluster limit allows.
	Processes int
	Cores     int
	// Overloaded is Pool.Overloaded.
	Overloaded bool
}

// Outcome is a successful refresh: a row of the history, and what the scheduler saw of it.
type Outcome struct {
	costmodel.Refresh
	// Started and Finished should include the round trip and the commit, where known.
	Started, Finished time.Time
	// Wait is how long after its Due time it was dispatched. It is zero for
	// refreshes that the scheduler did not start for this table's own sake.
	Wait     time.Duration
	RowWidth int
	// SampleMs holds ascending quantiles of how long its commits waited.
	SampleMs []float32
}

// Loop makes the decisions for one stream table, and learns from each of its refreshes.
type Loop struct {
	options     Options
	model       costmodel.Model
	timing      timing
	feasibility feasibility
	rowWidth    debounced[int]
	last        Outcome
	failures    int
	failedAt    time.Time
}

// NewLoop returns a loop that has measured nothing. To resume after a restart,
// pass the newest costmodel.Memory rows of the table's history to Observe.
func NewLoop(o Options) *Loop {
	return &Loop{options: o, timing: timing{headroom: firstHeadroom(o.Target)}}
}

// Configure applies altered options, and keeps what was measured.
func (l *Loop) Configure(o Options) {
	if o == l.options {
		return
	}
	if o.Target != l.options.Target || o.ModeOverride != l.options.ModeOverride || o.Incremental != l.options.Incremental {
		l.timing.headroom = firstHeadroom(o.Target)
		l.feasibility.reconsider(o)
	}
	l.options, l.failures = o, 0
}

// Observe learns from a refresh, whoever started it. Call it in history order.
func (l *Loop) Observe(o Outcome) {
	l.model.Observe(o.Refresh)
	l.timing.observe(o, l.last, l.options.Target)
	l.feasibility.observe(o, l.options)
	if o.RowWidth > 0 {
		l.rowWidth.observe(widthClass(o.RowWidth))
	}
	l.last, l.failures = o, 0
	l.last.SampleMs = nil
}

// Fail notes a refresh that failed. Retries back off until one succeeds.
func (l *Loop) Fail(now time.Time) {
	l.failures++
	l.failedAt = now
}

// Recover ends the back-off, for a retry that found nothing left to do.
func (l *Loop) Recover() { l.failures = 0 }

// Infeasible says whether refreshes cost more than the target allows.
func (l *Loop) Infeasible() bool { return l.feasibility.infeasible.value }
