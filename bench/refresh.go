package main

import (
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/pg-trickle/pg_trickle/regress/harness"
)

// race has a copy of the shop for each way to keep a table named result up to date.
type race struct {
	b                         *bench
	orders                    int
	plain, trickle, hand, ivm *harness.Conn // ivm is nil where the server lacks it
}

// change is a run of transactions that share one refresh.
type change struct {
	label                      string
	transactions, rows, rounds int
}

// costs are milliseconds. What a contestant adds to the write is its time less the plain write's.
type costs struct{ refresh, hand, added, ivmAdded samples }

func (b *bench) refresh() {
	s, orders := b.server(), b.sized(1_000_000)
	r := race{b: b, orders: orders, plain: s.database(shop(orders)), trickle: s.database(shop(orders)), hand: s.database(shop(orders) + handCapture)}
	if s.ivm {
		r.ivm = s.database(shop(orders))
	}
	changes := []change{
		{"1 row", 1, 1, 101}, {"1,000 × 1 row", 1000, 1, 5},
		{"0.1%", 1, max(1, orders/1000), 9}, {"1%", 1, max(1, orders/100), 5}, {"10%", 1, max(1, orders/10), 3},
	}

	recompute := newTable(fmt.Sprintf("Recomputing over %s orders, against refreshing after one changed", figure(float64(orders))),
		"Query", "`REFRESH` ms", "`CONCURRENTLY` ms", "`REFRESH` ÷ ours")
	versus := newTable("Refreshing after scattered updates", "Query, change",
		"Refresh ms", "By hand ms", "Ours ÷ by hand", "Capture + refresh ms", "pg_ivm adds ms", "Ours ÷ pg_ivm")
	var againstIVM samples
	for _, shape := range shapes {
		if !b.only.MatchString(shape.name) {
			continue
		}
		r.create(shape)
		full := interleave(3, 2, r.recomputeMs)
		for i, change := range changes {
			c := r.run(change)
			ratio := c.added.median() / c.ivmAdded.median()
			versus.add(shape.name+", "+change.label, c.refresh.median(), c.hand.median(), c.refresh.over(c.hand).median(),
				c.added.median(), c.ivmAdded.median(), ratio)
			if i == 0 {
				recompute.add(shape.name, full[0].median(), full[1].median(), full[0].median()/c.refresh.median())
			}
			if change.transactions == 1 {
				againstIVM.add(ratio)
			}
		}
		r.checkAndDrop(shape)
	}
	recompute.print()
	versus.print()
	if mean := againstIVM.geometricMean(); !math.IsNaN(mean) {
		printf("Geometric mean of ours ÷ pg_ivm, one transaction to a refresh: %s\n\n", figure(mean))
	}
	b.plot("refresh", versus, "milliseconds", 0, 1, 4)
}

func (r race) create(s shape) {
	r.plain.Exec(fmt.Sprintf("CREATE MATERIALIZED VIEW result AS %[1]s; CREATE MATERIALIZED VIEW keyed AS %[1]s;"+
		"CREATE UNIQUE INDEX ON keyed (%[2]s); ANALYZE keyed", s.query, s.key))
	createStreamTable(r.trickle, "result", s.query, "manual", "DIFFERENTIAL")
	r.hand.Exec(fmt.Sprintf("CREATE TABLE result WITH (fillfactor = 90) AS %s;"+
		"CREATE UNIQUE INDEX ON result (%s); PREPARE merge AS %s", s.query, s.key, s.merge))
	if r.ivm != nil {
		createIVM(r.ivm, "result", s.query)
	}
	for _, db := range r.databases() {
		db.Exec("VACUUM ANALYZE")
	}
}

func (r race) databases() []*harness.Conn {
	if r.ivm == nil {
		return []*harness.Conn{r.plain, r.trickle, r.hand}
	}
	return []*harness.Conn{r.plain, r.trickle, r.hand, r.ivm}
}

func (r race) recomputeMs(contestant int) float64 {
	return execMs(r.plain, []string{"REFRESH MATERIALIZED VIEW result", "REFRESH MATERIALIZED VIEW CONCURRENTLY keyed"}[contestant])
}

// run makes the same writes in each database. Its first round only warms up.
func (r race) run(change change) costs {
	var c costs
	for round := range change.rounds + 1 {
		if round == 1 {
			c = costs{}
		}
		added := r.write(change)
		refresh := r.b.refreshMs(r.trickle, "result")
		c.refresh.add(refresh)
		c.added.add(added[r.trickle] + refresh)
		if r.ivm != nil {
			c.ivmAdded.add(added[r.ivm])
		}
		if round == 0 || change.transactions*change.rows > 1 {
			r.hand.Exec("VACUUM ANALYZE buffer") // not charged: the limit has perfect statistics
		}
		c.hand.add(execMs(r.hand, "EXECUTE merge; DELETE FROM buffer"))
	}
	return c
}

// write gives each transaction to every database in a random order, and returns what each adds to the
// plain one's time. That is the median excess times the count, lest one stall outweigh a thousand writes.
func (r race) write(change change) map[*harness.Conn]float64 {
	dbs := r.databases()
	excess := make([]samples, len(dbs))
	for range change.transactions {
		update := scatteredUpdate(r.orders, change.rows)
		ms := map[*harness.Conn]float64{}
		for _, i := range rand.Perm(len(dbs)) {
			ms[dbs[i]] = execMs(dbs[i], update)
		}
		for i, db := range dbs {
			excess[i].add(ms[db] - ms[r.plain])
		}
	}
	added := map[*harness.Conn]float64{}
	for i, db := range dbs {
		added[db] = excess[i].median() * float64(change.transactions)
	}
	return added
}

func (r race) checkAndDrop(s shape) {
	for _, db := range r.databases()[1:] {
		db.RequireEqual("result", s.query)
	}
	r.plain.Exec("DROP MATERIALIZED VIEW result, keyed")
	r.trickle.Exec("DROP TABLE result")
	r.hand.Exec("DROP TABLE result; DEALLOCATE merge")
	if r.ivm != nil {
		r.ivm.Exec("DROP TABLE result_immv CASCADE")
	}
}
