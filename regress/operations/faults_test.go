package operations_test

import (
	"os/exec"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pg-trickle/pg_trickle/regress/harness"
)

// limit sets a soft resource limit on one of the cluster's processes, and so on its future children.
func limit(t *testing.T, cluster *harness.Cluster, pid int, option string) {
	t.Helper()
	prlimit, err := exec.LookPath("prlimit")
	require.NoError(t, err)
	output, err := asServer(cluster, prlimit, "--pid", strconv.Itoa(pid), option+":").CombinedOutput()
	require.NoError(t, err, string(output))
}

// requireFailsThenHeals expects a fault to stop the table "faulty", and no other, until the cure.
func requireFailsThenHeals(t *testing.T, db *harness.Conn, query, message string, fault, cure func()) {
	t.Helper()
	create(db, "bystander", totals, "100 ms")
	before := db.Text("TABLE faulty ORDER BY 1")
	fault()
	db.WaitFor(`SELECT bool_or(detail ~ $1) FROM pgtrickle.health_check()
		WHERE check_name = 'refresh_failure' AND severity = 'ERROR' AND stream_table = 'faulty'`, message)
	db.Exec(newOrder)
	db.WaitEqual("bystander", totals)
	require.Equal(t, before, db.Text("TABLE faulty ORDER BY 1"))
	cure()
	db.WaitEqual("faulty", query)
	require.Equal(t, "OK", db.Text("SELECT severity FROM pgtrickle.health_check() WHERE check_name = 'refresh_failure'"))
}

func TestUniqueIndexStopsATableUntilTheDataFits(t *testing.T) {
	db := database(t, ordersTable, ordersRows)
	const query = "SELECT id, note FROM orders"
	create(db, "faulty", query, "100 ms")
	db.Exec("CREATE UNIQUE INDEX ON faulty (note)")
	requireFailsThenHeals(t, db, query, "duplicate key",
		func() { db.Exec("UPDATE orders SET note = 'same' WHERE id < 3") },
		func() { db.Exec("UPDATE orders SET note = 'other' WHERE id = 1") })
}

// A limit on file size makes the table's file fail to grow, as a full disk does.
func TestFullDiskStopsATableUntilThereIsRoom(t *testing.T) {
	t.Parallel()
	cluster := harness.Start(t)
	db := cluster.NewDatabase(t)
	db.Exec(ordersTable + ordersRows)
	const query = "SELECT g, repeat('x', 1900) FROM orders, generate_series(1, amount) g WHERE id = 1"
	create(db, "faulty", query, "100 ms")
	room := func(bytes string) {
		limit(t, cluster, cluster.PID(), "--fsize="+bytes)
		db.Exec("SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE application_name = 'pg_trickle worker'")
	}
	requireFailsThenHeals(t, db, query, "could not (extend|write)",
		func() { room("17000000"); db.Exec("UPDATE orders SET amount = 10000 WHERE id = 1") },
		func() { room("unlimited") })
}

// capture2MB leaves the source as small as it was.
func capture2MB(db *harness.Conn) {
	db.Exec("DO $$ BEGIN FOR i IN 0..9 LOOP UPDATE orders SET note = repeat(i::text, 1000); END LOOP; END $$")
	db.Exec("VACUUM orders")
}

func TestLaggingTablesCannotFillTheDisk(t *testing.T) {
	db := database(t, ordersTable, ordersRows)
	const query = "SELECT id, length(note), 100 / amount AS share FROM orders"
	create(db, "manual", query, "manual")
	create(db, "paused", query, "100 ms")
	create(db, "failing", query, "100 ms")
	create(db, "healthy", totals, "manual")
	db.Exec("SELECT pgtrickle.alter_stream_table('paused', paused => true); UPDATE orders SET amount = 0 WHERE id = 1")
	for range 10 {
		capture2MB(db)
		require.Equal(t, "DIFFERENTIAL", refresh(db, "healthy"))
	}
	db.WaitFor("SELECT NOT EXISTS (SELECT FROM pgtrickle_internal.change)")

	db.Exec("UPDATE orders SET amount = 1 WHERE id = 1; SELECT pgtrickle.alter_stream_table('paused', paused => false)")
	for _, table := range []string{"manual", "paused", "failing"} {
		refresh(db, table)
		db.RequireEqual(table, query)
		require.Contains(t, fullReasons(db, table), "BUFFER_OVERFLOW")
	}
	require.Equal(t, "DIFFERENTIAL", refresh(db, "healthy"))
	db.RequireEqual("healthy", totals)
}

