package operations_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pg-trickle/pg_trickle/regress/harness"
)

const (
	byName  = "SELECT r.name, sum(o.amount) AS total, max(o.amount) AS top FROM orders o JOIN regions r ON r.id = o.region GROUP BY r.name"
	overall = "SELECT sum(total) AS total FROM sums_timed"
	options = "SELECT table_name, query, target_freshness, refresh_mode, overrides, paused FROM pgtrickle.stream_tables ORDER BY 1"
)

// shop has a join in each way, a chain and a paused table, which belong to an ordinary role.
func shop(t *testing.T, db *harness.Conn) trio {
	t.Helper()
	role := newRole(db)
	db.Exec(ordersTable + ordersRows + `CREATE TABLE regions (id int PRIMARY KEY, name text);
		INSERT INTO regions SELECT g, 'region ' || g FROM generate_series(0, 4) g;
		ALTER TABLE orders ADD FOREIGN KEY (region) REFERENCES regions;
		GRANT SELECT, TRIGGER ON orders, regions TO ` + role)
	owner := db.As(role)
	defer owner.Close()
	s := maintain(t, owner, "sums", byName).in(db)
	create(owner, "overall", overall, "100 ms")
	create(owner, "resting", totals, "1 hour")
	owner.Exec(`SELECT pgtrickle.alter_stream_table('resting', paused => true, batch_size => 7);
		CREATE UNIQUE INDEX ON sums_manual (name); CREATE UNIQUE INDEX ON sums_commit (name); CREATE UNIQUE INDEX ON sums_timed (name)`)
	s.requireDifferentialAfter(newOrder)
	return s
}

// requireShopWorks is for a copy of the shop that nobody has touched.
func requireShopWorks(t *testing.T, s trio, wantOptions string) {
	t.Helper()
	require.Equal(t, wantOptions, s.db.Text(options))
	s.awaitWorker()
	s.requireDifferentialAfter("INSERT INTO regions VALUES (7, 'new'); INSERT INTO orders (region, amount) VALUES (7, 7)")
	s.db.WaitEqual("overall", overall)
	require.Equal(t, "42809", s.db.Fails("DELETE FROM sums_manual").Code)
	s.db.Exec("DROP TABLE overall, resting, sums_manual, sums_commit, sums_timed")
	requireNothingLeft(t, s.db)
}

func dump(db *harness.Conn, args ...string) string {
	path := filepath.Join(db.Cluster.Dir, unique("dump"))
	db.Cluster.Run("pg_dump", append([]string{"--no-sync", "--dbname", db.Database, "--file", path}, args...)...)
	return path
}

func restore(db *harness.Conn, path string, args ...string) {
	db.Cluster.Run("pg_restore", append([]string{"--exit-on-error", "--dbname", db.Database, path}, args...)...)
}

func runScript(db *harness.Conn, path string) {
	db.Cluster.Run("psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1", "--dbname", db.Database, "--file", path)
}

func TestDumpAndRestore(t *testing.T) {
	db := database(t)
	s := shop(t, db)
	plain, custom, directory := dump(db), dump(db, "--format=custom"), dump(db, "--format=directory", "--jobs=2")
	want := db.Text(options)
	for name, load := range map[string]func(to *harness.Conn){
		"plain":           func(to *harness.Conn) { runScript(to, plain) },
		"one transaction": func(to *harness.Conn) { restore(to, custom, "--single-transaction") },
		"parallel":        func(to *harness.Conn) { restore(to, directory, "--jobs=4") },
		"no owner":        func(to *harness.Conn) { restore(to, custom, "--no-owner", "--no-privileges") },
		"schema only":     func(to *harness.Conn) { restore(to, custom, "--schema-only") },
		"clean": func(to *harness.Conn) {
			restore(to, custom, "--clean", "--if-exists")
			to.WaitFor("SELECT data_as_of IS NOT NULL FROM pgtrickle.stream_tables WHERE table_name = 'overall'")
			restore(to, custom, "--clean")
		},
		"data only": func(to *harness.Conn) {
			restore(to, custom, "--schema-only")
			to.WaitFor("SELECT data_as_of IS NOT NULL FROM pgtrickle.stream_tables WHERE table_name = 'sums_commit'")
			restore(to, custom, "--data-only", "--disable-triggers")
			to.RequireEqual("sums_manual", byName)
			to.RequireEqual("sums_commit", byName)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			to := sibling(t, db, "")
			load(to)
			requireShopWorks(t, trio{t, to, s.name, s.query}, want)
		})
	}
}

func TestOrdinaryOwnerCanDump(t *testing.T) {
	db := database(t)
	role := newRole(db)
	owner := db.As(role)
	owner.Exec(ordersTable + ordersRows)
	s := maintain(t, owner, "totals", totals)
	to := sibling(t, db, "")
	runScript(to, dump(db, "--username", role))
	s = s.in(to.As(role))
	s.awaitWorker()
	s.requireDifferentialAfter(newOrder)
}

func TestCopyOfATemplateCarriesOn(t *testing.T) {
	db := database(t)
	s := shop(t, db)
	want := db.Text(options)
	db.Exec(newOrder)
	db.Close()
	s = s.in(sibling(t, db, "TEMPLATE "+db.Database))
	s.requireEqual()
	s.requireFull()
	requireShopWorks(t, s, want)
}

// A parallel restore does this, perhaps after the worker has taken the table on.
func TestConstraintsCanBeAddedToTwoSourcesAtOnce(t *testing.T) {
	db := database(t, "CREATE TABLE a (id int NOT NULL); CREATE TABLE b (LIKE a)")
	s := maintain(t, db, "pairs", "SELECT id FROM a JOIN b USING (id)")
	other := db.Another()
	other.Exec("BEGIN; ALTER TABLE a ADD PRIMARY KEY (id)")
	db.Exec("SET lock_timeout = '30s'; ALTER TABLE b ADD PRIMARY KEY (id)")
	other.Exec("COMMIT")
	s.awaitWorker()
	s.requireDifferentialAfter("INSERT INTO a VALUES (2); INSERT INTO b VALUES (2)")
}

func TestDumpWithoutTheQueriesSaysSo(t *testing.T) {
	db := database(t, ordersTable, ordersRows)
	create(db, "totals", totals, "manual")
	to := sibling(t, db, "")
	output, err := db.Cluster.Command("psql", "--no-psqlrc", "--dbname", to.Database,
		"--file", dump(db, "--exclude-schema=pgtrickle_store")).CombinedOutput()
	require.NoError(t, err)
	require.Contains(t, string(output), "stream table public.totals has no defining query")
}

func TestRestoredManualChainKeepsItsOrder(t *testing.T) {
	db := database(t, ordersTable, ordersRows)
	create(db, "totals", totals, "manual")
	create(db, "top", "SELECT max(total) AS total FROM totals", "manual")
	to := sibling(t, db, "")
	restore(to, dump(db, "--format=custom", "--schema=public", "--schema=pgtrickle_store", "--extension=pg_trickle"), "--clean", "--if-exists")
	require.Contains(t, to.Fails("SELECT pgtrickle.alter_stream_table('totals', query => 'TABLE top')").Message, "would depend on itself")
	to.Exec(newOrder + "; UPDATE orders SET amount = amount * 2")
	refresh(to, "top")
	to.RequireEqual("top", "SELECT max(total) FROM ("+totals+") t")
}
