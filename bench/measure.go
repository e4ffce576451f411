package main

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/pg-trickle/pg_trickle/regress/harness"
)

var background = context.Background()

// timed returns how many milliseconds f took.
func timed(f func()) float64 {
	start := time.Now()
	f()
	return milliseconds(time.Since(start))
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

func execMs(db *harness.Conn, sql string) float64 { return timed(func() { db.Exec(sql) }) }

// samples holds a measurement from each round.
type samples []float64

func (s *samples) add(value float64) { *s = append(*s, value) }

// quantile is NaN without samples, which tables print as a dash.
func (s samples) quantile(q float64) float64 {
	if len(s) == 0 {
		return math.NaN()
	}
	sorted := slices.Sorted(slices.Values(s))
	position := q * float64(len(s)-1)
	low, high := sorted[int(math.Floor(position))], sorted[int(math.Ceil(position))]
	return low + (high-low)*(position-math.Floor(position))
}

func (s samples) median() float64 { return s.quantile(0.5) }

func (s samples) geometricMean() float64 {
	var logs float64
	for _, value := range s {
		logs += math.Log(value)
	}
	return math.Exp(logs / float64(len(s)))
}

// over divides by the same rounds of base, which cancels the machine's drift.
func (s samples) over(base samples) samples {
	ratios := make(samples, len(s))
	for i := range s {
		ratios[i] = s[i] / base[i]
	}
	return ratios
}

// interleave measures each of n contestants once per round, after a round to
// warm up. A different one goes first each time.
func interleave(rounds, n int, measure func(contestant int) float64) []samples {
	results := make([]samples, n)
	for round := range rounds + 1 {
		for turn := range n {
			i := (round + turn) % n
			if value := measure(i); round > 0 {
				results[i].add(value)
			}
		}
	}
	return results
}
