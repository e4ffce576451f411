package costmodel

import "math"

// Side tables make DIFFERENTIAL possible, but a FULL refresh that also brings them up to
// date can cost several times one that only runs the query. So where refreshes keep costing
// more than the query alone, the model stops keeping them, with the reason StateNotKept.
//
// Taking them up again costs a rebuild. The model therefore changes course, in either
// direction, only when staying has lost as much as that rebuild costs. However the load
// alternates, it then pays no more for rebuilds than they were seen to be worth.
const (
	// guessedRebuildRatio is how many times the query's cost a FULL refresh with side tables is
	// guessed to be, until the query is measured. It is high so that the query gets tried.
	guessedRebuildRatio = 4
	// leastLossMs is the least that a refresh must lose to count against the side tables.
	leastLossMs = 4 * noiseMs
)

// sideTableCost is what the history shows about keeping side tables.
type sideTableCost struct {
	// stopped says that the latest refresh did not keep them.
	stopped bool
	// query is the latest refresh that did not, and seen is its number.
	query Refresh
	seen  int
	// lostMs is what the other course would lately have saved, and losses is how many refreshes in a row have lost.
	lostMs float64
	losses int
}

func (m *Model) observeUpkeep(r Refresh) {
	u, stopped := &m.sideTableCost, r.Reason == StateNotKept
	switch {
	case stopped != u.stopped || r.Reason == StateMissing || r.Reason == FirstRefresh || r.Reason == SchemaChanged:
		u.lostMs, u.losses = 0, 0
	case stopped:
		u.lose(r.Ms - m.Predict(Load{r.ChangedRows, r.SourceRows}).DiffMs)
	default:
		u.lose(r.Ms - m.queryMs(r.SourceRows))
	}
	if u.stopped = stopped; stopped {
		u.query, u.seen = r, m.refreshes
	}
}

func (u *sideTableCost) lose(ms float64) {
	u.lostMs = math.Max(u.lostMs+ms, 0)
	if u.losses++; ms < leastLossMs {
		u.losses = 0
	}
}

func (m *Model) queryIsMeasured() bool { return m.sideTableCost.seen > max(m.refreshes-Memory, 0) }

// queryMs predicts a FULL refresh that leaves the side tables alone.
func (m *Model) queryMs(sourceRows int64) float64 {
	if !m.queryIsMeasured() {
		return m.rebuildMs(sourceRows) / guessedRebuildRatio
	}
	return m.sideTableCost.query.Ms * growth(m.sideTableCost.query.SourceRows, sourceRows)
}

// rebuildMs predicts a FULL refresh that brings them up to date.
func (m *Model) rebuildMs(sourceRows int64) float64 {
	return m.full.Ms * growth(m.full.SourceRows, sourceRows)
}

// worthStopping says that a refresh should leave the side tables alone, in place of the recommended one.
func (m *Model) worthStopping(c Choice, q ModeQuestion) bool {
	queryMs := m.queryMs(q.SourceRows)
	losing := m.sideTableCost.losses >= consistent && c.PredictedMs()-queryMs >= leastLossMs && m.sideTableCost.lostMs >= c.FullMs
	// DIFFERENTIAL cannot be measured without side tables, so one bad measurement is checked first.
	doubtful := c.Reason != DeltaRatioExceeded && m.curve.unconfirmed(q.Pending, c.FullMs)
	affordable := c.Mode == Full || m.queryIsMeasured() || q.AffordableMs == 0 || c.FullMs <= q.AffordableMs
	return losing && !doubtful && affordable
}

// withoutSideTables turns a recommendation into a choice for a table whose side tables are not being kept.
func (m *Model) withoutSideTables(c Choice, q ModeQuestion) Choice {
	rebuildMs := math.Max(m.rebuildMs(q.SourceRows), c.FullMs)
	// A mere guess that DIFFERENTIAL wins is worth a rebuild only where few rows change.
	wins := c.Mode == Differential && (c.Measured || c.ChangeRatio < plausibleRatio)
	if wins && m.sideTableCost.lostMs+c.FullMs-c.DiffMs >= rebuildMs-c.FullMs {
		c.Mode, c.Reason, c.FullMs = Full, StateMissing, rebuildMs
	} else {
		c.Mode, c.Reason = Full, StateNotKept
	}
	return c
}
