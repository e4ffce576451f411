package main

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pg-trickle/pg_trickle/regress/harness"
)

// freshness times commit-to-visible from outside, under pgbench, and compares
// that with what the extension reports.
func (b *bench) freshness() {
	db := b.server().pgbenchDatabase("shop", b.sized(10))
	db.Exec("INSERT INTO pgbench_branches VALUES (0, 0)") // the probe's own branch
	createStreamTable(db, "totals", joinedTotals, "1 second", "AUTO")

	seconds := max(5, b.sized(45))
	var tps float64
	var load sync.WaitGroup
	load.Go(func() { tps = b.tps(db, "--client=2", fmt.Sprint("--time=", seconds+2)) })
	waits := b.probe(db, time.Duration(seconds)*time.Second)
	var p50, p95, p99 float64
	var status string
	require.NoError(b, db.PG.QueryRow(background, `SELECT p50_freshness_ms, p95_freshness_ms, p99_freshness_ms, sla_status
		FROM pgtrickle.pg_stat_pgtrickle`).Scan(&p50, &p95, &p99, &status))
	load.Wait()
	db.WaitEqual("totals", joinedTotals)

	t := newTable(fmt.Sprintf("Commit to visible with a 1 second target, at %s TPS (%s)", figure(tps), status),
		"Percentile", "Client ms", "Reported ms", "Reported ÷ client")
	t.add("p50", waits.quantile(0.5), p50, p50/waits.quantile(0.5))
	t.add("p95", waits.quantile(0.95), p95, p95/waits.quantile(0.95))
	t.add("p99", waits.quantile(0.99), p99, p99/waits.quantile(0.99))
	t.print()
	b.plot("freshness", t, "milliseconds", 1, 0)
}

// probe opens accounts in branch 0 at random moments, and polls for each to be counted.
func (b *bench) probe(db *harness.Conn, duration time.Duration) samples {
	var commits []time.Time
	var waits samples
	for end := time.Now().Add(duration); time.Now().Before(end) || len(waits) < len(commits); time.Sleep(5 * time.Millisecond) {
		require.Less(b, time.Since(end), time.Minute, "a commit never became visible")
		if time.Now().Before(end) && rand.IntN(4) == 0 {
			db.Exec("INSERT INTO pgbench_accounts VALUES ($1, 0, 0)", -len(commits))
			commits = append(commits, time.Now())
		}
		for visible := harness.Value[int](db, "SELECT coalesce(max(accounts), 0) FROM totals WHERE bid = 0"); len(waits) < visible; {
			waits.add(milliseconds(time.Since(commits[len(waits)])))
		}
	}
	return waits
}
