// Package worker_test tests the launcher and the Go worker in real clusters.
package worker_test

import (
	"flag"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pg-trickle/pg_trickle/regress/harness"
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "6") // these tests mostly wait
	harness.Main(m)
}

const totals = "SELECT region, sum(amount) AS total, count(*) AS n FROM orders GROUP BY region"

// addOrders makes the source that most tests read.
func addOrders(db *harness.Conn) *harness.Conn {
	db.Exec(`CREATE TABLE orders (id serial PRIMARY KEY, region int NOT NULL, amount int NOT NULL);
		INSERT INTO orders (region, amount) SELECT g % 5, g FROM generate_series(1, 1000) g`)
	return db
}

// addTotals also makes a stream table with a tight target.
func addTotals(db *harness.Conn) *harness.Conn {
	create(addOrders(db), "totals", totals, "100 ms")
	return db
}

func create(db *harness.Conn, name, query, target string) {
	db.Exec("SELECT pgtrickle.create_stream_table($1, $2, $3::text)", name, query, target)
}

func write(db *harness.Conn) { db.Exec("INSERT INTO orders (region, amount) VALUES (1, 7)") }

// requireRefreshing shows that the worker is keeping totals fresh.
func requireRefreshing(db *harness.Conn) {
	write(db)
	db.WaitEqual("totals", totals)
}

// ownCluster starts a cluster for one test, with the extension in its first database.
func ownCluster(t *testing.T, settings ...string) *harness.Conn {
	t.Helper()
	t.Parallel()
	db := harness.Start(t, settings...).Connect(t, "postgres", "postgres")
	db.Exec("CREATE EXTENSION pg_trickle")
	return db
}

func sharedCluster(t *testing.T) *harness.Conn {
	t.Helper()
	t.Parallel()
	return harness.NewDatabase(t)
}

// set changes a setting, and waits until the server has taken it.
func set(db *harness.Conn, name, value string) {
	db.Exec(db.Text("SELECT format('ALTER SYSTEM SET %s = %L', $1::text, $2::text)", name, value))
	db.Exec("SELECT pg_reload_conf()")
	db.WaitFor("SELECT current_setting($1) = $2", name, value)
}

func workerPID(db *harness.Conn) int {
	db.WaitFor("SELECT alive FROM pgtrickle_internal.worker_state()")
	return harness.Value[int](db, "SELECT pid FROM pgtrickle_internal.worker_state()")
}

func signal(t *testing.T, pid int, sig syscall.Signal) {
	t.Helper()
	require.NoError(t, syscall.Kill(pid, sig))
}

func requireGone(t *testing.T, pid int) {
	t.Helper()
	require.ErrorIs(t, syscall.Kill(pid, 0), syscall.ESRCH)
}

// waitForSchedule returns once the worker has a table and has nothing left to do for it.
func waitForSchedule(db *harness.Conn, table string) {
	db.WaitFor("SELECT pgtrickle_internal.published($1::regclass) ->> 'timing' = 'IDLE'", table)
}

// addGate makes gate(x), which returns x, but waits first for as long as the gate is shut.
// A query that calls it has a refresh that takes as long as the test likes.
func addGate(db *harness.Conn) {
	db.Exec(`CREATE FUNCTION gate(x int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$
		BEGIN
			WHILE NOT pg_try_advisory_lock_shared(1) LOOP PERFORM pg_sleep(0.01); END LOOP;
			PERFORM pg_advisory_unlock_shared(1);
			RETURN x;
		END $$`)
}

func shutGate(db *harness.Conn) { db.Exec("SELECT pg_advisory_lock(1)") }
func openGate(db *harness.Conn) { db.Exec("SELECT pg_advisory_unlock(1)") }

const atGate = `FROM pg_stat_activity
	WHERE application_name = 'pg_trickle worker' AND datname = current_database() AND wait_event = 'PgSleep'`

const gated = "SELECT id, gate(amount) AS amount FROM orders"

// startStuckRefresh leaves the worker in a refresh of the table "stuck" until the gate opens.
func startStuckRefresh(db *harness.Conn) {
	addGate(db)
	create(db, "stuck", gated, "100 ms")
	shutGate(db)
	write(db)
	db.WaitFor("SELECT count(*) = 1 " + atGate)
}
