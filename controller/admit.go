package controller

import "time"

// Running is a refresh in progress.
type Running struct {
	Started  time.Time
	Decision Decision
}

// Admit says whether a refresh that is Ready may start beside those running.
// Refreshes cannot be preempted, so while long ones hold every worker, a short
// one gets a worker beyond the pool's size. A refresh becomes long as it runs:
// ask again by the time RetryAfter gives.
func (p *Pool) Admit(now time.Time, d Decision, running []Running) bool {
	processes, short := 0, 0
	for _, r := range running {
		processes += max(r.Decision.Concurrency, 1)
		if max(r.Decision.Cost, now.Sub(r.Started)) < max(d.RetryAfter(), 2*d.Cost) {
			short++
		}
	}
	if len(running) >= p.limits.Ceiling() || processes >= max(p.limits.Cluster, 1) {
		return false
	}
	return len(running) < p.Size() || short == 0 && d.Timing != Paced
}

// RetryAfter is how long a queued refresh can bear to wait behind one other.
func (d Decision) RetryAfter() time.Duration { return d.Target / 16 }
