package adoption_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pg-trickle/pg_trickle/regress/harness"
)

func TestAdoptingAndReleasingChangesNothingElse(t *testing.T) {
	for _, target := range []string{"manual", "100 ms", "ON_COMMIT"} {
		t.Run(target, func(t *testing.T) {
			db := database(t, orders, totalsView, `CREATE INDEX by_total ON totals (total); GRANT SELECT ON totals TO PUBLIC;
				COMMENT ON MATERIALIZED VIEW totals IS 'by region'; CREATE VIEW best AS SELECT max(total) FROM totals`)
			before, oid := schemaDump(db), db.Text("SELECT 'totals'::regclass::oid")

			// An open reader holds up neither the adoption nor any refresh.
			reader := db.Another()
			reader.Exec("BEGIN; TABLE totals")
			db.Exec(newOrder)
			db.Exec("SET lock_timeout = '10s';" + adopt("totals", target))
			requireFollows(t, db, "totals", totals)
			reader.Exec("COMMIT")
			require.Equal(t, "materialized view|"+oid, db.Text("SELECT kind, relid::oid FROM pgtrickle.stream_tables"))
			require.Contains(t, db.Text("SELECT query FROM pgtrickle.stream_tables"), "GROUP BY")
			require.Equal(t, "0|0", db.Text("SELECT * FROM pgtrickle.verify('totals')"))
			require.Contains(t, db.Text("SELECT pgtrickle.explain('totals')"), "totals")

			db.Exec("ALTER MATERIALIZED VIEW totals RESET (pg_trickle.target_freshness)")
			db.RequireEqual("totals", totals)
			require.Equal(t, before, schemaDump(db))
			require.Empty(t, db.Rows("SELECT tgname FROM pg_trigger WHERE tgisinternal UNION ALL SELECT table_name FROM pgtrickle.stream_tables"))
			db.Exec(newOrder + "; REFRESH MATERIALIZED VIEW totals")
			db.RequireEqual("totals", totals)
		})
	}
}

func TestARecomputingRefreshUsesTheSessionsParallelWorkers(t *testing.T) {
	// With a server of its own, no other test can have taken the parallel workers.
	db := harness.Start(t).NewDatabase(t)
	const query = "SELECT * FROM (" + totals + ") q WHERE (SELECT random()) < 2"
	db.Exec(orders + "CREATE MATERIALIZED VIEW totals AS " + query + ";" + adopt("totals", "manual"))
	db.Exec("SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0; SET min_parallel_table_scan_size = 0")
	for _, workers := range []string{"0", "1"} {
		db.Exec(newOrder)
		db.Exec("SET max_parallel_workers_per_gather = " + workers + "; REFRESH MATERIALIZED VIEW totals")
		db.RequireEqual("totals", query)
		require.Equal(t, "FULL|"+workers, db.Text("SELECT refresh_mode, parallel_workers FROM pgtrickle.pgt_refresh_history ORDER BY started_at DESC LIMIT 1"))
	}

	// So does a stream table's, which also rebuilds its side table.
	db.Exec("SELECT pgtrickle.create_stream_table('st', $1, 'manual')", totals)
	db.Exec(newOrder + "; SELECT pgtrickle.refresh_stream_table('st', 'FULL')")
	db.RequireEqual("st", totals)
	require.Equal(t, []string{"0", "1"}, db.Rows("SELECT parallel_workers FROM pgtrickle.pgt_refresh_history WHERE pgt_name = 'st' ORDER BY started_at"))
}

func TestAViewKeepsItsRowsUntilItsFirstRefresh(t *testing.T) {
	db := database(t, orders, totalsView, newOrder)
	stale := db.Rows("TABLE totals ORDER BY 1")
	db.Exec(adopt("totals", "manual"))
	require.Equal(t, stale, db.Rows("TABLE totals ORDER BY 1"))
	db.Exec("REFRESH MATERIALIZED VIEW CONCURRENTLY totals")
	db.RequireEqual("totals", totals)
	require.Equal(t, "2", db.Text("SELECT 2 * delta_rows FROM pgtrickle.pgt_refresh_history"))
}

