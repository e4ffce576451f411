package worker_test

import (
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pg-trickle/pg_trickle/regress/harness"
)

func TestConcurrencyStaysWithinTheClusterLimit(t *testing.T) {
	db := addOrders(ownCluster(t, "pg_trickle.max_dynamic_refresh_workers = 2",
		"min_parallel_table_scan_size = 0", "parallel_setup_cost = 0", "parallel_tuple_cost = 0"))
	db.Exec("SELECT pgtrickle.create_stream_table('totals', $1, '100 ms', 'FULL', concurrency => 4)", totals)
	// A refresh gets no helper while the job before it is still winding up.
	const mostHelpers = "SELECT coalesce(max(parallel_workers), 0) FROM pgtrickle.pgt_refresh_history WHERE reason = 'PINNED'"
	harness.WaitFor(t, "a parallel refresh", func() bool {
		requireRefreshing(db)
		return db.Text(mostHelpers) != "0"
	})
	require.Equal(t, "1", db.Text(mostHelpers))
}

func TestLongRefreshesLeaveATightTargetAWorker(t *testing.T) {
	db := addTotals(ownCluster(t))
	startStuckRefresh(db)
	requireRefreshing(db)
	openGate(db)
	db.WaitFor("SELECT workers = 1 AND busy = 0 FROM pgtrickle.worker_pool_status()")
}

func TestPoolNeverPassesItsCeiling(t *testing.T) {
	db := addOrders(ownCluster(t, "pg_trickle.adaptive_workers = off", "pg_trickle.adaptive_workers_max = 2"))
	addGate(db)
	tables := []string{"a", "b", "c", "d"}
	for _, table := range tables {
		create(db, table, gated, "100 ms")
	}
	shutGate(db)
	write(db)
	db.WaitFor("SELECT (workers, busy, queue_depth) = (2, 2, 2) FROM pgtrickle.worker_pool_status()")
	require.LessOrEqual(t, harness.Value[int](db, "SELECT count(*) "+atGate), 2)

	set(db, "pg_trickle.adaptive_workers_max", "4")
	db.WaitFor("SELECT count(*) = 4 " + atGate)
	openGate(db)
	for _, table := range tables {
		db.WaitEqual(table, gated)
	}
}

// Both are due when the only worker comes free, and the looser one has waited longer.
func TestTighterTargetGetsTheWorkerFirst(t *testing.T) {
	db := addOrders(ownCluster(t, "pg_trickle.adaptive_workers_max = 1"))
	db.Exec("CREATE TABLE notes (n int); CREATE TABLE slow_source (n int)")
	db.Exec("SELECT pgtrickle.create_stream_table('loose', $1, '1 hour', refresh_interval => '10 ms')", totals)
	create(db, "tight", "SELECT n FROM notes", "100 ms")
	addGate(db)
	create(db, "stuck", "SELECT gate(n) FROM slow_source", "100 ms")
	for _, table := range []string{"loose", "tight", "stuck"} {
		waitForSchedule(db, table)
	}
	shutGate(db)
	db.Exec("INSERT INTO slow_source VALUES (1)")
	db.WaitFor("SELECT count(*) = 1 " + atGate)

	write(db)
	db.WaitFor("SELECT queue_depth = 1 FROM pgtrickle.worker_pool_status()")
	db.Exec("INSERT INTO notes VALUES (1)")
	db.WaitFor("SELECT queue_depth = 2 FROM pgtrickle.worker_pool_status()")
	openGate(db)
	db.WaitEqual("loose", totals)
	require.Equal(t, []string{"stuck", "tight", "loose"},
		db.Rows("SELECT pgt_name FROM pgtrickle.pgt_refresh_history WHERE changed_rows > 0 ORDER BY started_at"))
}

// It takes every core for a few seconds, so it runs before the parallel tests.
func TestOverloadDefersARefresh(t *testing.T) {
	db := addOrders(harness.NewDatabase(t))
	create(db, "lazy", totals, "1 hour")
	write(db)

	var done atomic.Bool
	defer done.Store(true)
	for range runtime.GOMAXPROCS(0) {
		go func() {
			for !done.Load() {
			}
		}()
	}
	// Otherwise it is due 51 minutes after the write.
	db.WaitFor(`SELECT e #>> '{decision,timing}' = 'DEFERRED' AND (e ->> 'next_refresh_at')::timestamptz - now() BETWEEN '52 min' AND '1 hour'
		FROM pgtrickle.explain_json('lazy') e`)
}
