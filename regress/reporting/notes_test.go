package reporting

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/pg-trickle/pg_trickle/regress/harness"
)

func previewed(db *harness.Conn, column, query string) string {
	return strings.Join(db.Rows(`SELECT unnest(`+column+`) FROM pgtrickle.preview_stream_table($1)`, query), "\n")
}

func TestNotesSayWhatAChangeRecomputes(t *testing.T) {
	db := newShop(t)
	db.Exec(`CREATE TABLE readings (device int, at int, tags text[]) PARTITION BY HASH (device);
		CREATE TABLE readings_0 PARTITION OF readings FOR VALUES WITH (MODULUS 2, REMAINDER 0);
		CREATE TABLE readings_1 PARTITION OF readings FOR VALUES WITH (MODULUS 2, REMAINDER 1);
		INSERT INTO readings SELECT i % 20, i FROM generate_series(1, 100000) i; ANALYZE readings`)
	const numbered = `SELECT row_number() OVER () AS id, region, sum(amount) FROM orders GROUP BY region`
	for query, want := range map[string]string{
		joined:   `^$`,
		numbered: `^row_number\(\) without PARTITION BY .* leave it out`,
		`SELECT string_agg(id::text, ',' ORDER BY id) FROM orders`:                                                                                `^Any change recomputes the orders aggregate`,
		`SELECT region, string_agg(id::text, ',' ORDER BY id) FROM orders GROUP BY 1`:                                                             `^$`,
		`SELECT device, string_agg(at::text, ',' ORDER BY at) FROM readings GROUP BY 1`:                                                           `all the rows of its device, which are about 5000\.`,
		`SELECT -device, string_agg(at::text, ',' ORDER BY at) FROM readings GROUP BY 1`:                                                          `all the rows of its device, which are about 5000\.`,
		`SELECT at / 2, string_agg(at::text, ',' ORDER BY at) FROM readings GROUP BY 1`:                                                           `^$`,
		`SELECT row_number() OVER (PARTITION BY true) AS id, amount FROM orders`:                                                                  `^row_number\(\) without PARTITION BY`,
		`SELECT k, string_agg(id::text, ',' ORDER BY id) FROM (SELECT 'a' k, id FROM orders UNION ALL SELECT 'b', at FROM readings) u GROUP BY k`: `^$`,
		`SELECT id FROM orders, (SELECT unnest(tags) FROM readings) t(tag) WHERE tag = id::text`:                                                  `side table of up to about 100000 rows`,
		`SELECT (SELECT sum(quantity * o.amount + order_id) FROM line_items) FROM orders o`:                                                       `again for every outer row`,
	} {
		assert.Regexp(t, want, previewed(db, "notes", query), query)
	}

	db.Notices = nil
	create(db, "numbered", numbered, "manual")
	if assert.Len(t, db.Notices, 1) {
		assert.Contains(t, db.Notices[0].Message, "in stream table numbered, row_number() without PARTITION BY")
		assert.Contains(t, db.Notices[0].Hint, "no key is needed")
	}
	assert.Regexp(t, `Notes: +row_number\(\)`, db.Text(`SELECT pgtrickle.explain('numbered')`))
}

func TestNotesSayWhatAWindowRewrites(t *testing.T) {
	db := harness.NewDatabase(t)
	db.Exec(`CREATE TABLE readings AS SELECT i % 2 AS device, date '2001-01-01' + i AS day, i AS value FROM generate_series(1, 4000) i; ANALYZE readings`)
	const newest = `SELECT row_number() OVER (PARTITION BY device ORDER BY day DESC) AS place FROM readings`
	for query, want := range map[string]string{
		newest: `puts the newest row first, .* about 2000\. Keep only the first rows`,
		`SELECT * FROM (` + newest + `) r WHERE place <= 3`:                       `^$`,
		`SELECT lag(value) OVER (PARTITION BY device ORDER BY day) FROM readings`: `^$`,
		`SELECT sum(value) OVER (PARTITION BY device ORDER BY day) FROM readings`: `rewrites the later rows of its device`,
		`SELECT sum(value) OVER (PARTITION BY device) FROM readings`:              `^A change recomputes the readings window .* Only nearby rows`,
		`SELECT row_number() OVER (PARTITION BY 1 ORDER BY day) FROM readings`:    `^row_number\(\) without PARTITION BY`,
		`SELECT row_number() OVER (ORDER BY day) AS id, value FROM readings`:      `^row_number\(\) without PARTITION BY`,
	} {
		assert.Regexp(t, want, previewed(db, "notes", query), query)
	}
}

func TestIndexAdviceHasNoOverlapsAndSkipsTinyTables(t *testing.T) {
	db := newShop(t)
	db.Exec(`CREATE TABLE regions AS SELECT i AS region, 'r' || i AS name FROM generate_series(0, 9) i`)
	assert.Empty(t, previewed(db, "suggested_indexes", `SELECT name FROM orders JOIN regions USING (region)`))

	const overlapping = `
		SELECT 1 FROM line_items, orders WHERE order_id = id AND quantity = amount
		UNION ALL SELECT 1 FROM line_items, orders WHERE quantity = amount AND order_id = id
		UNION ALL SELECT 1 FROM line_items, orders WHERE quantity = id
		UNION ALL (SELECT 1 FROM line_items ORDER BY quantity DESC LIMIT 1)`
	assert.Equal(t, "CREATE INDEX ON public.line_items (quantity, order_id)", previewed(db, "suggested_indexes", overlapping))
	db.Exec(`CREATE INDEX ON line_items (order_id, quantity)`)
	assert.Equal(t, "CREATE INDEX ON public.line_items (quantity DESC)", previewed(db, "suggested_indexes", overlapping))

	db.Notices = nil
	create(db, "st", overlapping, "manual")
	if assert.Len(t, db.Notices, 1) {
		assert.Equal(t, "refreshes of stream table st would be cheaper with an index", db.Notices[0].Message)
		assert.Equal(t, "CREATE INDEX ON public.line_items (quantity DESC)", db.Notices[0].Hint)
	}
}

func TestStateBytesIsTheSizeOfTheSideTables(t *testing.T) {
	db := newShop(t)
	create(db, "plain", `SELECT id FROM orders`, "manual")
	create(db, "st", totals, "manual")
	const sizes = `SELECT table_name, state_bytes FROM pgtrickle.pg_stat_pgtrickle`
	bytes := db.Text(`SELECT sum(pg_total_relation_size(oid)) FROM pg_class WHERE relnamespace = 'pgtrickle_store'::regnamespace AND relkind = 'r'`)
	assert.Equal(t, []string{"plain|0", "st|" + bytes}, db.Rows(sizes))

	rebuilding := db.Another()
	rebuilding.Exec(`BEGIN; LOCK ` + db.Text(`SELECT pgtrickle_internal.side_tables('st'::regclass)::text`))
	assert.Equal(t, []string{"plain|0", "st|NULL"}, db.Rows(sizes))
}
