package main

import (
	"context"
	"fmt"
	"log"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pg-trickle/pg_trickle/regress/harness"
)

type poolSample struct {
	at         time.Time
	workers    int
	lastChange string
	cpuPercent float64
	// processes counts the backends that are refreshing, and parallel helpers.
	// Once under way, a refresh shows its progress in place of its query.
	processes int
}

// poolWatch samples the worker pool. Read its samples only after stop.
type poolWatch struct {
	stop    func()
	samples []poolSample
}

func watchPool(t harness.T, db *harness.Conn) *poolWatch {
	w := &poolWatch{}
	w.stop = every(fixed(250*time.Millisecond), func() {
		sample := poolSample{at: time.Now()}
		require.NoError(t, db.PG.QueryRow(context.Background(), `
			SELECT workers, coalesce(last_change, ''), coalesce(cpu_percent, 0),
			       (SELECT count(*) FROM pg_stat_activity
			        WHERE application_name = 'pg_trickle worker' AND state = 'active'
			          AND (query LIKE 'pg_trickle: refreshing%' OR query LIKE '%pgtrickle_internal.refresh(%' OR leader_pid IS NOT NULL))
			FROM pgtrickle.worker_pool_status()`).Scan(&sample.workers, &sample.lastChange, &sample.cpuPercent, &sample.processes))
		if n := len(w.samples); n > 0 && (w.samples[n-1].workers != sample.workers || w.samples[n-1].lastChange != sample.lastChange) {
			log.Printf("  %d workers at %.0f%% CPU, last resized %s", sample.workers, sample.cpuPercent, sample.lastChange)
		}
		w.samples = append(w.samples, sample)
	})
	return w
}

func (w *poolWatch) within(during span) []poolSample {
	return slices.DeleteFunc(slices.Clone(w.samples), func(s poolSample) bool { return !during.holds(s.at) })
}

func grows(from, to int) bool        { return to > from }
func shrinks(from, to int) bool      { return to < from }
func reachesFloor(from, to int) bool { return from > 1 && to == 1 }

// moved judges the pool's sizes at the two ends of a span, and that the worker gave the reason for a change in it.
func (w *poolWatch) moved(during span, expected func(from, to int) bool, reason string) func() (string, bool) {
	return func() (string, bool) {
		samples := w.within(during)
		first, last := samples[0], samples[len(samples)-1]
		measured := fmt.Sprintf("from %d to %d workers", first.workers, last.workers)
		if !slices.ContainsFunc(samples, func(s poolSample) bool {
			return s.lastChange != first.lastChange && strings.HasSuffix(s.lastChange, reason)
		}) {
			return fmt.Sprintf("%s, and never for %q", measured, reason), false
		}
		return measured, expected(first.workers, last.workers)
	}
}

func (w *poolWatch) withinLimit() (string, bool) {
	var workers, processes int
	for _, s := range w.samples {
		workers, processes = max(workers, s.workers), max(processes, s.processes)
	}
	return fmt.Sprintf("at most %d workers and %d refreshing processes, of %d", workers, processes, clusterLimit),
		max(workers, processes) <= clusterLimit
}

// reversals judges the most changes of direction in any minute of a span.
func (w *poolWatch) reversals(during span) func() (string, bool) {
	return func() (string, bool) {
		var turns []time.Time
		direction, most := 0, 0
		samples := w.within(during)
		for i, s := range samples[1:] {
			step := s.workers - samples[i].workers
			if step == 0 {
				continue
			}
			if step*direction < 0 {
				turns = slices.DeleteFunc(append(turns, s.at), func(at time.Time) bool { return s.at.Sub(at) > time.Minute })
				most = max(most, len(turns))
			}
			direction = step
		}
		return fmt.Sprintf("at most %d in a minute", most), most <= 2
	}
}
