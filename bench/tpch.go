package main

import (
	"fmt"
	"slices"

	"github.com/pg-trickle/pg_trickle/bench/tpch"
	"github.com/pg-trickle/pg_trickle/regress/cases"
)

// Like TPC-H's refresh functions, a round deletes one order in 2,000 with its
// line items, and inserts as many. The new ones copy others under unused keys,
// a day later so that no ORDER BY ties.
const tpchRound = `
	CREATE TEMP TABLE picked ON COMMIT DROP AS
	SELECT o_orderkey AS key, lot = 0 AS goes FROM orders, mod(abs(hashint8(o_orderkey)::bigint) + 2 * %d, 2000) lot
	WHERE o_orderkey > 0 AND lot < 2;
	ANALYZE picked;
	DELETE FROM lineitem USING picked WHERE l_orderkey = key AND goes;
	DELETE FROM orders USING picked WHERE o_orderkey = key AND goes;
	INSERT INTO orders SELECT -key, o_custkey, o_orderstatus, o_totalprice, o_orderdate + 1, o_orderpriority, o_clerk,
		o_shippriority, o_comment FROM orders JOIN picked ON o_orderkey = key AND NOT goes;
	INSERT INTO lineitem SELECT -key, l_partkey, l_suppkey, l_linenumber, l_quantity, l_extendedprice, l_discount, l_tax,
		l_returnflag, l_linestatus, l_shipdate, l_commitdate, l_receiptdate, l_shipinstruct, l_shipmode, l_comment
	FROM lineitem JOIN picked ON l_orderkey = key AND NOT goes;`

func (b *bench) tpch(scaleFactor float64) {
	const rounds, recomputeEvery = 9, 3
	db := b.server().NewDatabase(b)
	queries := slices.DeleteFunc(tpch.Load(b, db, scaleFactor*b.size), func(q cases.Query) bool { return !b.only.MatchString(q.Name) })
	for _, q := range queries {
		db.Exec(fmt.Sprintf("CREATE MATERIALIZED VIEW %s_recomputed AS %s WITH NO DATA", q.Name, q.SQL))
		createStreamTable(db, q.Name, q.SQL, "manual", "AUTO")
	}

	ours, full, fulls := make([]samples, len(queries)), make([]samples, len(queries)), make([]float64, len(queries))
	for round := range rounds + 1 { // the first only warms up
		db.Exec(fmt.Sprintf(tpchRound, round+1))
		for i, q := range queries {
			ms, mode := b.anyRefreshMs(db, q.Name)
			if round > 0 {
				ours[i].add(ms)
			}
			if mode == "FULL" {
				fulls[i]++
			}
			if round > 0 && round%recomputeEvery == 0 {
				full[i].add(execMs(db, "REFRESH MATERIALIZED VIEW "+q.Name+"_recomputed"))
			}
		}
	}

	t := newTable(fmt.Sprintf("TPC-H at scale factor %s, 0.1%% of orders changed", figure(scaleFactor*b.size)),
		"Query", "`REFRESH` ms", "Refresh ms", "Times faster", "FULL refreshes")
	for i, q := range queries {
		db.RequireEqual(q.Name, "TABLE "+q.Name+"_recomputed")
		t.add(q.Name, full[i].median(), ours[i].median(), full[i].median()/ours[i].median(), fulls[i])
	}
	t.print()
	printf("Geometric mean: %s times faster.\n\n", figure(t.column(2).geometricMean()))
	b.plot(fmt.Sprint("tpch-", scaleFactor), t, "milliseconds", 1, 0)
}
