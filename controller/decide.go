package controller

import (
	"time"

	"github.com/pg-trickle/pg_trickle/costmodel"
)

// Decision is when and how a table should next refresh. Its JSON form is what explain() reads.
type Decision struct {
	Timing Timing `json:"timing"`
	// Due is when to start. When Idle, it is zero or the time to decide again.
	Due time.Time `json:"due,omitzero"`
	// Deadline is when the oldest pending commit passes the target.
	Deadline time.Time `json:"deadline,omitzero"`
	// Rank orders the decisions that are due, earliest first.
	Rank time.Time `json:"-"`
	// The scheduler sets these two before it asks the Pool for a worker. Preemptions
	// counts the times that this refresh was cancelled to make room for another.
	Tenant      Tenant `json:"-"`
	Preemptions int    `json:"-"`

	Mode        costmodel.Mode   `json:"mode"`
	Reason      costmodel.Reason `json:"reason"`
	PredictedMs float64          `json:"predicted_ms"`
	BatchSize   int              `json:"batch_size"`
	Concurrency int              `json:"concurrency"`
	MemoryKB    int              `json:"memory_kb"`
	Infeasible  bool             `json:"infeasible"`

	Target time.Duration `json:"target_ns"`
	// Cost and Wait are high estimates of the refresh and of its time in the queue.
	Cost     time.Duration `json:"cost_ns"`
	Wait     time.Duration `json:"wait_ns"`
	Inflow   float64       `json:"inflow"` // changes a second
	Headroom float64       `json:"headroom"`
}

// Ready says whether the refresh should be running by now.
func (d Decision) Ready(now time.Time) bool { return d.Timing != Idle && !now.Before(d.Due) }

// Decide settles a table's timing, mode, batch size, concurrency, priority and deferral.
// Call it again just before starting the refresh.
func (l *Loop) Decide(now time.Time, b Backlog, env Environment) Decision {
	if b.Oldest.IsZero() {
		l.feasibility.observeIdle(now, l.last.Finished, l.options)
	}
	choice := l.choose(b.Load, b.Forced, env)
	d := Decision{
		Timing:      Idle,
		Mode:        choice.Mode,
		Reason:      choice.Reason,
		PredictedMs: choice.PredictedMs(),
		BatchSize:   l.batchSize(env),
		Concurrency: l.concurrency(choice, b.Load, env),
		MemoryKB:    env.MemoryKB,
		Infeasible:  l.Infeasible(),
		Target:      l.options.Target,
		Cost:        l.expectedCost(now, b, choice, env),
		Wait:        l.timing.wait(l.options.Target),
		Inflow:      l.timing.inflow,
		Headroom:    l.timing.headroomAfter(b.Oldest.Sub(l.last.Finished), l.options.Target),
	}
	if b.Oldest.IsZero() {
		d.Due = l.feasibility.clearsAt(l.last.Finished, l.options)
		return d
	}
	d.Deadline = b.Oldest.Add(d.Target)
	d.Timing, d.Due = l.schedule(d, b, env)
	d.Rank = rank(d)
	return d
}

// choose asks the cost model. A trial of the unused mode may take half the
// target, or twice the last refresh where that is more.
func (l *Loop) choose(load costmodel.Load, forced costmodel.Reason, env Environment) costmodel.Choice {
	return l.model.Choose(costmodel.ModeQuestion{
		Load:         load,
		Incremental:  l.options.Incremental,
		SideTables:   l.options.SideTables,
		ModeOverride: l.options.ModeOverride,
		Forced:       forced,
		AffordableMs: milliseconds(max(l.options.Target/2, l.last.Finished.Sub(l.last.Started)*2)),
	}, env.Model)
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func scale(d time.Duration, factor float64) time.Duration { return time.Duration(float64(d) * factor) }
func milliseconds(d time.Duration) float64                { return float64(d) / float64(time.Millisecond) }
func duration(ms float64) time.Duration                   { return scale(time.Millisecond, ms) }
