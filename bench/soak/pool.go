package main

import (
	"fmt"
	"sync"
	"time"

	"github.com/pg-trickle/pg_trickle/regress/harness"
)

type poolSample struct {
	at      time.Time
	workers int
	// processes counts the backends that are refreshing, and parallel helpers.
	processes int
}

// poolWatch samples the worker pool.
type poolWatch struct {
	stop    func()
	mu      sync.Mutex
	samples []poolSample
}

func watchPool(db *harness.Conn) *poolWatch {
	w := &poolWatch{}
	w.stop = every(fixed(250*time.Millisecond), func() {
		sample := poolSample{
			at:      time.Now(),
			workers: harness.Value[int](db, "SELECT coalesce(max(workers), 0) FROM pgtrickle.worker_pool_status()"),
			processes: harness.Value[int](db, `SELECT count(*) FROM pg_stat_activity
				WHERE application_name LIKE 'pg_trickle%' AND state = 'active' AND (query LIKE '%refresh%' OR leader_pid IS NOT NULL)`),
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		w.samples = append(w.samples, sample)
	})
	return w
}

func (w *poolWatch) size() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.samples[len(w.samples)-1].workers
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
		for i, s := range w.samples[1:] {
			step := s.workers - w.samples[i].workers
			if step == 0 || !during.holds(s.at) {
				continue
			}
			if step*direction < 0 {
				for turns = append(turns, s.at); s.at.Sub(turns[0]) > time.Minute; {
					turns = turns[1:]
				}
				most = max(most, len(turns))
			}
			direction = step
		}
		return fmt.Sprintf("at most %d in a minute", most), most <= 2
	}
}
