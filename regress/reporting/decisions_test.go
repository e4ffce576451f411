package reporting

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pg-trickle/pg_trickle/regress/harness"
)

func catchUp(db *harness.Conn, name string) {
	db.WaitFor(`SELECT pgtrickle.wait_until_fresh($1)`, name)
}

func TestTheCapsActAtOnce(t *testing.T) {
	t.Parallel()
	// With this margin only a cap leads to FULL, however slow a small refresh happens to be.
	db := shop(harness.Start(t, "pg_trickle.cost_model_safety_margin = 0.01").NewDatabase(t))
	create(db, "by_hand", totals, "manual")
	create(db, "scheduled", totals, "1 hour")
	for _, step := range []struct {
		orders int
		want   string
	}{{1, "DIFFERENTIAL|NULL|1"}, {501, "FULL|DELTA_RATIO_EXCEEDED|501"}, {1, "DIFFERENTIAL|NULL|1"}} {
		change(db, step.orders)
		assert.Equal(t, step.want[:4], db.Text(`SELECT left(recommended_mode, 4) FROM pgtrickle.recommend_refresh_mode('by_hand')`))
		assert.InDelta(t, float64(step.orders)/1000,
			harness.Value[float64](db, `SELECT change_ratio FROM pgtrickle.recommend_refresh_mode_all() WHERE pgt_name = 'by_hand'`), 1e-9)
		refresh(db, "by_hand")
		catchUp(db, "scheduled")
		for _, name := range []string{"by_hand", "scheduled"} {
			assert.Equal(t, step.want, latest(db, name, "refresh_mode, reason, changed_rows"), name)
			db.RequireEqual(name, totals)
		}
	}
	assert.Equal(t, "4|2|2|DELTA_RATIO_EXCEEDED|0", db.Text(`
		SELECT total_refreshes, total_full_refreshes, total_diff_refreshes, last_full_reason, pending_rows
		FROM pgtrickle.pg_stat_pgtrickle WHERE table_name = 'by_hand'`))
	assert.Equal(t, []string{"DIFFERENTIAL|2|1|1000", "FULL|2|250.5|1000"},
		db.Rows(`SELECT refresh_mode, refreshes, avg_changed_rows, source_rows FROM pgtrickle.refresh_efficiency('by_hand')`))
}

func TestSettingsAndPins(t *testing.T) {
	t.Parallel()
	db := shop(harness.Start(t).NewDatabase(t))
	create(db, "by_hand", totals, "manual")
	create(db, "scheduled", totals, "1 hour")
	db.Exec(`SELECT pgtrickle.create_stream_table('pinned', $1, 'manual', refresh_mode => 'DIFFERENTIAL')`, totals)
	modeAfter := func(orders int, name string) string {
		change(db, orders)
		refresh(db, name)
		return latest(db, name, "refresh_mode, reason")
	}
	assert.Equal(t, "DIFFERENTIAL|NULL", modeAfter(1, "by_hand"))

	set(db, "adaptive_full_threshold", "0.0001")
	assert.Equal(t, "FULL|DELTA_RATIO_EXCEEDED", modeAfter(1, "by_hand"))
	harness.WaitFor(t, "the worker to apply the setting", func() bool {
		change(db, 1)
		catchUp(db, "scheduled")
		return latest(db, "scheduled", "reason") == "DELTA_RATIO_EXCEEDED"
	})
	assert.Equal(t, "DIFFERENTIAL|NULL", modeAfter(1000, "pinned"))
	set(db, "planner_aggressive", "on")
	assert.Equal(t, "FULL|DELTA_RATIO_EXCEEDED", modeAfter(1000, "pinned"))
}

