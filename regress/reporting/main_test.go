// Package reporting tests what users see of the controller and the cost model,
// and that their decisions reach the refresh.
package reporting

import (
	"testing"

	"github.com/pg-trickle/pg_trickle/regress/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const (
	totals = `SELECT region, sum(amount) AS total FROM orders GROUP BY region`
	joined = `SELECT o.region, sum(l.quantity) AS quantity FROM orders o JOIN line_items l ON l.order_id = o.id GROUP BY o.region`
)

// shop fills a database with 1,000 orders and their line items.
func shop(db *harness.Conn) *harness.Conn {
	db.Exec(`
		CREATE TABLE orders (id int PRIMARY KEY, region int NOT NULL, amount int NOT NULL);
		CREATE TABLE line_items (order_id int NOT NULL, quantity int NOT NULL);
		INSERT INTO orders SELECT i, i % 10, i FROM generate_series(1, 1000) i;
		INSERT INTO line_items SELECT 1 + i % 1000, 1 FROM generate_series(1, 3000) i;
		ANALYZE`)
	return db
}

func newShop(t *testing.T) *harness.Conn { return shop(harness.NewDatabase(t)) }

func create(db *harness.Conn, name, query, target string) {
	db.Exec(`SELECT pgtrickle.create_stream_table($1, $2, $3::text)`, name, query, target)
}

func change(db *harness.Conn, orders int) {
	db.Exec(`UPDATE orders SET amount = amount + 1 WHERE id <= $1`, orders)
}

func refresh(db *harness.Conn, name string) string {
	return db.Text(`SELECT pgtrickle.refresh_stream_table($1)`, name)
}

// latest returns columns of a table's newest history row.
func latest(db *harness.Conn, name, columns string) string {
	return db.Text(`SELECT `+columns+` FROM pgtrickle.pgt_refresh_history WHERE pgt_name = $1 ORDER BY started_at DESC LIMIT 1`, name)
}

func status(db *harness.Conn, name string) string {
	return db.Text(`SELECT status FROM pgtrickle.freshness() WHERE stream_table = $1`, name)
}

func waitForStatus(db *harness.Conn, name, want string) {
	db.WaitFor(`SELECT status = $2 FROM pgtrickle.freshness() WHERE stream_table = $1`, name, want)
}

func finding(db *harness.Conn, check string) string {
	return db.Text(`SELECT severity, stream_table, detail FROM pgtrickle.health_check() WHERE check_name = $1`, check)
}

// set changes a setting of the whole cluster, so it is for tests that start their own.
func set(db *harness.Conn, name, value string) {
	db.Exec(`ALTER SYSTEM SET pg_trickle.` + name + ` = '` + value + `'`)
	db.Exec(`SELECT pg_reload_conf()`)
	db.WaitFor(`SELECT setting = $2 FROM pg_settings WHERE name = 'pg_trickle.' || $1`, name, value)
}

// addSlow defines slow(x), which takes x milliseconds and returns zero.
func addSlow(db *harness.Conn) {
	db.Exec(`CREATE FUNCTION slow(ms int) RETURNS int IMMUTABLE LANGUAGE plpgsql
		AS 'BEGIN IF ms > 0 THEN PERFORM pg_sleep(ms / 1000.0); END IF; RETURN 0; END'`)
}
