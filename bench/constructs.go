package main

import (
	"fmt"
	"math/rand/v2"

	"github.com/stretchr/testify/require"
)

// Each query's result depends on the amount or the customer of every order.
var constructs = []struct{ name, query string }{
	{"LEFT JOIN", "SELECT c.name, o.id, o.amount FROM customers c LEFT JOIN orders o ON o.customer_id = c.id AND o.amount > 100"},
	{"RIGHT JOIN", "SELECT c.name, o.id, o.amount FROM customers c RIGHT JOIN orders o ON o.customer_id = c.id AND c.region < 40"},
	{"FULL JOIN", "SELECT c.name, o.id, o.amount FROM customers c FULL JOIN orders o ON o.customer_id = c.id AND o.amount > c.region"},
	{"LATERAL", `SELECT c.id, o.amount FROM customers c,
		LATERAL (SELECT amount FROM orders WHERE customer_id = c.id ORDER BY amount DESC LIMIT 3) o`},
	{"unnest", "SELECT id, amount, word FROM orders, unnest(string_to_array(note, ' ')) word"},
	{"jsonb_array_elements", "SELECT id, e::text FROM orders, jsonb_array_elements(jsonb_build_array(product, amount)) e"},
	{"EXISTS", "SELECT id, name FROM customers c WHERE EXISTS (SELECT FROM orders WHERE customer_id = c.id AND amount > 900)"},
	{"NOT EXISTS", "SELECT id, name FROM customers c WHERE NOT EXISTS (SELECT FROM orders WHERE customer_id = c.id AND amount > 900)"},
	{"IN", "SELECT id, name FROM customers WHERE id IN (SELECT customer_id FROM orders WHERE amount > 900)"},
	{"NOT IN", "SELECT id, name FROM customers WHERE id NOT IN (SELECT customer_id FROM orders WHERE amount > 900)"},
	{"ANY", "SELECT id FROM customers c WHERE region * 20 < ANY (SELECT amount FROM orders WHERE customer_id = c.id)"},
	{"ALL", "SELECT id FROM customers c WHERE region < ALL (SELECT amount FROM orders WHERE customer_id = c.id)"},
	{"scalar subquery", "SELECT id, amount FROM orders WHERE amount >= (SELECT max(amount) FROM orders) - 10"},
	{"correlated subquery", "SELECT id, (SELECT sum(amount) FROM orders WHERE customer_id = c.id) AS spent FROM customers c"},
	{"CTE", `WITH spent AS (SELECT customer_id, sum(amount) AS total FROM orders GROUP BY 1)
		SELECT region, sum(total) FROM spent JOIN customers ON id = customer_id GROUP BY 1`},
	{"min and max", "SELECT product, min(amount), max(amount) FROM orders GROUP BY 1"},
	{"DISTINCT aggregate", "SELECT product, count(DISTINCT customer_id) FROM orders GROUP BY 1"},
	{"FILTER", "SELECT product, sum(amount) FILTER (WHERE amount > 500), avg(amount) FROM orders GROUP BY 1"},
	{"ordered aggregate", "SELECT customer_id, array_agg(amount ORDER BY id) FROM orders GROUP BY 1"},
	{"percentile", "SELECT product, percentile_disc(0.5) WITHIN GROUP (ORDER BY amount) FROM orders GROUP BY 1"},
	{"user-defined aggregate", "SELECT customer_id, total(amount) FROM orders GROUP BY 1"},
	{"ROLLUP", "SELECT product, customer_id % 10 AS digit, sum(amount) FROM orders GROUP BY ROLLUP (1, 2)"},
	{"CUBE", "SELECT product, customer_id % 10 AS digit, count(*), avg(amount) FROM orders GROUP BY CUBE (1, 2)"},
	{"window function", "SELECT id, rank() OVER (PARTITION BY customer_id ORDER BY amount) FROM orders"},
	{"DISTINCT", "SELECT DISTINCT customer_id, amount > 500 AS large FROM orders"},
	{"DISTINCT ON", "SELECT DISTINCT ON (customer_id) customer_id, id, amount FROM orders ORDER BY customer_id, amount DESC, id"},
	{"LIMIT and OFFSET", "SELECT id, amount FROM orders ORDER BY amount DESC, id LIMIT 100 OFFSET 10"},
	{"UNION", "SELECT customer_id FROM orders WHERE amount > 500 UNION SELECT id FROM customers WHERE region = 1"},
	{"INTERSECT", "SELECT customer_id FROM orders WHERE amount > 500 INTERSECT SELECT id FROM customers WHERE region < 25"},
	{"EXCEPT ALL", "SELECT customer_id FROM orders WHERE amount > 500 EXCEPT ALL SELECT id FROM customers"},
	{"time window", "SELECT product, sum(amount) FROM orders WHERE placed_at > now() - interval '1 hour' GROUP BY 1"},
}

// Orders expire from the time window all through the run.
const constructsSetup = `
	ALTER TABLE orders ADD placed_at timestamptz DEFAULT now() - random() * interval '1 hour';
	CREATE AGGREGATE total(numeric) (sfunc = numeric_add, stype = numeric);`

func (b *bench) constructs() {
	orders := b.sized(500_000)
	db := b.server().database(shop(orders) + constructsSetup)
	ownIndexes := "SELECT indexrelid::regclass::text FROM pg_index WHERE indrelid IN ('orders'::regclass, 'customers'::regclass)"
	db.Exec("CREATE TABLE own_indexes AS " + ownIndexes)

	t := newTable(fmt.Sprintf("One changed row among %s orders", figure(float64(orders))),
		"Construct", "`REFRESH` ms", "Refresh ms", "Times faster", "Indexes advised")
	for _, c := range constructs {
		if !b.only.MatchString(c.name) {
			continue
		}
		// The materialized view is measured first: an advised index is part of our solution.
		db.Exec("CREATE MATERIALIZED VIEW recomputed AS " + c.query)
		full := interleave(3, 1, func(int) float64 { return execMs(db, "REFRESH MATERIALIZED VIEW recomputed") })[0]

		advised := createAdvisedIndexes(db, c.query)
		createStreamTable(db, "result", c.query, "manual", "DIFFERENTIAL")
		ours := interleave(31, 1, func(int) float64 {
			db.Exec("UPDATE orders SET amount = $1, customer_id = $2 WHERE id = $3",
				rand.IntN(1000), 1+rand.IntN(max(1, orders/10)), 1+rand.IntN(orders))
			ms, mode := b.anyRefreshMs(db, "result")
			require.NotEqual(b, "FULL", mode, c.name)
			return ms
		})[0]
		t.add(c.name, full.median(), ours.median(), full.median()/ours.median(), float64(len(advised)))

		db.Exec("BEGIN; SELECT pgtrickle.refresh_stream_table('result')") // one now() for both sides
		db.RequireEqual("result", c.query)
		db.Exec("DROP TABLE result; DROP MATERIALIZED VIEW recomputed; COMMIT")
		for _, index := range db.Rows(ownIndexes + " EXCEPT TABLE own_indexes") {
			db.Exec("DROP INDEX " + index)
		}
	}
	t.print()
	b.plot("constructs", t, "milliseconds", 1, 0)
}
