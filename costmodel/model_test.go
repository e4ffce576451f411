package costmodel

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// TestChoices runs testdata; "go test -rewrite" records new output. The commands:
//
//	table rows=N full_ms=MS                       start over, after a first fill
//	refresh mode=M ms=MS changed=N [delta=N] [reason=R] [times=N]
//	choose pending=N [rows=N] [override=M] [forced=R] [not_incremental] [SETTING=VALUE]
//	run pending=N diff_ms=MS full_ms=MS times=N   choose and refresh, at these true costs
//	    [query_ms=MS]                             with side tables, and this cost for FULL without them
func TestChoices(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		var s script
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			commands := map[string]func(*testing.T, *datadriven.TestData) string{
				"table": s.table, "refresh": s.refresh, "choose": s.choose, "run": s.run,
			}
			require.Contains(t, commands, d.Cmd)
			return commands[d.Cmd](t, d)
		})
	})
}

type script struct {
	model Model
	rows  int64
}

func arg[V any](t *testing.T, d *datadriven.TestData, key string, fallback V) V {
	d.MaybeScanArgs(t, key, &fallback)
	return fallback
}

func (s *script) table(t *testing.T, d *datadriven.TestData) string {
	s.rows = arg(t, d, "rows", int64(0))
	s.model.Observe(Refresh{Mode: Full, Reason: FirstRefresh, Ms: arg(t, d, "full_ms", 0.0), SourceRows: s.rows})
	return ""
}

func (s *script) refresh(t *testing.T, d *datadriven.TestData) string {
	changed := arg(t, d, "changed", int64(0))
	for range arg(t, d, "times", 1) {
		s.model.Observe(Refresh{
			Mode: Mode(arg(t, d, "mode", "")), Reason: Reason(arg(t, d, "reason", "")), Ms: arg(t, d, "ms", 0.0),
			ChangedRows: changed, DeltaRows: arg(t, d, "delta", changed), SourceRows: s.rows,
		})
	}
	return ""
}

func (s *script) choose(t *testing.T, d *datadriven.TestData) string {
	settings := Defaults()
	d.MaybeScanArgs(t, "cost_model_safety_margin", &settings.SafetyMargin)
	d.MaybeScanArgs(t, "differential_max_change_ratio", &settings.MaxChangeRatio)
	d.MaybeScanArgs(t, "adaptive_full_threshold", &settings.FullThreshold)
	d.MaybeScanArgs(t, "delta_amplification_threshold", &settings.AmplificationThreshold)
	d.MaybeScanArgs(t, "max_delta_estimate_rows", &settings.MaxDeltaRows)
	settings.Aggressive = d.HasArg("planner_aggressive")
	c := s.model.Choose(ModeQuestion{
		Load:        Load{arg(t, d, "pending", int64(0)), arg(t, d, "rows", s.rows)},
		Incremental: !d.HasArg("not_incremental"), ModeOverride: Mode(arg(t, d, "override", "")), Forced: Reason(arg(t, d, "forced", "")),
	}, settings)
	return fmt.Sprintf("%s %s diff=%.1f full=%.1f score=%.2f", c.Mode, c.Reason, c.DiffMs, c.FullMs, c.Score)
}

// run prints a letter for each refresh, in lower case where it was only to remeasure.
func (s *script) run(t *testing.T, d *datadriven.TestData) string {
	var letters strings.Builder
	costs := Prediction{DiffMs: arg(t, d, "diff_ms", 0.0), FullMs: arg(t, d, "full_ms", 0.0)}
	for range arg(t, d, "times", 1) {
		c := follow(&s.model, Load{arg(t, d, "pending", int64(0)), s.rows}, Defaults(), costs, arg(t, d, "query_ms", 0.0))
		letter := string(c.Mode[0])
		letters.WriteString(cmp.Or(map[Reason]string{Remeasure: strings.ToLower(letter), StateNotKept: "q", StateMissing: "R"}[c.Reason], letter))
	}
	return letters.String()
}