func TestCreatingAnAdoptedView(t *testing.T) {
	db := database(t, orders)
	const create = "CREATE MATERIALIZED VIEW IF NOT EXISTS totals WITH (fillfactor = 80, pg_trickle.target_freshness = on_commit) AS " + totals + " ORDER BY 1"
	tag, err := db.PG.Exec(context.Background(), create)
	require.NoError(t, err)
	require.Equal(t, "SELECT 5", tag.String())
	require.Contains(t, notices(db), "ORDER BY")
	require.Equal(t, "{fillfactor=80}", db.Text("SELECT reloptions FROM pg_class WHERE relname = 'totals'"))
	db.Exec(strings.Replace(create, "on_commit", "manual", 1))
	require.Equal(t, "on_commit", db.Text("SELECT target_freshness FROM pgtrickle.stream_tables"))
	requireFollows(t, db, "totals", totals)

	db.Exec("DROP MATERIALIZED VIEW totals")
	require.Empty(t, db.Rows("SELECT relname FROM pg_class WHERE relnamespace = 'pgtrickle_store'::regnamespace AND relkind = 'r' UNION ALL SELECT tgname FROM pg_trigger WHERE tgisinternal"))
}

func TestTheDefaultTarget(t *testing.T) {
	db := database(t, orders, "SET pg_trickle.default_target_freshness = '100 ms';", totalsView,
		"CREATE MATERIALIZED VIEW later AS "+totals+" WITH NO DATA; CREATE TABLE plain AS "+totals)
	require.Equal(t, "totals|100ms", db.Text("SELECT table_name, target_freshness FROM pgtrickle.stream_tables"))
	requireFollows(t, db, "totals", totals)
	require.Equal(t, "22023", db.Fails("SET pg_trickle.default_target_freshness = 'soon'").Code)

	db.Exec("SET pg_trickle.default_target_freshness = on_commit")
	require.Contains(t, db.Fails("CREATE MATERIALIZED VIEW dice AS SELECT random()").Where, "pg_trickle.default_target_freshness")
}

func TestMaintenanceRunsWhileTheViewIsPopulated(t *testing.T) {
	for _, target := range []string{"manual", "100 ms", "on_commit"} {
		t.Run(target, func(t *testing.T) {
			db := database(t, orders, "CREATE MATERIALIZED VIEW totals WITH (pg_trickle.target_freshness = '"+target+"') AS "+totals+" WITH NO DATA")
			for range 2 {
				db.Exec(newOrder)
				require.Equal(t, "55000", db.Fails("TABLE totals").Code)
				require.Empty(t, db.Rows("SELECT FROM pgtrickle_internal.input"))
				db.Exec("REFRESH MATERIALIZED VIEW totals")
				db.RequireEqual("totals", totals)
				requireFollows(t, db, "totals", totals)
				db.Exec("REFRESH MATERIALIZED VIEW totals WITH NO DATA")
			}
		})
	}
}

func TestAViewIsFoundThroughItsOwnIndexOrOurs(t *testing.T) {
	db := database(t, orders)
	for name, view := range map[string]struct{ query, index, ours string }{
		"unique":     {totals, "(region)", ""},
		"other_key":  {"SELECT id, nullif(amount, 7) AS amount FROM orders", "(amount DESC)", ""},
		"keyed":      {totals, "", "hash_record_extended(ROW(region), (0)::bigint)"},
		"duplicates": {"SELECT region, point(region, 1) AS p FROM orders", "", "hash_record_extended(ROW(region), (0)::bigint)"},
		"documents":  {"SELECT to_json(amount) AS j FROM orders", "", "hash_record_extended(ROW((j)::text), (0)::bigint)"},
		"points":     {"SELECT point(region, amount) AS p FROM orders", "", ""},
		"single":     {"SELECT sum(amount) FROM orders", "", ""},
	} {
		name = "by_" + name
		db.Exec("CREATE MATERIALIZED VIEW " + name + " AS " + view.query)
		if view.index != "" {
			db.Exec("CREATE UNIQUE INDEX ON " + name + view.index)
		}
		db.Exec(adopt(name, "on_commit") + "SELECT pgtrickle.alter_stream_table('" + name + "', refresh_mode => 'DIFFERENTIAL')")
		require.Equal(t, view.ours, db.Text("SELECT pg_get_indexdef(oid, 1, false) FROM pg_class WHERE relname = $1", name+"_pgtrickle_idx"), name)
		db.Exec(newOrder)
		db.Exec("UPDATE orders SET amount = -id, region = region + 1 WHERE id % 100 = 7")
		db.Exec("DELETE FROM orders WHERE id = (SELECT max(id) FROM orders)")
		db.RequireEqual(name, view.query)
		require.Equal(t, "FULL DIFFERENTIAL DIFFERENTIAL DIFFERENTIAL", modes(db, name))
	}
	require.Equal(t, "23505", db.Fails("INSERT INTO orders (region, amount) VALUES (1, 1)").Code)
}

