package reporting

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pg-trickle/pg_trickle/regress/harness"
)

func TestEachKindOfTableHasItsStatus(t *testing.T) {
	db := newShop(t)
	create(db, "a", totals, "2 seconds")
	create(db, "b", totals, "manual")
	create(db, "c", totals, "on_commit")
	create(db, `"D d"`, totals, "1 hour")
	db.Exec(`SELECT pgtrickle.alter_stream_table('"D d"', paused => true)`)
	db.Exec(`BEGIN`)
	db.Exec(`SELECT pgtrickle.create_stream_table('e', $1, '500 ms', initialize => false)`, totals)
	assert.ElementsMatch(t, []string{
		`a|2s|NULL|NULL|NULL|meeting SLA`,
		`b|manual|NULL|NULL|NULL|manual`,
		`c|on_commit|NULL|NULL|NULL|meeting SLA`,
		`"D d"|1h|NULL|NULL|NULL|paused`,
		`e|500ms|NULL|NULL|NULL|initializing`,
	}, db.Rows(`SELECT * FROM pgtrickle.freshness()`))
}

// Each commit is one sample, however many rows it wrote, and however the
// commits fall into refreshes.
func TestPercentilesWeighCommits(t *testing.T) {
	db := newShop(t)
	create(db, "st", totals, "manual")
	commit := func(orders int) (before string) {
		before = db.Text(`SELECT clock_timestamp()`)
		change(db, orders)
		return before
	}
	ageMs := func(at string) float64 {
		return harness.Value[float64](db, `SELECT date_part('epoch', clock_timestamp() - $1::text::timestamptz) * 1000`, at)
	}
	var slowBound float64
	for range 2 {
		before := commit(400)
		db.Exec(`SELECT pg_sleep(0.3)`)
		refresh(db, "st")
		slowBound = max(slowBound, ageMs(before))
	}
	before := commit(1)
	for range 97 {
		commit(1)
	}
	refresh(db, "st")
	quickBound := ageMs(before)

	percentile := func(p string) float64 {
		return harness.Value[float64](db, `SELECT `+p+`_freshness_ms FROM pgtrickle.pg_stat_pgtrickle`)
	}
	assert.LessOrEqual(t, percentile("p50"), percentile("p95"))
	assert.LessOrEqual(t, percentile("p95"), quickBound)
	assert.GreaterOrEqual(t, percentile("p99"), 300.0)
	assert.LessOrEqual(t, percentile("p99"), max(slowBound, quickBound))
}

func TestAStoppedWorkerShowsAsABreach(t *testing.T) {
	t.Parallel()
	db := shop(harness.Start(t).NewDatabase(t))
	create(db, "upstream", totals, "1 hour")
	create(db, "downstream", `SELECT max(total) FROM upstream`, "1 second")
	db.WaitFor(`SELECT severity = 'OK' FROM pgtrickle.health_check() WHERE check_name = 'worker'`)

	worker, err := os.FindProcess(harness.Value[int](db, `SELECT pid FROM pgtrickle_internal.worker_state()`))
	require.NoError(t, err)
	require.NoError(t, worker.Signal(syscall.SIGSTOP))
	t.Cleanup(func() { _ = worker.Signal(syscall.SIGCONT) }) // it may have been replaced
	assert.Equal(t, "meeting SLA", status(db, "downstream"), "its sources are idle")

	change(db, 1)
	waitForStatus(db, "downstream", "BREACHING")
	assert.Equal(t, "meeting SLA", status(db, "upstream"))
	assert.Equal(t, "f", db.Text(`SELECT pgtrickle.wait_until_fresh('downstream', '50 ms')`))
	harness.WaitFor(t, "the diagnosis", func() bool { return strings.Contains(finding(db, "sla_breach"), "the worker is not running") })
	assert.Contains(t, finding(db, "worker"), "ERROR|NULL|the worker is not running")

	require.NoError(t, worker.Signal(syscall.SIGCONT))
	assert.Equal(t, "t", db.Text(`SELECT pgtrickle.wait_until_fresh('downstream')`))
	db.RequireEqual("downstream", `SELECT max(total) FROM (`+totals+`) t`)
}

