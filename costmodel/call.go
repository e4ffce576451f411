package costmodel

import "slices"

const (
	// noiseMs is the least that FULL must save to count as cheaper. Timings do
	// not resolve less, and on a small table FULL would win or lose by chance.
	noiseMs = 5
	// decisive is the factor at which the cheaper mode wins without waiting.
	decisive = 2
	// consistent is how many calls in a row move the standing mode.
	consistent = 3
	callsKept  = 96
)

// A call is the two modes' costs for one load.
type call struct {
	diffMs, fullMs float64
	class          int
}

func (c call) score(s Settings) float64 {
	diff := c.diffMs * s.SafetyMargin
	if diff == 0 {
		return 0
	}
	return diff / (diff + c.fullMs)
}

func (c call) cheaper(s Settings) Mode {
	if c.diffMs*s.SafetyMargin > c.fullMs+noiseMs {
		return Full
	}
	return Differential
}

func (c call) clearlyFull(s Settings) bool {
	return c.cheaper(s) == Full && c.diffMs*s.SafetyMargin >= decisive*c.fullMs
}

func (c call) clearlyDifferential(s Settings) bool {
	return decisive*c.diffMs*s.SafetyMargin <= c.fullMs
}

func (m *Model) remember(load Load) {
	if len(m.calls) == callsKept {
		m.calls = slices.Delete(m.calls, 0, 1)
	}
	p := m.Predict(load)
	m.calls = append(m.calls, call{p.DiffMs, p.FullMs, sizeClass(load.Pending)})
}

// standing is the mode that last won three calls in a row, this one included.
// Calls about loads of this size speak first, so that where small and large
// loads alternate, each comes to get its own mode.
func (m *Model) standing(now call, s Settings) Mode {
	for _, sameSize := range []bool{true, false} {
		mode, run := now.cheaper(s), 1
		for _, c := range slices.Backward(m.calls) {
			if sameSize && c.class != now.class {
				continue
			}
			if c.cheaper(s) != mode {
				mode, run = mode.other(), 0
			}
			if run++; run == consistent {
				return mode
			}
		}
	}
	return Differential
}
