package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/pg-trickle/pg_trickle/costmodel"
)

// targetFit says how a refresh's cost compares with a target. Every forecast, warning and hint uses it.
type targetFit int

const (
	// fits means that the target can be met under steady writes. A commit can just
	// miss one refresh and must then wait out the next, so that takes twice the cost.
	fits targetFit = iota
	// tight means that only a commit which finds no refresh running is visible in time.
	tight
	// infeasible means that no commit can be visible in time.
	infeasible
)

const refreshesPerTarget = 2

func judge(costMs, targetMs float64) targetFit {
	switch {
	case costMs > targetMs:
		return infeasible
	case refreshesPerTarget*costMs > targetMs:
		return tight
	}
	return fits
}

// leastTarget is the first round target that a cost fits.
func leastTarget(costMs float64) string {
	return spaced(formatMs(roundTarget(refreshesPerTarget * costMs)))
}

// roundTarget returns the first round target that is at least so long.
func roundTarget(ms float64) float64 {
	for _, step := range []float64{10, 20, 50, 100, 200, 500, 1e3, 2e3, 5e3, 10e3, 20e3, 30e3, 60e3, 120e3, 300e3, 600e3, 1800e3} {
		if step >= ms {
			return step
		}
	}
	return math.Ceil(ms/3600e3) * 3600e3
}

// unmeasuredMs guesses the cost of a refresh from that of the query. With the
// indexes that it wants, a differential refresh costs next to nothing. Without them
// it scans a source, and a scan is rarely under a tenth of a FULL refresh.
func (p *Plan) unmeasuredMs(fullMs float64) float64 {
	switch {
	case !p.Incremental || p.WholeInput:
		return fullMs
	case len(p.SuggestedIndexes) > 0:
		return fullMs / 10
	}
	return 0
}

// costs is what a table's latest refreshes took. It is zero if none was measured.
type costs struct {
	minMs, maxMs float64
	newest       *Refresh
}

// recentCosts looks at so many refreshes of the present query. Those that were FULL
// by accident, as the first fill is, say nothing of a table that can refresh differentially.
func (r *reporter) recentCosts(t *Table, refreshes int) (c costs) {
	onlyFull := r.onlyFull(t)
	for i, h := range slices.Backward(t.History) {
		newQuery := h.Reason == costmodel.FirstRefresh || h.Reason == costmodel.SchemaChanged
		if onlyFull && h.Mode == costmodel.Full || !onlyFull && !newQuery && h.Reason != costmodel.Pinned {
			if c.newest == nil {
				c = costs{h.Ms, h.Ms, &t.History[i]}
			}
			c.minMs, c.maxMs = min(c.minMs, h.Ms), max(c.maxMs, h.Ms)
			refreshes--
		}
		if newQuery || refreshes == 0 {
			break
		}
	}
	return c
}

// dominantCost names the costliest step or join.
func (r *reporter) dominantCost(t *Table) string {
	newest := cmp.Or(r.recentCosts(t, 1).newest, &Refresh{})
	if newest.Mode == costmodel.Differential {
		if newest.Dominant != "" {
			return newest.Dominant
		}
		return r.DominantJoin(t.Relid)
	}
	return cmp.Or(r.DominantJoin(t.Relid), newest.Dominant, "recomputing the query")
}

// Warning is a message in PostgreSQL's three parts.
type Warning struct {
	Message string `json:"message"`
	Detail  string `json:"detail"`
	Hint    string `json:"hint"`
}

// infeasibility words a target that is too tight, for creation, health_check() and the
// server log alike. It is empty for a table that is only too slow for a reader's target.
func (r *reporter) infeasibility(t *Table) []Warning {
	c := r.recentCosts(t, 3)
	costMs := c.minMs
	if judge(costMs, t.TargetMs) != infeasible {
		costMs = cmp.Or(c.maxMs, t.LastFullMs)
	}
	if t.Kind != Interval || judge(costMs, t.TargetMs) != infeasible {
		return []Warning{}
	}
	dominant := r.dominantCost(t)
	return []Warning{{
		Message: fmt.Sprintf("target_freshness '%s' is not achievable for this query", spaced(t.Target)),
		Detail:  fmt.Sprintf("Minimum observed refresh cost is %s%s.", spaced(formatMs(costMs)), when(dominant != "", " (dominated by "+dominant+")")),
		Hint:    fmt.Sprintf("Use target_freshness >= '%s', or narrow the defining query.", leastTarget(costMs)),
	}}
}

// creationWarning is for a table that has just been created or altered, and may have had no refresh but its fill.
func (r *reporter) creationWarning(t *Table) []Warning {
	c := r.recentCosts(t, 3)
	if t.Plan == nil || judge(cmp.Or(c.minMs, t.Plan.unmeasuredMs(t.LastFullMs)), t.TargetMs) != infeasible {
		return []Warning{}
	}
	warnings := r.infeasibility(t)
	if len(warnings) > 0 && c.newest == nil && len(t.Plan.SuggestedIndexes) > 0 {
		warnings[0].Hint += " The indexes that pgtrickle.explain() suggests may be enough."
	}
	return warnings
}
