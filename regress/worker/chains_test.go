package worker_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pg-trickle/pg_trickle/regress/harness"
)

func TestTightestConsumerSetsThePaceOfAChain(t *testing.T) {
	db := addOrders(sharedCluster(t))
	create(db, "big", "SELECT id, region, amount FROM orders WHERE amount > 5", "1 hour")
	create(db, "by_region", "SELECT region, sum(amount) AS total FROM big GROUP BY region", "1 hour")
	create(db, "grand", "SELECT sum(total) FROM by_region", "200 ms")
	for range 3 {
		write(db)
		db.WaitEqual("grand", "SELECT sum(amount) FROM orders WHERE amount > 5")
	}
	require.Equal(t, "t", db.Text("SELECT bool_and(total_diff_refreshes > 0) FROM pgtrickle.pg_stat_pgtrickle"))
}

func TestWaitUntilFreshPullsAWholeChain(t *testing.T) {
	db := addOrders(sharedCluster(t))
	create(db, "totals", totals, "1 hour")
	create(db, "grand", "SELECT sum(total) FROM totals", "1 hour")
	for range 3 {
		write(db)
		require.Equal(t, "t", db.Text("SELECT pgtrickle.wait_until_fresh('grand')"))
		db.RequireEqual("grand", "SELECT sum(amount) FROM orders")
	}
}

func TestManualUpstreamCountsAsABaseTable(t *testing.T) {
	db := addTotals(sharedCluster(t))
	create(db, "by_hand", totals, "manual")
	create(db, "below", "SELECT * FROM by_hand", "100 ms")
	requireLeftAlone(t, db, "by_hand")
	db.Exec("SELECT pgtrickle.refresh_stream_table('by_hand')")
	db.WaitEqual("below", totals)
}

// addDiamond makes a table whose gap is 0 unless it mixes two moments of orders.
func addDiamond(db *harness.Conn) {
	addGate(db)
	create(db, "grand", "SELECT sum(amount)::int AS total FROM orders", "50 ms")
	create(db, "diamond", `
		SELECT gate(g.total) AS total, abs(g.total - r.total) + abs(g.total - o.total) AS gap
		FROM grand g, (SELECT sum(total) AS total FROM totals) r, (SELECT sum(amount) AS total FROM orders) o`, "150 ms")
}

func TestDiamondNeverMixesTwoMoments(t *testing.T) {
	db := addTotals(sharedCluster(t))
	addDiamond(db)
	for seen := map[string]bool{}; len(seen) < 10; {
		write(db)
		row := db.Text("SELECT total, gap FROM diamond")
		require.Regexp(t, `^\d+\|0$`, row)
		seen[row] = true
	}
	db.WaitEqual("diamond", "SELECT sum(amount), 0 FROM orders")
	require.Equal(t, "0", db.Text("SELECT count(error) FROM pgtrickle.pgt_refresh_history"))
}

func TestStuckConsumerDoesNotHoldItsUpstreams(t *testing.T) {
	db := addTotals(sharedCluster(t))
	addDiamond(db)
	create(db, "below", "SELECT gate(total::int) FROM totals", "100 ms")
	shutGate(db)
	write(db)
	db.WaitFor("SELECT count(*) = 2 " + atGate)
	requireRefreshing(db)
	requireRefreshing(db)

	openGate(db)
	db.WaitEqual("diamond", "SELECT sum(amount), 0 FROM orders")
	db.WaitEqual("below", "SELECT total FROM totals")
}

// addSlowTotal makes a sum of orders whose every refresh takes at least so long.
func addSlowTotal(db *harness.Conn, name, target string, ms int) {
	db.Exec(`CREATE OR REPLACE FUNCTION slow(x bigint, ms int) RETURNS bigint IMMUTABLE LANGUAGE plpgsql
		AS 'BEGIN PERFORM pg_sleep(ms / 1000.0); RETURN x; END'`)
	db.Exec("SELECT pgtrickle.create_stream_table($1, $2, $3::text, 'FULL')",
		name, fmt.Sprintf("SELECT slow(sum(amount), %d) AS total FROM orders", ms), target)
}

// requireKeepsUp calls step, which writes, until the table has changed three times.
func requireKeepsUp(t *testing.T, db *harness.Conn, table string, step func()) {
	t.Helper()
	seen := map[string]bool{}
	harness.WaitFor(t, table+" to keep up", func() bool {
		step()
		seen[db.Text("TABLE "+table)] = true
		return len(seen) > 3
	})
}

// Each upstream is due again as it finishes, so they are never idle together by chance.
func TestBusyUpstreamsDoNotStarveADiamond(t *testing.T) {
	db := addOrders(ownCluster(t, "pg_trickle.adaptive_workers = off"))
	addSlowTotal(db, "a", "500 ms", 270)
	addSlowTotal(db, "b", "500 ms", 350)
	create(db, "diamond", "SELECT a.total, a.total - b.total AS gap FROM a, b", "1 second")
	requireKeepsUp(t, db, "diamond", func() { write(db) })
	db.WaitEqual("diamond", "SELECT sum(amount), 0 FROM orders")
}

// Each request comes while the upstream is still refreshing for the one before.
func TestRepeatedRequestsDoNotStarveAConsumer(t *testing.T) {
	db := addOrders(sharedCluster(t))
	addSlowTotal(db, "slow_total", "1 hour", 300)
	create(db, "below", "SELECT total FROM slow_total", "1 hour")
	requireKeepsUp(t, db, "below", func() {
		write(db)
		db.Exec("SELECT pgtrickle.wait_until_fresh('below', '0')")
	})
	db.WaitEqual("below", "SELECT sum(amount) FROM orders")
}
