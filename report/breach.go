package report

import "fmt"

// A cause is why a table is behind, and what to do about it.
type cause struct{ detail, hint string }

// A table that is so many targets behind has stalled, and is not merely slow.
const stalledAfterTargets = 3

func (r *reporter) slaBreach(t *Table) []Finding {
	switch {
	case t.Kind == OnCommit && t.Status == statusBreaching && !t.onClock():
		if c, found := t.lateSubscription(); found {
			return []Finding{warning("its target is on_commit, but "+c.detail, c.hint)}
		}
		c := r.diagnose(t)
		return []Finding{warning(fmt.Sprintf("its target is on_commit, but it has been waiting %s for the worker to repair it: %s", formatMs(t.LagMs), c.detail), c.hint)}
	case t.Kind != Interval, t.Status != statusBreaching && t.Status != statusInfeasible, t.P95Ms == nil, *t.P95Ms <= t.TargetMs:
		return nil
	}
	c := r.diagnose(t)
	f := warning(fmt.Sprintf("p95 of %s misses the target: %s", formatMs(*t.P95Ms), c.detail), c.hint)
	if t.Status == statusBreaching && t.LagMs > stalledAfterTargets*t.TargetMs {
		f.Severity = Error
	}
	return []Finding{f}
}

// diagnose gives the likeliest cause of a breach.
func (r *reporter) diagnose(t *Table) cause {
	if len(r.Server.Findings) > 0 {
		return cause{r.Server.Findings[0].Detail, r.Server.Findings[0].Hint}
	}
	if c, found := t.lateSubscription(); found {
		return c
	}
	if c, found := r.obstacle(t); found {
		return c
	}
	costMs := r.recentCosts(t, 10).maxMs
	switch {
	case t.failing():
		return cause{"its refreshes are failing", "See its refresh_failure finding."}
	case t.Kind != Interval:
	case t.RefreshIntervalMs >= t.TargetMs:
		return cause{
			fmt.Sprintf("the refresh_interval override of %s leaves no time", t.Overrides.RefreshInterval),
			fmt.Sprintf("Hand it back with pgtrickle.alter_stream_table(%s, reset => ARRAY['refresh_interval']).", literal(t.Name)),
		}
	case t.LagMs <= t.TargetMs && judge(r.recentCosts(t, 3).maxMs, t.TargetMs) == fits:
		return cause{
			"earlier commits were late, and no commit is overdue now",
			"The status clears as those samples age out. If it does not, see pgtrickle.pgt_refresh_history and pgtrickle.worker_pool_status().",
		}
	case judge(costMs, t.TargetMs) != fits:
		comparison := map[targetFit]string{infeasible: "exceeds", tight: "is over half of the"}[judge(costMs, t.TargetMs)]
		return cause{
			fmt.Sprintf("refresh cost %s %s %s target; consider a coarser target or reducing join breadth", formatMs(costMs), comparison, t.Target),
			fmt.Sprintf("Use target_freshness >= '%s', or see pgtrickle.explain() for the dominant cost and for indexes that would help.", leastTarget(costMs)),
		}
	}
	return cause{
		"its refresh is running, or is waiting for a worker or for a stream table that it reads",
		"See pgtrickle.worker_pool_status() and pg_stat_activity.",
	}
}

// obstacle finds what holds a table up from outside: a lock, or a stream table that its
// refresh waits for. It quotes no error of another table, which the caller may have no right to read.
func (r *reporter) obstacle(t *Table) (cause, bool) {
	if lock := t.blocker(); lock != nil {
		return cause{"its refresh is blocked by " + lock.describe(), lock.hint()}, true
	}
	for _, link := range t.Upstream {
		u := r.byRelid[link.Relid]
		if u == nil || !link.Awaited {
			continue
		}
		if lock := u.blocker(); lock != nil {
			return cause{fmt.Sprintf("it reads stream table %s, whose refresh is blocked by %s", u.Name, lock.describe()), lock.hint()}, true
		}
		if u.failing() && u.behind() {
			return cause{fmt.Sprintf("it reads stream table %s, which is failing to refresh", u.Name), seeFailureOf(u)}, true
		}
	}
	return cause{}, false
}
