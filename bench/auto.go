package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"

	"github.com/pg-trickle/pg_trickle/regress/harness"
)

var changeRatios = []float64{0.0001, 0.001, 0.01, 0.03, 0.1, 0.2, 0.35, 0.5, 0.75, 1}

// A chooser is a stream table that takes its mode in one way.
type chooser struct {
	name, pin, mode string
	// margin and ratioCap are the settings under which it refreshes.
	margin, ratioCap string
}

var choosers = []chooser{
	{"differential", "AUTO", "DIFFERENTIAL", "1", "1"},
	{"recomputed", "AUTO", "FULL", "1", "1"},
	{"uncapped", "AUTO", "AUTO", "1", "1"},
	{"by_default", "AUTO", "AUTO", "1.2", "0.5"},
	// A table that is pinned to FULL keeps no side tables, so it could not switch.
	{"pinned", "FULL", "FULL", "1", "1"},
}

// auto compares AUTO with the better of the two modes at each refresh. All the
// tables see the same changes, in random order of size, and start with nothing learned.
func (b *bench) auto() {
	const sweeps = 3
	orders := b.sized(200_000)
	db := b.server().database(shop(orders))
	window := shape{name: "window", query: "SELECT id, amount, rank() OVER (PARTITION BY customer_id ORDER BY amount) FROM orders"}
	t := newTable(fmt.Sprintf("Total refresh time as a multiple of hindsight's, over changes to 0.01%% to 100%% of %s orders", figure(float64(orders))), "Query",
		"Hindsight ms", "Always DIFFERENTIAL", "Always FULL", "AUTO, uncapped", "AUTO, defaults", "Pinned FULL")
	random := rand.New(rand.NewPCG(1, 2))
	for _, s := range append(slices.Clone(shapes), window) {
		if !b.only.MatchString(s.name) {
			continue
		}
		for _, c := range choosers {
			createStreamTable(db, c.name, s.query, "manual", c.pin)
		}
		var hindsight float64
		totals := make([]float64, len(choosers))
		for range sweeps {
			for _, i := range random.Perm(len(changeRatios)) {
				db.Exec("UPDATE orders SET amount = amount + 1 WHERE hashint4(id + $1) & 1048575 < $2::float8 * 1048576",
					random.IntN(orders), changeRatios[i])
				db.Exec("VACUUM")
				fmt.Fprintf(os.Stderr, "%s, %v:", s.name, changeRatios[i])
				ms := b.refreshChoosers(db, random)
				hindsight += min(ms[0], ms[1])
				for i := range totals {
					totals[i] += ms[i]
				}
			}
		}
		t.add(s.name, hindsight, totals[0]/hindsight, totals[1]/hindsight, totals[2]/hindsight, totals[3]/hindsight, totals[4]/hindsight)
		for _, c := range choosers {
			db.RequireEqual(c.name, s.query)
			db.Exec("DROP TABLE " + c.name)
		}
	}
	t.print()
}

// refreshChoosers goes in random order, since the last one also clears the change buffer.
func (b *bench) refreshChoosers(db *harness.Conn, random *rand.Rand) []float64 {
	ms, modes := make([]float64, len(choosers)), make([]string, len(choosers))
	for _, i := range random.Perm(len(choosers)) {
		c := choosers[i]
		db.Exec("ALTER SYSTEM SET pg_trickle.cost_model_safety_margin = " + c.margin)
		db.Exec("ALTER SYSTEM SET pg_trickle.differential_max_change_ratio = " + c.ratioCap)
		db.Exec("ALTER SYSTEM SET pg_trickle.adaptive_full_threshold = " + c.ratioCap)
		db.Exec("SELECT pg_reload_conf()")
		db.WaitFor("SELECT current_setting('pg_trickle.adaptive_full_threshold') = $1", c.ratioCap)
		ms[i] = timed(func() { modes[i] = db.Text("SELECT pgtrickle.refresh_stream_table($1, $2)", c.name, c.mode) })
	}
	for i := range ms {
		fmt.Fprintf(os.Stderr, " %.4s %s", modes[i], figure(ms[i]))
	}
	fmt.Fprintln(os.Stderr)
	return ms
}