func follow(m *Model, load Load, s Settings, costs Prediction, queryMs float64) Choice {
	c := m.Choose(ModeQuestion{Load: load, Incremental: true, SideTables: queryMs > 0}, s)
	if c.Reason == StateNotKept {
		costs.FullMs = queryMs
	}
	m.Observe(Refresh{
		Mode: c.Mode, Reason: c.Reason, Ms: costs.Ms(c.Mode),
		ChangedRows: load.Pending, DeltaRows: load.Pending, SourceRows: load.SourceRows,
	})
	return c
}

func TestAutoComesCloseToHindsight(t *testing.T) {
	const rows, fullMs = 1_000_000, 1000
	settings := Defaults()
	settings.SafetyMargin, settings.MaxChangeRatio, settings.FullThreshold = 1, 1, 1
	for _, breakEven := range []float64{0.002, 0.03, 0.2, 0.6, 3} {
		for _, exponent := range []float64{0.7, 1} {
			random := rand.New(rand.NewPCG(1, 2))
			var m Model
			m.Observe(Refresh{Mode: Full, Reason: FirstRefresh, Ms: fullMs, SourceRows: rows})
			var auto, best float64
			for range 500 {
				ratio, noise := math.Pow(10, -4*random.Float64()), math.Exp(0.15*random.NormFloat64())
				costs := Prediction{DiffMs: noise * (1 + fullMs*math.Pow(ratio/breakEven, exponent)), FullMs: noise * fullMs}
				auto += costs.Ms(follow(&m, Load{int64(ratio * rows), rows}, settings, costs, 0).Mode)
				best += math.Min(costs.DiffMs, costs.FullMs)
			}
			assert.Less(t, auto/best, 1.15, "break-even at %v, exponent %v", breakEven, exponent)
		}
	}
}

func TestASteadyLoadCostsLittleMoreThanTheQueryAlone(t *testing.T) {
	const rows, queryMs, refreshes = 1_000_000, 1000, 600
	for _, sideTableCost := range []float64{1.1, 2, 5} {
		for _, ratio := range []float64{0.001, 0.03, 0.1, 0.3, 1} {
			random := rand.New(rand.NewPCG(1, 2))
			var m Model
			m.Observe(Refresh{Mode: Full, Reason: FirstRefresh, Ms: sideTableCost * queryMs, SourceRows: rows})
			var total float64
			diffMs := 1 + sideTableCost*queryMs*ratio/0.15
			for range refreshes {
				noise := math.Exp(0.1 * random.NormFloat64())
				costs := Prediction{DiffMs: noise * diffMs, FullMs: noise * sideTableCost * queryMs}
				c := follow(&m, Load{int64(ratio * rows), rows}, Defaults(), costs, noise*queryMs)
				if c.Reason == StateNotKept {
					costs.FullMs = noise * queryMs
				}
				total += costs.Ms(c.Mode)
			}
			assert.Less(t, total/refreshes/math.Min(diffMs, queryMs), 1.25, "sideTableCost %v, ratio %v", sideTableCost, ratio)
		}
	}
}

func TestDifferentialUpToIsSafe(t *testing.T) {
	const rows = 100_000
	var m Model
	m.Observe(Refresh{Mode: Full, Reason: FirstRefresh, Ms: 200, SourceRows: rows})
	m.Observe(Refresh{Mode: Differential, Ms: 100, ChangedRows: 5000, DeltaRows: 5000, SourceRows: rows})
	upTo := m.DifferentialUpTo(rows, true, Defaults())
	require.Greater(t, upTo, int64(100))
	for pending := range upTo + 1 {
		require.Equal(t, Differential, m.Choose(ModeQuestion{Load: Load{pending, rows}, Incremental: true}, Defaults()).Mode)
	}
}

func TestPredictionsAreFiniteWithNothingMeasured(t *testing.T) {
	var m Model
	for _, load := range []Load{{}, {Pending: 5}, {SourceRows: 5}, {Pending: 1 << 60, SourceRows: -3}} {
		c := m.Choose(ModeQuestion{Load: load, Incremental: true}, Defaults())
		_, err := json.Marshal(c) // which refuses NaN and infinities
		assert.NoError(t, err, "%+v", load)
	}
}