func TestViewsAndStreamTablesReadEachOther(t *testing.T) {
	const doubled, grand = "SELECT region, 2 * total AS total FROM totals", "SELECT sum(total) FROM doubled"
	db := database(t, orders, totalsView)
	db.Exec("SELECT pgtrickle.create_stream_table('doubled', $1, 'on_commit', 'DIFFERENTIAL')", doubled)
	db.Exec("CREATE MATERIALIZED VIEW grand WITH (pg_trickle.target_freshness = '100 ms') AS " + grand)

	// While the first is not adopted, its readers follow its REFRESH.
	db.Exec(newOrder + "; REFRESH MATERIALIZED VIEW totals")
	db.RequireEqual("doubled", doubled)
	require.Equal(t, "SOURCE_REFRESHED", db.Text("SELECT last_full_reason FROM pgtrickle.pg_stat_pgtrickle WHERE table_name = 'doubled'"))

	db.Exec(adopt("totals", "on_commit"))
	requireFollows(t, db, "doubled", doubled)
	requireFollows(t, db, "grand", grand)
}

func TestRefreshLeavesManualViewsUpstreamAlone(t *testing.T) {
	const grand = "SELECT sum(total) FROM totals"
	db := database(t, orders, totalsView, "CREATE MATERIALIZED VIEW grand AS "+grand+"; SELECT pgtrickle.adopt_materialized_views()")
	db.Exec("REFRESH MATERIALIZED VIEW totals; REFRESH MATERIALIZED VIEW grand;" + newOrder)
	db.Exec("REFRESH MATERIALIZED VIEW grand")
	require.ErrorIs(t, db.Compare("totals", totals), harness.ErrMismatch)
	require.Equal(t, "DIFFERENTIAL", db.Text("SELECT pgtrickle.refresh_stream_table('grand')"))
	db.RequireEqual("totals", totals)
	db.RequireEqual("grand", grand)
}

func TestAViewThatIsNotIncrementalIsRecomputed(t *testing.T) {
	const query = "SELECT id, random() < 2 AS sure FROM orders"
	db := database(t, orders, "CREATE MATERIALIZED VIEW sure AS "+query+";", adopt("sure", "manual"))
	require.Contains(t, notices(db), "will be refreshed in FULL")
	db.Exec("DELETE FROM orders WHERE id < 10; REFRESH MATERIALIZED VIEW sure")
	db.RequireEqual("sure", query)
}