// wait_until_fresh goes by the same lag, and would otherwise return too soon.
func TestChangesDroppedWhileSchedulingIsOffStillCountAsLag(t *testing.T) {
	t.Parallel()
	db := harness.Start(t, "pg_trickle.enabled = off").NewDatabase(t)
	db.Exec(ordersTable + ordersRows)
	const query = "SELECT id, length(note) FROM orders"
	create(db, "lengths", query, "100 ms")
	db.Exec(newOrder)
	committedBy := db.Text("SELECT clock_timestamp()")
	for range 10 {
		capture2MB(db)
	}
	db.WaitFor("SELECT NOT EXISTS (SELECT FROM pgtrickle_internal.change)")
	require.Equal(t, "t", db.Text(`SELECT current_lag_ms * interval '1 ms' >= now() - $1::text::timestamptz FROM pgtrickle.pg_stat_pgtrickle`, committedBy))

	refresh(db, "lengths")
	db.RequireEqual("lengths", query)
	require.Equal(t, []string{"BUFFER_OVERFLOW"}, fullReasons(db, "lengths"))
}

func TestBufferBoundCountsTheRoomThatSmallCommitsTake(t *testing.T) {
	db := database(t, ordersTable)
	create(db, "counted", "SELECT count(*) FROM orders", "manual")
	churn(db, 3000)
	counted := harness.Value[float64](db, "SELECT bytes FROM pgtrickle_internal.pending('counted'::regclass)")
	require.InEpsilon(t, harness.Value[float64](db, "SELECT pg_total_relation_size('pgtrickle_internal.change')"), counted, 0.3)
}

// churn commits so many writes, each of which refreshes the on_commit tables.
func churn(db *harness.Conn, commits int) {
	db.Exec("DO $$ BEGIN FOR i IN 1.." + strconv.Itoa(commits) + " LOOP " + newOrder + "; COMMIT; END LOOP; END $$")
}

func TestSteadyLoadLeavesNoBloat(t *testing.T) {
	t.Parallel()
	db := harness.Start(t, "autovacuum = off").NewDatabase(t)
	db.Exec(ordersTable)
	create(db, "totals", totals, "on_commit")
	size := func() int {
		churn(db, 1200)
		db.Exec("VACUUM (TRUNCATE false)")
		return harness.Value[int](db, `SELECT sum(pg_total_relation_size(oid))::bigint FROM pg_class
			WHERE relkind = 'r' AND (relnamespace::regnamespace::text LIKE 'pgtrickle%' OR relname = 'totals')`)
	}
	size()
	settled := size()
	size()
	require.Less(t, size(), settled*5/4)
	require.LessOrEqual(t, harness.Value[int](db, "SELECT count(*) FROM pgtrickle_internal.history"), 1200)
	require.Empty(t, db.Rows("SELECT xid FROM pgtrickle_internal.change"))
	db.RequireEqual("totals", totals)
}

func TestLongOpenTransactionDoesNotSlowRefreshes(t *testing.T) {
	db := database(t, ordersTable)
	const query = "SELECT id, amount FROM orders"
	create(db, "copy", query, "on_commit")
	db.Another().Exec(oldSnapshot)
	pagesRead := func() int {
		const read = `SELECT sum(pg_stat_get_blocks_fetched(oid))::bigint FROM pg_class WHERE relnamespace = 'pgtrickle_internal'::regnamespace`
		sample := func() int {
			db.Exec("SELECT pg_stat_force_next_flush()")
			return harness.Value[int](db, read)
		}
		before := sample()
		churn(db, 400)
		return sample() - before
	}
	churn(db, 2000)
	early := pagesRead()
	churn(db, 4000)
	require.Less(t, pagesRead(), early*3/2)
	db.RequireEqual("copy", query)
	require.Empty(t, fullReasons(db, "copy"))
}
