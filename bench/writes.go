package main

import (
	"fmt"
	"strconv"

	"github.com/pg-trickle/pg_trickle/regress/harness"
)

const branchTotals = "SELECT bid, count(*) AS accounts, sum(abalance) AS balance FROM pgbench_accounts GROUP BY bid"

// writer is a pgbench database and what its writers have to feed.
type writer struct {
	label  string
	db     *harness.Conn
	tables int // stream tables, named totals_0 and up
}

// writers returns the contestants, with PostgreSQL alone first.
func (b *bench) writers(scale int) []writer {
	alone, s := b.server("shared_preload_libraries = ''"), b.server()
	writers := []writer{
		{"PostgreSQL alone", alone.pgbenchDatabase("alone", scale), 0},
		{"loaded, no stream table", s.pgbenchDatabase("loaded", scale), 0},
		{"one stream table", s.pgbenchDatabase("one", scale), 1},
		{"ten stream tables", s.pgbenchDatabase("ten", scale), 10},
	}
	for _, w := range writers[1:] {
		w.db.Exec("CREATE EXTENSION pg_trickle")
		for i := range w.tables {
			createStreamTable(w.db, fmt.Sprint("totals_", i), branchTotals, "manual", "DIFFERENTIAL")
		}
	}
	if s.ivm {
		writers = append(writers, writer{"pg_ivm", s.pgbenchDatabase("ivm", scale), 0})
		createIVM(writers[4].db, "totals", branchTotals)
	}
	return writers
}

// drain refreshes, off the clock, so that the change buffer keeps a steady size.
func (w writer) drain() {
	for i := range w.tables {
		w.db.Exec("SELECT pgtrickle.refresh_stream_table($1)", fmt.Sprint("totals_", i))
	}
}

func (w writer) check() {
	w.drain()
	for i := range w.tables {
		w.db.RequireEqual(fmt.Sprint("totals_", i), branchTotals)
	}
}

func (b *bench) writes() {
	writers := b.writers(b.sized(10))
	tps := interleave(b.sized(41), len(writers), func(i int) float64 {
		defer writers[i].drain()
		return b.tps(writers[i].db, "--transactions=1000")
	})

	rows := b.sized(200_000)
	bulk := interleave(5, len(writers), func(i int) float64 {
		w := writers[i]
		ms := execMs(w.db, "INSERT INTO pgbench_accounts SELECT -i, 1, i % 100, '' FROM generate_series(1, "+strconv.Itoa(rows)+") i")
		w.db.Exec("DELETE FROM pgbench_accounts WHERE aid < 0")
		w.drain()
		w.db.Exec("VACUUM pgbench_accounts")
		return ms
	})

	t := newTable("What capture costs a writer", "Setup", "TPS", "TPS kept", "Lower quartile", "Upper quartile",
		fmt.Sprintf("Insert of %s rows, ms", figure(float64(rows))), "Insert time ÷ alone")
	for i, w := range writers {
		w.check()
		kept := tps[i].over(tps[0])
		t.add(w.label, tps[i].median(), kept.median(), kept.quantile(0.25), kept.quantile(0.75), bulk[i].median(), bulk[i].over(bulk[0]).median())
	}
	t.print()
	b.plot("writes", t, "ratio to PostgreSQL alone", 1, 5)

	db := writers[2].db
	updated := db.Text("WITH u AS (UPDATE pgbench_accounts SET filler = 'x' WHERE aid <= 1000 RETURNING 1) SELECT count(*) FROM u")
	printf("Changes captured from %s updates of a column that no stream table reads: %s\n\n",
		updated, db.Text("SELECT pending_rows FROM pgtrickle.pg_stat_pgtrickle"))
}