func TestBadInputLeavesTheViewAsItWas(t *testing.T) {
	db := database(t, orders, totalsView, "CREATE MATERIALIZED VIEW dice AS SELECT random()")
	role := newRole(db)
	db.Exec("GRANT SELECT ON orders TO " + role)
	other := db.As(role)
	other.Exec("CREATE MATERIALIZED VIEW mine AS " + totals)
	before := schemaDump(db)
	for _, bad := range []struct {
		by              *harness.Conn
		sql, code, hint string
	}{
		{db, adopt("totals", "soon"), "22023", "ALTER MATERIALIZED VIEW totals SET"},
		{db, adopt("totals", "1 ms"), "22023", "ALTER MATERIALIZED VIEW totals SET"},
		{db, adopt("dice", "on_commit"), "0A000", "interval"},
		{db, "ALTER MATERIALIZED VIEW totals SET (pg_trickle.freshness = '1s')", "22023", "pg_trickle.target_freshness"},
		{db, "ALTER TABLE orders SET (pg_trickle.target_freshness = '1s')", "42809", "materialized view"},
		{db, "CREATE MATERIALIZED VIEW v WITH (pg_trickle.target_freshness = 'soon') AS SELECT 1", "22023", "CREATE MATERIALIZED VIEW v WITH"},
		{db, "CREATE MATERIALIZED VIEW v WITH (target_freshness = '1s') AS SELECT 1", "22023", "CREATE MATERIALIZED VIEW v WITH (pg_trickle."},
		{db, "ALTER MATERIALIZED VIEW totals SET (pgtrickle.target_freshness = '1s')", "22023", "ALTER MATERIALIZED VIEW totals SET (pg_trickle."},
		{db, "ALTER MATERIALIZED VIEW totals SET (pg_trickle.target_freshness)", "42601", "ALTER MATERIALIZED VIEW totals SET"},
		{db, "ALTER MATERIALIZED VIEW totals RESET (pg_trickle.target_freshness = '1s')", "42601", "ALTER MATERIALIZED VIEW totals RESET"},
		{db, "SECURITY LABEL FOR pg_trickle ON MATERIALIZED VIEW totals IS '2 seconds'", "22023", "ALTER MATERIALIZED VIEW public.totals SET"},
		{db, `SECURITY LABEL FOR pg_trickle ON MATERIALIZED VIEW totals IS '{"target": "1s"}'`, "22023", "ALTER MATERIALIZED VIEW public.totals SET"},
		{db, "SECURITY LABEL FOR pg_trickle ON TABLE orders IS '{}'", "42809", "SECURITY LABEL FOR"},
		{db, "SELECT pgtrickle.verify('totals')", "42809", "ALTER MATERIALIZED VIEW totals SET"},
		{db, "SELECT pgtrickle.adopt_materialized_views('nowhere')", "3F000", ""},
		{other, adopt("totals", "manual"), "42501", ""},
		{other, adopt("mine", "manual"), "42501", "GRANT TRIGGER ON public.orders TO " + role},
	} {
		failure := bad.by.Fails(bad.sql)
		require.Equal(t, bad.code, failure.Code, bad.sql)
		require.Contains(t, failure.Hint, bad.hint, bad.sql)
	}
	require.Equal(t, before, schemaDump(db))

	db.Exec(adopt("totals", "manual"))
	require.Equal(t, "42501", other.Fails("REFRESH MATERIALIZED VIEW totals").Code)
	require.Equal(t, "42809", db.Fails("SELECT pgtrickle.alter_stream_table('totals', query => 'SELECT 1')").Code)
	require.Equal(t, "55000", emptyDatabase(t, db).Fails("CREATE MATERIALIZED VIEW v WITH (pg_trickle.target_freshness = '1s') AS SELECT 1").Code)
}

func TestAnAdoptedViewFollowsItsDDL(t *testing.T) {
	db := database(t, orders, totalsView, adopt("totals", "on_commit"))
	role := newRole(db)
	db.Exec(`CREATE SCHEMA reports; GRANT ALL ON SCHEMA reports TO ` + role + `; GRANT SELECT, TRIGGER ON orders TO ` + role + `;
		ALTER MATERIALIZED VIEW totals RENAME total TO revenue; ALTER MATERIALIZED VIEW totals RENAME TO sums;
		ALTER MATERIALIZED VIEW sums SET SCHEMA reports; ALTER MATERIALIZED VIEW reports.sums OWNER TO ` + role + `;
		CREATE OR REPLACE VIEW unrelated AS SELECT 1;`)
	requireFollows(t, db, "reports.sums", totals)
	db.Exec(adopt("reports.sums", "manual") + "SELECT pgtrickle.alter_stream_table('reports.sums', batch_size => 7)")
	requireFollows(t, db, "reports.sums", totals)
	db.Exec("SELECT pgtrickle.drop_stream_table('reports.sums')")
	require.Empty(t, db.Rows("TABLE pg_matviews"))
}

func TestDroppingTheExtensionLeavesOrdinaryViews(t *testing.T) {
	db := database(t, orders, totalsView, adopt("totals", "on_commit"), newOrder)
	require.Equal(t, "2BP01", db.Fails("DROP EXTENSION pg_trickle").Code)
	db.Exec("DROP EXTENSION pg_trickle CASCADE")
	db.RequireEqual("totals", totals)
	require.NotContains(t, schemaDump(db), "trickle")
	db.Exec(newOrder + "; REFRESH MATERIALIZED VIEW totals")
	db.RequireEqual("totals", totals)
}