// A change to ms makes DIFFERENTIAL evaluate the old row, which FULL never sees.
func TestTheModelLearnsRecoversAndSurvivesARestart(t *testing.T) {
	t.Parallel()
	db := shop(harness.Start(t).NewDatabase(t))
	addSlow(db)
	db.Exec(`ALTER TABLE orders ADD ms int NOT NULL DEFAULT 0`)
	const query = `SELECT id, amount + slow(ms) AS amount FROM orders`
	create(db, "st", query, "manual")
	db.Exec(`UPDATE orders SET ms = 1000 WHERE id = 1000`)
	require.Equal(t, "DIFFERENTIAL", refresh(db, "st"))

	db.Cluster.Restart()
	db = db.Another()
	db.Exec(`UPDATE orders SET ms = 0 WHERE id = 1000`)
	assert.Equal(t, "FULL|t", db.Text(`SELECT recommended_mode, composite_score > 0.5 FROM pgtrickle.recommend_refresh_mode('st')`))
	refresh(db, "st")
	assert.Equal(t, "FULL|CHEAPER|t", latest(db, "st", "refresh_mode, reason, predicted_ms > 0"))

	var modes []string
	for range 8 {
		change(db, 1)
		modes = append(modes, refresh(db, "st"))
	}
	assert.Contains(t, modes, "DIFFERENTIAL", "one unlucky measurement must not keep it out")
	db.RequireEqual("st", query)
}

func TestBatchSizeFollowsMemoryAndRowWidth(t *testing.T) {
	t.Parallel()
	db := harness.Start(t, "pg_trickle.memory_budget_mb = 8").NewDatabase(t)
	batches := map[string]int{}
	for name, width := range map[string]string{"narrow": "1", "wide": "1500"} {
		db.Exec(`CREATE TABLE ` + name + `_source (id int, payload text)`)
		query := `SELECT * FROM ` + name + `_source`
		db.Exec(`SELECT pgtrickle.create_stream_table($1, $2, '1 hour', refresh_mode => 'DIFFERENTIAL')`, name, query)
		for range 4 {
			db.Exec(`INSERT INTO ` + name + `_source SELECT i, repeat('x', ` + width + `) FROM generate_series(1, 900) i`)
			catchUp(db, name)
		}
		db.RequireEqual(name, query)
		batches[name] = harness.Value[int](db, `SELECT (pgtrickle.explain_json($1) #>> '{last_refresh,batches}')::int`, name)
	}
	assert.Equal(t, 1, batches["narrow"])
	assert.Greater(t, batches["wide"], 4)

	db.Exec(`SELECT pgtrickle.alter_stream_table('narrow', batch_size => 100)`)
	db.Exec(`INSERT INTO narrow_source SELECT i, 'y' FROM generate_series(1, 900) i`)
	refresh(db, "narrow")
	assert.Equal(t, "DIFFERENTIAL|9", latest(db, "narrow", "refresh_mode, batches"))
}

func TestConcurrencyLaunchesParallelWorkers(t *testing.T) {
	t.Parallel()
	db := harness.Start(t).NewDatabase(t)
	db.Exec(`CREATE TABLE big AS SELECT i, i % 10 AS g FROM generate_series(1, 400000) i; ANALYZE big`)
	const query = `SELECT g, count(*) FROM big GROUP BY g`
	db.Exec(`SELECT pgtrickle.create_stream_table('st', $1, '1 hour', refresh_mode => 'FULL')`, query)
	launchedWith := func(concurrency int) string {
		db.Exec(`SELECT pgtrickle.alter_stream_table('st', concurrency => $1)`, concurrency)
		db.WaitFor(`SELECT pgtrickle.explain_json('st') #>> '{decision,concurrency}' = $1::int::text`, concurrency)
		db.Exec(`INSERT INTO big VALUES (0, 0)`)
		catchUp(db, "st")
		db.RequireEqual("st", query)
		return latest(db, "st", "coalesce(parallel_workers, 0)")
	}
	assert.Equal(t, "0", launchedWith(1))
	assert.Equal(t, "1", launchedWith(2))
}

func TestTheTargetSetsTheTimeOfTheRefresh(t *testing.T) {
	db := newShop(t)
	create(db, "lazy", totals, "1 hour")
	create(db, "eager", totals, "100 ms")
	db.Exec(`SELECT pgtrickle.create_stream_table('overridden', $1, '1 hour', refresh_interval => '50 ms')`, totals)
	change(db, 1)
	db.WaitEqual("eager", totals)
	db.WaitEqual("overridden", totals)
	db.WaitFor(`SELECT (pgtrickle.explain_json('lazy') ->> 'next_refresh_at')::timestamptz - now() BETWEEN '40 min' AND '1 hour'`)
	require.ErrorIs(t, db.Compare("lazy", totals), harness.ErrMismatch)
}
