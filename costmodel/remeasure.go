package costmodel

// A mode that is never used is never measured, so one unlucky or outdated
// measurement could keep it out for good. The model therefore tries the other
// mode now and then, within a fixed share of the time spent refreshing.
const (
	// patience is the time to spend in one mode, as a multiple of what trying
	// the other is predicted to lose.
	patience = 25
	// minStreak is the fewest refreshes in one mode before the other is tried.
	minStreak = 8
	// plausibleRatio is the change ratio from which FULL might win, whatever it last cost.
	plausibleRatio = 0.05
)

// A streak is the latest run of refreshes in one mode.
type streak struct {
	mode      Mode
	refreshes int
	ms        float64
}

func (s *streak) add(r Refresh) {
	if r.Mode != s.mode {
		*s = streak{mode: r.Mode}
	}
	s.refreshes++
	s.ms += r.Ms
}

func (m *Model) worthRemeasuring(c Choice, q ModeQuestion) bool {
	otherMs := c.Ms(c.Mode.other())
	if m.streak.mode != c.Mode || m.streak.refreshes < minStreak {
		return false
	}
	affordable := q.AffordableMs == 0 || otherMs <= q.AffordableMs
	paidFor := m.streak.ms >= patience*(otherMs-c.PredictedMs())
	if c.Mode == Full {
		return affordable && paidFor || m.curve.unconfirmed(q.Pending, c.FullMs)
	}
	couldWin := c.DiffMs > 4*noiseMs && (c.ChangeRatio >= plausibleRatio || c.DiffMs > c.FullMs/decisive)
	return affordable && paidFor && couldWin
}