func TestADumpOfOneViewRestoresWithTheExtensionOrWithout(t *testing.T) {
	db := database(t, orders, totalsView, adopt("totals", "on_commit"))
	dump := schemaDump(db, "--table=orders*", "--table=totals")
	require.Equal(t, 1, strings.Count(dump, "SECURITY LABEL FOR pg_trickle"))
	require.NotContains(t, dump, "pgtrickle_store")

	for _, late := range []bool{false, true} {
		to := emptyDatabase(t, db)
		if !late {
			to.Exec("CREATE EXTENSION pg_trickle")
		}
		to.Another().Exec(dump)
		to.Exec("CREATE EXTENSION IF NOT EXISTS pg_trickle; REFRESH MATERIALIZED VIEW totals")
		requireFollows(t, to, "totals", totals)
		require.Equal(t, dump, schemaDump(to, "--table=orders*", "--table=totals"))
	}
	plain := emptyDatabase(t, db)
	plain.Another().Exec(schemaDump(db, "--table=orders*", "--table=totals", "--no-security-labels"))
	plain.Exec(newOrder + "; REFRESH MATERIALIZED VIEW totals")
	plain.RequireEqual("totals", totals)
}

func TestAdoptingAllViews(t *testing.T) {
	db := database(t, orders, "CREATE TABLE closed (v int); CREATE TABLE regions (region int, name text)")
	role := newRole(db)
	db.Exec("GRANT SELECT, TRIGGER ON orders, regions TO " + role + "; GRANT SELECT ON closed TO " + role + "; CREATE MATERIALIZED VIEW not_mine AS SELECT 1")
	owner := db.As(role)
	owner.Exec(totalsView + `CREATE VIEW plain AS TABLE totals;
		CREATE MATERIALIZED VIEW a_top AS SELECT max(total) FROM plain;
		CREATE MATERIALIZED VIEW dice AS SELECT random();
		CREATE MATERIALIZED VIEW no_right AS TABLE closed;
		CREATE MATERIALIZED VIEW named AS SELECT id, name FROM orders JOIN regions USING (region) WITH NO DATA`)
	const call = `SELECT materialized_view, adopted, incremental, reason ~ 'volatile|GRANT TRIGGER', cardinality(suggested_indexes) > 0
		FROM pgtrickle.adopt_materialized_views('public', '1 hour', dry_run => $1)`
	want := []string{"dice|t|f|t|f", "no_right|f|f|t|f", "totals|t|t|NULL|f", "named|t|t|NULL|t", "a_top|t|t|NULL|f"}

	before := schemaDump(db)
	require.Equal(t, want, owner.Rows(call, true))
	require.Equal(t, before, schemaDump(db))
	for range 2 {
		require.Equal(t, want, owner.Rows(call, false))
	}
	require.Equal(t, "4", db.Text("SELECT count(*) FROM pgtrickle.stream_tables"))
	requireFollows(t, db, "totals", totals)
	catchUp(db, "a_top")
	db.RequireEqual("a_top", "SELECT max(total) FROM totals")
}

func TestAdoptingAChainOnCommitInOneCall(t *testing.T) {
	const grand = "SELECT sum(total) FROM totals"
	db := database(t, orders, totalsView, "CREATE MATERIALIZED VIEW grand AS "+grand+";", newOrder,
		"; CREATE MATERIALIZED VIEW dice AS SELECT random(); CREATE MATERIALIZED VIEW of_dice AS TABLE dice")
	const call = "SELECT materialized_view, adopted FROM pgtrickle.adopt_materialized_views(NULL, 'on_commit', $1) ORDER BY 1"
	want := []string{"dice|f", "grand|t", "of_dice|t", "totals|t"}
	db.Exec("BEGIN READ ONLY")
	require.Equal(t, want, db.Rows(call, true))
	db.Exec("COMMIT")
	require.Equal(t, want, db.Rows(call, false))
	db.RequireEqual("grand", "SELECT sum(amount)::numeric FROM orders")
	requireFollows(t, db, "grand", grand)
}
