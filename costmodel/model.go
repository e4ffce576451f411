// Package costmodel predicts what a refresh will cost in each mode, and picks one.
//
//	diff_ms = base + per_row × pending × amplification
//	full_ms = last_full_ms × source_growth
//
// A Model is a fold over a table's refresh history. It has no other state, so
// whoever reads the newest Memory rows of that history arrives at the same model.
package costmodel

import "math"

// Mode is a way to refresh. Where a Mode is an override, the empty one means AUTO.
type Mode string

// The two modes.
const (
	Differential Mode = "DIFFERENTIAL"
	Full         Mode = "FULL"
)

// Memory is the number of refreshes after which a differential measurement is dropped.
const Memory = 128

const (
	// overheadRows is how many source rows cost as much as a FULL refresh of
	// none. It keeps growth from an empty table finite.
	overheadRows = 1000
	// priorRowCost is a change's cost, in source rows of a FULL refresh, until it
	// is measured. It is low so that DIFFERENTIAL gets tried.
	priorRowCost = 2
	// priorRowMs is the least that a change costs, however little FULL does with a row.
	priorRowMs  = 0.001
	priorBaseMs = 0.3
	// A cost that rises by more than this factor is believed only the second
	// time, since noise only ever adds to a duration.
	jump = 1.5
)

// Load is the work that a refresh faces.
type Load struct {
	Pending    int64 `json:"pending_rows"`
	SourceRows int64 `json:"source_rows"`
}

// Ratio is the share of the sources that changed.
func (l Load) Ratio() float64 { return float64(l.Pending) / float64(max(l.SourceRows, 1)) }

// Refresh is a successful refresh, under the mode that it really ran in.
type Refresh struct {
	Mode        Mode    `json:"mode"`
	Reason      Reason  `json:"reason"`
	Ms          float64 `json:"ms"`
	ChangedRows int64   `json:"changed_rows"`
	DeltaRows   int64   `json:"delta_rows"`
	SourceRows  int64   `json:"source_rows"`
}

// Prediction is both modes' costs for one load, with the terms that gave them.
type Prediction struct {
	DiffMs        float64 `json:"est_diff_ms"`
	FullMs        float64 `json:"est_full_ms"`
	ChangeRatio   float64 `json:"change_ratio"`
	BaseMs        float64 `json:"base_diff_overhead_ms"`
	PerRowMs      float64 `json:"per_row_diff_cost_ms"`
	Amplification float64 `json:"delta_amplification_factor"`
	Growth        float64 `json:"source_growth_factor"`
	// Measured is false while DiffMs is only a guess from FullMs.
	Measured bool `json:"diff_measured"`
}

// Ms is the predicted cost of a mode.
func (p Prediction) Ms(mode Mode) float64 {
	if mode == Full {
		return p.FullMs
	}
	return p.DiffMs
}

// Model is what one table's refreshes have shown. The zero Model knows nothing.
type Model struct {
	refreshes int
	curve     curve
	// full is the FULL refresh that predictions scale, lastFull the latest one.
	full, lastFull Refresh
	streak         streak
	sideTableCost  sideTableCost
	records        map[int]record // by size class
}

// Observe learns from a refresh. Call it in the order in which they ran. When
// the history holds no FULL refresh any more, begin with the last one known.
func (m *Model) Observe(r Refresh) {
	if r.Reason == FirstRefresh || r.Reason == SchemaChanged {
		*m = Model{} // the query may have changed
	}
	m.refreshes++
	m.observeUpkeep(r)
	if r.Mode != Full {
		m.curve.add(r, m.refreshes)
	} else if r.Reason != StateNotKept {
		m.observeFull(r)
	}
	m.curve.dropUpTo(m.refreshes - Memory)
	m.streak.add(r)
	if r.Mode == Differential || r.Reason.chosen() {
		m.remember(r)
	}
}

func (m *Model) observeFull(r Refresh) {
	previous := m.lastFull
	if r.Reason == DifferentialFailed && previous.Mode == Full {
		return // its time includes the failed attempt
	}
	m.full, m.lastFull = r, r
	comparable := previous.Mode == Full && previous.Reason != FirstRefresh
	if comparable && r.Ms > jump*previous.Ms*growth(previous.SourceRows, r.SourceRows) {
		m.full = previous
	}
}

// Predict gives the cost of each mode for a load.
func (m *Model) Predict(load Load) Prediction {
	full := m.full
	if m.sideTableCost.stopped {
		full = m.sideTableCost.query
	}
	p := Prediction{ChangeRatio: load.Ratio(), Growth: growth(full.SourceRows, load.SourceRows)}
	p.FullMs = full.Ms * p.Growth
	prior := line{
		base:          math.Min(priorBaseMs, p.FullMs/4),
		slope:         math.Max(priorRowMs, priorRowCost*p.FullMs/float64(load.SourceRows+overheadRows)),
		amplification: 1,
	}
	fit := m.curve.near(load.Pending, prior)
	p.Measured = len(m.curve) > 0
	p.BaseMs, p.Amplification = fit.base, fit.amplification
	p.PerRowMs = fit.slope / fit.amplification
	p.DiffMs = fit.at(float64(load.Pending))
	return p
}

func growth(from, to int64) float64 {
	return float64(to+overheadRows) / float64(from+overheadRows)
}
