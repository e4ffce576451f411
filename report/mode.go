package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pg-trickle/pg_trickle/costmodel"
)

// model returns a cost model that has learned from the table's history, and from its last FULL refresh if that is older.
func (t *Table) model() *costmodel.Model {
	var m costmodel.Model
	if t.LastFullMs > 0 && !slices.ContainsFunc(t.History, func(h Refresh) bool { return h.Mode == costmodel.Full }) {
		m.Observe(costmodel.Refresh{Mode: costmodel.Full, Reason: t.LastFullReason, Ms: t.LastFullMs, SourceRows: t.LastFullRows})
	}
	for _, h := range t.History {
		m.Observe(h.Refresh)
	}
	return &m
}

// question asks about a refresh of so many changes. A table without a plan is taken to be incremental.
func (t *Table) question(changes int64) costmodel.ModeQuestion {
	q := costmodel.ModeQuestion{
		Load:         costmodel.Load{Pending: changes, SourceRows: t.SourceRows},
		Incremental:  t.Plan == nil || t.Plan.Incremental,
		SideTables:   t.Plan != nil && t.Plan.SideTables && t.Kind != OnCommit,
		ModeOverride: t.Overrides.RefreshMode,
		Forced:       t.Forced,
	}
	if t.LastFullReason == planMismatch {
		q.Forced = cmp.Or(q.Forced, planMismatch)
	}
	return q
}

// onlyFull says that every refresh of the table is FULL, whatever it costs. The cost model knows which setting wins.
func (r *reporter) onlyFull(t *Table) bool {
	q := t.question(0)
	q.Forced = ""
	c := new(costmodel.Model).Choose(q, r.Server.Settings)
	return c.Mode == costmodel.Full && (c.Reason == costmodel.Pinned || c.Reason == costmodel.NotIncremental)
}

// nextChoice predicts the mode of the next refresh. An idle table has no changes
// to predict from, and a refresh of none never runs, so the last refresh's stand in.
func (r *reporter) nextChoice(t *Table) (choice costmodel.Choice, words string) {
	changes := t.PendingRows
	idle := changes == 0 && t.Forced == "" && len(t.History) > 0
	if idle {
		changes = t.History[len(t.History)-1].ChangedRows
	}
	choice = t.model().Choose(t.question(changes), r.Server.Settings)
	assumed := idle && changes > 0 && choice.Reason != costmodel.NotIncremental
	return choice, describeChoice(t, choice) + when(assumed, fmt.Sprintf("; nothing is pending, so this is for %d changes, as in the last refresh", changes))
}

// describeChoice gives a choice's reason code, and the same in words.
func describeChoice(t *Table, c costmodel.Choice) string {
	predictions := fmt.Sprintf("DIFFERENTIAL is predicted to take %s and FULL %s", formatMs(c.DiffMs), formatMs(c.FullMs))
	words := "the next refresh has to be FULL"
	switch c.Reason {
	case costmodel.NotIncremental:
		words = t.Plan.Reason
	case costmodel.Pinned:
		words = "refresh_mode overrides the cost model; " + predictions
	case costmodel.Cheaper:
		words = predictions
	case costmodel.CloseCall:
		words = predictions + ", and the mode changes only after three such calls in a row"
	case costmodel.Remeasure:
		words = "this mode has not been measured lately; " + predictions
	case costmodel.StateNotKept:
		words = "refreshes have kept costing more than the query alone, so the side tables are not kept; " + predictions
	case costmodel.StateMissing:
		words = "the side tables are rebuilt, so that later refreshes can be DIFFERENTIAL"
	case costmodel.DeltaRatioExceeded:
		words = fmt.Sprintf("%.1f%% of the source rows changed", 100*c.ChangeRatio)
	case costmodel.AmplificationExceeded:
		words = fmt.Sprintf("each change rewrites %.1f rows; %s", c.Amplification, predictions)
	case costmodel.DeltaEstimateExceeded:
		words = "the delta is above max_delta_estimate_rows; " + predictions
	}
	return string(c.Reason) + ": " + words
}

// ModeAdvice has the columns of recommend_refresh_mode and of recommend_refresh_mode_all.
type ModeAdvice struct {
	Name        string         `json:"pgt_name"`
	Mode        costmodel.Mode `json:"recommended_mode"`
	Reason      string         `json:"reason"`
	Score       *float64       `json:"composite_score"`
	ChangeRatio float64        `json:"change_ratio"`
	DiffMs      *float64       `json:"est_diff_ms"`
	FullMs      *float64       `json:"est_full_ms"`
}

func (r *reporter) recommendModes() []ModeAdvice {
	all := []ModeAdvice{}
	for _, t := range r.asked() {
		c := t.model().Recommend(t.question(t.PendingRows), r.Server.Settings)
		advice := ModeAdvice{Name: t.Name, Mode: c.Mode, Reason: describeChoice(t, c), ChangeRatio: c.ChangeRatio, FullMs: orNull(c.FullMs)}
		if c.Reason != costmodel.FirstRefresh {
			advice.Score = &c.Score
		}
		if c.Reason != costmodel.FirstRefresh && c.Reason != costmodel.NotIncremental {
			advice.DiffMs = &c.DiffMs
		}
		all = append(all, advice)
	}
	return all
}
