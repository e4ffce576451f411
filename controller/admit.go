package controller

import (
	"slices"
	"time"
)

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
	processes := 0
	for _, r := range running {
		processes += max(r.Decision.Concurrency, 1)
	}
	free := min(p.limits.Ceiling()-len(running), max(p.limits.Cluster, 1)-processes)
	switch {
	case free <= 0:
		return false
	case len(running) < p.Size():
		return true
	case d.Timing == Paced && free == 1:
		return false // the last worker is for a table that can meet its target
	}
	long := max(d.RetryAfter(), 2*d.Cost)
	if p.Overloaded() && len(running) > p.Size() {
		// Overload stretches every refresh, and a second extra worker would stretch them further.
		long = max(long, d.Target)
	}
	return !slices.ContainsFunc(running, func(r Running) bool { return max(r.Decision.Cost, now.Sub(r.Started)) < long })
}

// RetryAfter is how long a queued refresh can bear to wait behind one other.
func (d Decision) RetryAfter() time.Duration { return d.Target / 16 }
