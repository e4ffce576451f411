package costmodel

import "math"

// Settings are the pg_trickle.* settings that bear on the choice, under their own names.
type Settings struct {
	SafetyMargin           float64 `json:"cost_model_safety_margin"`
	MaxChangeRatio         float64 `json:"differential_max_change_ratio"`
	FullThreshold          float64 `json:"adaptive_full_threshold"`
	AmplificationThreshold float64 `json:"delta_amplification_threshold"`
	MaxDeltaRows           int64   `json:"max_delta_estimate_rows"`
	Aggressive             bool    `json:"planner_aggressive"`
}

// Defaults returns the settings of an unconfigured server.
func Defaults() Settings {
	return Settings{SafetyMargin: 1.2, MaxChangeRatio: 0.5, FullThreshold: 0.5, AmplificationThreshold: 5, MaxDeltaRows: 10_000_000}
}

func (s Settings) ratioCap() float64 { return math.Min(s.MaxChangeRatio, s.FullThreshold) }

// ModeQuestion is a refresh whose mode is to be chosen.
type ModeQuestion struct {
	Load
	Incremental bool `json:"incremental"`
	// SideTables says that the plan has side tables, and that a refresh may leave them out of date.
	// That is not so under on_commit, where a writer would have to rebuild them.
	SideTables bool `json:"side_tables"`
	// ModeOverride is the table's refresh_mode. The SQL of release 0.1.0 sends it as "pin".
	ModeOverride Mode `json:"pin"`
	// Forced is the executor's reason for FULL, when it already has one.
	Forced Reason `json:"forced"`
	// AffordableMs, if not zero, is the most that remeasuring a mode may be predicted to cost.
	AffordableMs float64 `json:"affordable_ms"`
}

// Choice is a mode, and what it rests on.
type Choice struct {
	Mode   Mode   `json:"mode"`
	Reason Reason `json:"reason"`
	// Score is DIFFERENTIAL's share of the two costs, margin included.
	Score float64 `json:"composite_score"`
	Prediction
}

// PredictedMs is the cost of the chosen mode.
func (c Choice) PredictedMs() float64 { return c.Ms(c.Mode) }

// Choose picks the mode of the next refresh.
func (m *Model) Choose(q ModeQuestion, s Settings) Choice {
	c := m.Recommend(q, s)
	switch {
	case !q.Incremental || q.Forced != "":
	case q.ModeOverride != "" && !s.Aggressive:
		c.Mode, c.Reason = q.ModeOverride, Pinned
	case q.SideTables && m.sideTableCost.stopped:
		c = m.withoutSideTables(c, q)
	case q.SideTables && m.worthStopping(c, q):
		c.Mode, c.Reason, c.FullMs = Full, StateNotKept, m.queryMs(q.SourceRows)
	case c.Reason != DeltaRatioExceeded && m.worthRemeasuring(c, q):
		c.Mode, c.Reason = c.Mode.other(), Remeasure
	}
	return c
}

// Recommend gives the mode that the model predicts to be best, whatever the table's refresh_mode is.
func (m *Model) Recommend(q ModeQuestion, s Settings) Choice {
	c := Choice{Mode: Full, Score: 1, Prediction: m.Predict(q.Load)}
	if !q.Incremental {
		c.Reason = NotIncremental
		return c
	}
	now := comparison{c.DiffMs, c.FullMs}
	c.Score = now.score(s)
	proven := c.Measured && now.clearlyDifferential(s)
	switch {
	case q.Forced != "":
		c.Reason = q.Forced
	case c.ChangeRatio > s.ratioCap():
		c.Reason = DeltaRatioExceeded
	case now.clearlyFull(s):
		c.Reason = Cheaper
	case !proven && c.Amplification > s.AmplificationThreshold:
		c.Reason = AmplificationExceeded
	case !proven && float64(q.Pending)*c.Amplification > float64(s.MaxDeltaRows):
		c.Reason = DeltaEstimateExceeded
	case now.clearlyDifferential(s):
		c.Mode, c.Reason = Differential, Cheaper
	default:
		c.Mode, c.Reason = m.usualMode(q.Pending, now, s), Cheaper
		if (c.Mode == Full) != (c.Score > 0.5) {
			c.Reason = CloseCall
		}
	}
	return c
}

// DifferentialUpTo gives a number of changes up to which Choose would take
// DIFFERENTIAL with room to spare, so that a caller need not ask for each refresh.
func (m *Model) DifferentialUpTo(sourceRows int64, sideTables bool, s Settings) int64 {
	var sure int64
	for rows := int64(1); float64(rows) <= s.ratioCap()*float64(sourceRows); rows += 1 + rows/4 {
		c := m.Choose(ModeQuestion{Load: Load{rows, sourceRows}, Incremental: true, SideTables: sideTables}, s)
		losing := sideTables && c.DiffMs-m.queryMs(sourceRows) >= leastLossMs
		if c.Mode != Differential || losing || (comparison{decisive * c.DiffMs, c.FullMs}).cheaper(s) != Differential {
			break
		}
		sure = rows
	}
	return sure
}

func (m Mode) other() Mode {
	if m == Full {
		return Differential
	}
	return Full
}
