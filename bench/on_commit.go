package main

import (
	"github.com/pg-trickle/pg_trickle/regress/harness"
)

const joinedTotals = `SELECT b.bid, count(*) AS accounts, sum(a.abalance) AS balance
	FROM pgbench_accounts a JOIN pgbench_branches b ON b.bid = a.bid GROUP BY b.bid`

// onCommit races the two ways to see a view change in the writer's own commit.
func (b *bench) onCommit() {
	s, scale := b.server(), b.sized(10)
	dbs := []*harness.Conn{s.pgbenchDatabase("plain", scale), s.pgbenchDatabase("trickle", scale)}
	if s.ivm {
		dbs = append(dbs, s.pgbenchDatabase("ivm", scale))
	}

	t := newTable("Transactions per second of four pgbench clients", "View", "No view", "`'on_commit'`", "pg_ivm", "Ours ÷ pg_ivm")
	for _, view := range []struct{ name, query string }{
		{"aggregate", branchTotals},
		{"join", "SELECT a.aid, b.bid, a.abalance, b.bbalance FROM pgbench_accounts a JOIN pgbench_branches b ON b.bid = a.bid"},
		{"join and aggregate", joinedTotals},
	} {
		if !b.only.MatchString(view.name) {
			continue
		}
		createStreamTable(dbs[1], "result", view.query, "on_commit", "AUTO")
		if s.ivm {
			createIVM(dbs[2], "result", view.query)
		}
		tps := interleave(b.sized(7), len(dbs), func(i int) float64 {
			return b.tps(dbs[i], "--builtin=simple-update", "--client=4", "--jobs=2", "--time=1")
		})
		tps = append(tps, nil) // stands for pg_ivm where it is missing
		t.add(view.name, tps[0].median(), tps[1].median(), tps[2].median(), 1/tps[2].over(tps[1]).median())

		for _, db := range dbs[1:] {
			db.RequireEqual("result", view.query)
		}
		dbs[1].Exec("DROP TABLE result")
		if s.ivm {
			dbs[2].Exec("DROP TABLE result_immv CASCADE")
		}
	}
	t.print()
	b.plot("on_commit", t, "transactions per second", 1, 0, 2)
}