func TestATableOnTheClockIsAsOldAsItsSnapshot(t *testing.T) {
	t.Parallel()
	db := shop(harness.Start(t, "pg_trickle.enabled = off").NewDatabase(t))
	create(db, "st", `SELECT random() AS r`, "500 ms")
	waitForStatus(db, "st", "BREACHING")
	assert.Contains(t, finding(db, "sla_breach"), "pg_trickle.enabled is off")
	assert.Contains(t, finding(db, "scheduling"), "WARN")
}

func TestWaitUntilFresh(t *testing.T) {
	db := newShop(t)
	create(db, "upstream", totals, "1 hour")
	create(db, "downstream", `SELECT sum(total) FROM upstream`, "1 hour")
	db.Exec(`CREATE MATERIALIZED VIEW unseen AS SELECT sum(amount) FROM orders`)
	create(db, "clocked", `SELECT * FROM unseen`, "1 hour")
	create(db, "behind_clocked", `SELECT * FROM clocked`, "1 hour")
	for range 5 {
		change(db, 3)
		db.Exec(`REFRESH MATERIALIZED VIEW unseen`)
		for _, name := range []string{"downstream", "behind_clocked"} {
			require.Equal(t, "t", db.Text(`SELECT pgtrickle.wait_until_fresh($1)`, name))
			db.RequireEqual(name, `SELECT sum(amount) FROM orders`)
		}
	}
	assert.Equal(t, "t", db.Text(`SELECT pgtrickle.wait_until_fresh('downstream', '0')`), "nothing is pending")
}

func TestWaitUntilFreshRefusesWhereItCouldMislead(t *testing.T) {
	db := newShop(t)
	create(db, "by_hand", totals, "manual")
	create(db, "st", totals, "1 hour")
	assert.Equal(t, "55000", db.Fails(`SELECT pgtrickle.wait_until_fresh('by_hand')`).Code)
	assert.Equal(t, "42P01", db.Fails(`SELECT pgtrickle.wait_until_fresh('nothing')`).Code)
	assert.Equal(t, "22023", db.Fails(`SELECT pgtrickle.wait_until_fresh('st', '-1s')`).Code)
	assert.Equal(t, "22023", db.Fails(`SELECT pgtrickle.wait_until_fresh('st', NULL)`).Code)
	db.Exec(`BEGIN ISOLATION LEVEL REPEATABLE READ`)
	assert.Contains(t, db.Fails(`SELECT pgtrickle.wait_until_fresh('st')`).Message, "REPEATABLE READ")
	db.Exec(`ROLLBACK`)
	db.Exec(`SELECT pgtrickle.alter_stream_table('st', paused => true)`)
	assert.Contains(t, db.Fails(`SELECT pgtrickle.wait_until_fresh('st')`).Message, "paused")
}

func TestReportsWorkOnAStandby(t *testing.T) {
	t.Parallel()
	db := shop(harness.Start(t).NewDatabase(t))
	create(db, "st", joined, "1 hour")
	db.Exec(`UPDATE orders SET region = 0 WHERE id = 1`)
	standby := db.Cluster.Standby().Connect(t, db.Database, "postgres")
	assert.Equal(t, "standby", status(standby, "st"))
	assert.Empty(t, standby.Rows(`SELECT * FROM pgtrickle.health_check() WHERE severity <> 'OK'`))
	for _, report := range reports {
		assert.NotEmpty(t, standby.Rows(`SELECT * FROM pgtrickle.`+report), report)
	}
	assert.Contains(t, standby.Fails(`SELECT pgtrickle.wait_until_fresh('st')`).Message, "standby")
}
