package costmodel

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
)

// A session plans its statements once for each size of change. Its very first refresh,
// which is mostly of a few rows, also fills its caches. On a busy machine, these can
// account for up to planningMs and warmUpMs of a measurement that is not confirmed yet.
const (
	planningMs = 10
	warmUpMs   = 100
	fewRows    = 128
)

// A curve is the cost of a differential refresh by its number of changes. No one
// line fits from one row to a million, since the planner moves from lookups to
// scans on the way. So it keeps a point for each power of two, in ascending
// order, and takes its terms from the points on either side of the load.
type curve []point

// A point is the last two measurements of one size class.
type point struct {
	class          int
	seen           int // the number of the refresh that last measured it
	last, previous sample
	confirmed      bool // previous is set
}

type sample struct{ rows, ms, amplification float64 }

type line struct{ base, slope, amplification float64 }

func (l line) at(rows float64) float64 { return l.base + l.slope*rows }

func sizeClass(rows int64) int { return bits.Len64(uint64(max(rows, 0))) }

func (c curve) search(rows int64) (int, bool) {
	return slices.BinarySearchFunc(c, sizeClass(rows), func(p point, class int) int { return cmp.Compare(p.class, class) })
}

func (c *curve) add(r Refresh, number int) {
	s := sample{
		rows:          float64(r.ChangedRows),
		ms:            r.Ms,
		amplification: math.Max(1, float64(r.DeltaRows)/float64(max(r.ChangedRows, 1))),
	}
	i, found := c.search(r.ChangedRows)
	if !found {
		*c = slices.Insert(*c, i, point{class: sizeClass(r.ChangedRows)})
	}
	p := &(*c)[i]
	p.previous, p.last, p.confirmed, p.seen = p.last, s, found, number
	// Fewer changes than these cannot cost much more in all, and more changes cannot cost
	// much more for each. So a point that is far above this measurement is out of date.
	*c = slices.DeleteFunc(*c, func(q point) bool {
		old := q.best()
		return q.seen != number && old.ms > 2*s.ms*math.Max(1, 2*old.rows/math.Max(s.rows, 1))
	})
}

func (c *curve) dropUpTo(refresh int) {
	*c = slices.DeleteFunc(*c, func(p point) bool { return p.seen <= refresh })
}

// best is the last measurement, or the previous one if the last is much higher and so may be noise.
func (p point) best() sample {
	if p.confirmed && p.last.ms*(p.previous.rows+1) > jump*p.previous.ms*(p.last.rows+1) {
		return p.previous
	}
	return p.last
}

// believed is best, less the planning time that an unconfirmed measurement may include.
func (p point) believed(prior line) sample {
	s := p.best()
	if p.confirmed {
		return s
	}
	doubt := float64(planningMs)
	if s.rows < fewRows {
		doubt = warmUpMs
	}
	s.ms = math.Min(s.ms, math.Max(s.ms-doubt, prior.at(s.rows)))
	return s
}

// unconfirmed says that the smallest point to cost more than limitMs was measured
// only once, and that a refresh of this many rows would measure it again.
func (c curve) unconfirmed(rows int64, limitMs float64) bool {
	class := sizeClass(rows)
	first := slices.IndexFunc(c, func(p point) bool { return p.best().ms > limitMs })
	return first >= 0 && !c[first].confirmed && class <= c[first].class+1
}

// near returns the line that holds around a number of changes.
func (c curve) near(pending int64, prior line) line {
	if len(c) == 0 {
		return prior
	}
	rows := float64(pending)
	above := slices.IndexFunc(c, func(p point) bool { return p.best().rows >= rows })
	switch above {
	case -1:
		return c.beyond(prior)
	case 0:
		// Nothing smaller was measured: assume that the cost is nearly all per row.
		s := c[0].believed(prior)
		return through(sample{ms: math.Min(prior.base, s.ms)}, s, s.amplification)
	}
	low, high := c[above-1].believed(prior), c[above].believed(prior)
	if rows*rows < low.rows*high.rows {
		return through(low, high, low.amplification)
	}
	return through(low, high, high.amplification)
}

// beyond extends the curve past its largest point.
func (c curve) beyond(prior line) line {
	top := c[len(c)-1].believed(prior)
	slope := prior.slope * top.amplification
	// A measured slope replaces the guess only if its two points differ by more than the noise.
	for _, p := range slices.Backward(c) {
		if low := p.believed(prior); low.rows*2 <= top.rows && top.ms-low.ms > math.Max(noiseMs, top.ms/3) {
			slope = through(low, top, 1).slope
			break
		}
	}
	if top.rows > 0 {
		slope = math.Min(slope, top.ms/top.rows)
	}
	return line{base: top.ms - slope*top.rows, slope: slope, amplification: top.amplification}
}

func through(low, high sample, amplification float64) line {
	if high.rows <= low.rows {
		return line{base: high.ms, amplification: amplification}
	}
	slope := (high.ms - low.ms) / (high.rows - low.rows)
	return line{base: low.ms - slope*low.rows, slope: slope, amplification: amplification}
}
