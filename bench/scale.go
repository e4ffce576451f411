package main

import (
	"fmt"

	"github.com/pg-trickle/pg_trickle/regress/harness"
)

// scale varies the source's size and the change's, one at a time.
func (b *bench) scale() {
	s := b.server()
	orders := []int{b.sized(100_000), b.sized(1_000_000)}
	dbs := []*harness.Conn{s.database(shop(orders[0])), s.database(shop(orders[1]))}
	small := max(1, orders[0]/1000)

	t := newTable(fmt.Sprintf("Growth in refresh time for ten times the orders (to %s), and ten times the change", figure(float64(orders[1]))),
		"Query", "Orders, 1 changed", fmt.Sprintf("Orders, %d changed", small),
		"Change, 0.01% to 0.1%", "Change, 0.1% to 1%", "Change, 1% to 10%")
	for _, shape := range shapes {
		if !b.only.MatchString(shape.name) {
			continue
		}
		for _, db := range dbs {
			createStreamTable(db, "result", shape.query, "manual", "DIFFERENTIAL")
			db.Exec("VACUUM ANALYZE")
		}
		refreshMs := func(size, changed int) float64 {
			dbs[size].Exec(scatteredUpdate(orders[size], changed))
			return b.refreshMs(dbs[size], "result")
		}
		one := interleave(101, 2, func(size int) float64 { return refreshMs(size, 1) })
		some := interleave(21, 2, func(size int) float64 { return refreshMs(size, small) })
		by := interleave(5, 4, func(i int) float64 { return refreshMs(1, small*[]int{1, 10, 100, 1000}[i]) })
		t.add(shape.name, one[1].over(one[0]).median(), some[1].over(some[0]).median(),
			by[1].over(by[0]).median(), by[2].over(by[1]).median(), by[3].over(by[2]).median())
		for _, db := range dbs {
			db.RequireEqual("result", shape.query)
			db.Exec("DROP TABLE result")
		}
	}
	t.print()
	b.plot("scale", t, "times as long", 0, 1, 3, 4)
}
