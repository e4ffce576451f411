package operations_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pg-trickle/pg_trickle/regress/harness"
)

func TestMissingPreloadSaysWhatToAdd(t *testing.T) {
	t.Parallel()
	cluster := harness.Start(t, "shared_preload_libraries = ''")
	db := cluster.Connect(t, "postgres", "postgres")
	require.Contains(t, db.Fails("CREATE EXTENSION pg_trickle").Hint, "Add pg_trickle to shared_preload_libraries")

	cluster.Restart("shared_preload_libraries = 'pg_trickle'")
	db = db.Another()
	db.Exec("CREATE EXTENSION pg_trickle;" + ordersTable)
	create(db, "totals", totals, "on_commit")

	cluster.Restart("shared_preload_libraries = ''")
	db = db.Another()
	require.Contains(t, db.Fails(newOrder).Hint, "Add pg_trickle to shared_preload_libraries")
	db.RequireEqual("totals", totals)
	db.Exec("DROP EXTENSION pg_trickle CASCADE; " + newOrder)
}

func TestEveryPublicFunctionAndViewHasAComment(t *testing.T) {
	require.Empty(t, database(t).Rows(`
		SELECT oid::regprocedure::text FROM pg_proc WHERE pronamespace = 'pgtrickle'::regnamespace AND obj_description(oid, 'pg_proc') IS NULL
		UNION ALL SELECT relname FROM pg_class WHERE relnamespace = 'pgtrickle'::regnamespace AND obj_description(oid, 'pg_class') IS NULL`))
}

func TestDropExtensionLeavesOrdinaryTables(t *testing.T) {
	db := database(t)
	s := shop(t, db)
	require.Equal(t, "2BP01", db.Fails("DROP EXTENSION pg_trickle").Code)
	before := db.Text("TABLE sums_commit ORDER BY 1")
	db.Exec(newOrder + "; DROP EXTENSION pg_trickle CASCADE; " + newOrder)
	require.Equal(t, before, db.Text("TABLE sums_commit ORDER BY 1"))
	require.Empty(t, db.Rows(`SELECT tgname FROM pg_trigger WHERE tgname LIKE 'pgtrickle%'
		UNION ALL SELECT relname FROM pg_class WHERE relname LIKE 'pgtrickle%'
		UNION ALL SELECT nspname FROM pg_namespace WHERE nspname LIKE 'pgtrickle%'`))

	db.Exec("DELETE FROM sums_commit; DROP TABLE sums_manual, sums_commit, sums_timed; CREATE EXTENSION pg_trickle")
	maintain(t, db, s.name, s.query).requireDifferentialAfter(newOrder)
}

// asServer prepares a program that is not PostgreSQL's to run as the cluster's user.
func asServer(cluster *harness.Cluster, path string, args ...string) *exec.Cmd {
	cmd := cluster.Command(filepath.Base(path), args...)
	cmd.Path = path
	return cmd
}

func startPgBouncer(t *testing.T, cluster *harness.Cluster) (connString string) {
	t.Helper()
	path, err := exec.LookPath("pgbouncer")
	if err != nil {
		path, err = exec.LookPath("/usr/sbin/pgbouncer")
	}
	if err != nil {
		t.Skip("pgbouncer is not installed")
	}
	config := filepath.Join(cluster.Dir, "pgbouncer.ini")
	require.NoError(t, os.WriteFile(config, fmt.Appendf(nil, `[databases]
* = host=%s user=postgres
[pgbouncer]
unix_socket_dir = %[1]s
listen_port = 6432
auth_type = any
pool_mode = transaction
default_pool_size = 2
server_round_robin = 1
`, cluster.Dir), 0o644))
	bouncer := asServer(cluster, path, config)
	require.NoError(t, bouncer.Start())
	t.Cleanup(func() {
		require.NoError(t, bouncer.Process.Kill())
		require.Error(t, bouncer.Wait())
	})
	harness.WaitFor(t, "pgbouncer to listen", func() bool { return cluster.Command("pg_isready", "--port=6432").Run() == nil })
	return fmt.Sprintf("host=%s port=6432 user=postgres default_query_exec_mode=exec", cluster.Dir)
}

func TestClientsBehindPgBouncer(t *testing.T) {
	db := database(t, ordersTable, ordersRows)
	pooled := startPgBouncer(t, db.Cluster) + " dbname=" + db.Database
	first, second := reconnect(t, db, pooled), reconnect(t, db, pooled)
	first.Exec("BEGIN; " + newOrder)
	require.NotEqual(t, first.Text("SELECT pg_backend_pid()"), second.Text("SELECT pg_backend_pid()"))
	first.Exec("COMMIT")

	s := maintain(t, first, "totals", totals)
	for range 3 {
		s.in(second).requireDifferentialAfter(newOrder)
		s.requireDifferentialAfter("DELETE FROM orders WHERE id = (SELECT min(id) FROM orders)")
	}
	require.Equal(t, "0|0", second.Text("SELECT * FROM pgtrickle.verify('totals_timed')"))
	second.Exec("SELECT pgtrickle.drop_stream_table('totals_commit')")
	first.Exec(newOrder)
}
