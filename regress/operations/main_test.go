// Package operations_test puts stream tables through what administrators do to
// a database: DDL, backups, upgrades, grants and replication.
package operations_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/pg-trickle/pg_trickle/regress/harness"
)

func TestMain(m *testing.M) { harness.Main(m, "wal_level = logical", "max_connections = 200") }

const (
	ordersTable = `CREATE TABLE orders (id serial PRIMARY KEY, region int NOT NULL, amount int NOT NULL, note text);`
	ordersRows  = `INSERT INTO orders (region, amount) SELECT g % 5, g FROM generate_series(1, 100) g;`
	newOrder    = `INSERT INTO orders (region, amount) VALUES (1, 7)`
	totals      = "SELECT region, sum(amount) AS total, count(*) AS n FROM orders GROUP BY region"
)

// targets has the three ways to maintain a table, by the suffix that a trio gives each.
var targets = []struct{ suffix, target string }{{"_manual", "manual"}, {"_commit", "on_commit"}, {"_timed", "100 ms"}}

// A trio is one query, maintained in each of the three ways. Its mode is pinned,
// so every FULL refresh in its history was forced.
type trio struct {
	t           *testing.T
	db          *harness.Conn
	name, query string
}

func maintain(t *testing.T, db *harness.Conn, name, query string) trio {
	t.Helper()
	for _, way := range targets {
		create(db, name+way.suffix, query, way.target)
	}
	return trio{t, db, name, query}
}

func create(db *harness.Conn, name, query, target string) {
	db.Exec("SELECT pgtrickle.create_stream_table($1, $2, $3::text, 'DIFFERENTIAL')", name, query, target)
}

func refresh(db *harness.Conn, name string) string {
	return db.Text("SELECT pgtrickle.refresh_stream_table($1)", name)
}

// in returns the same tables in another database or session.
func (s trio) in(db *harness.Conn) trio {
	s.db = db
	return s
}

// after runs statements, and requires all three tables to follow.
func (s trio) after(sql string) {
	s.t.Helper()
	s.db.Exec(sql)
	s.requireEqual()
}

func (s trio) requireEqual() {
	s.t.Helper()
	s.db.RequireEqual(s.name+"_commit", s.query)
	refresh(s.db, s.name+"_manual")
	s.db.RequireEqual(s.name+"_manual", s.query)
	s.db.WaitFor("SELECT pgtrickle.wait_until_fresh($1)", s.name+"_timed")
	s.db.RequireEqual(s.name+"_timed", s.query)
}

// awaitWorker waits until the worker has refilled the tables that are not manual.
func (s trio) awaitWorker() {
	s.t.Helper()
	s.db.WaitFor("SELECT count(*) = 2 FROM pgtrickle.freshness() WHERE stream_table IN ($1, $2) AND status <> 'initializing'",
		s.name+"_commit", s.name+"_timed")
	s.db.WaitFor("SELECT pgtrickle.wait_until_fresh($1)", s.name+"_commit")
	s.db.WaitEqual(s.name+"_commit", s.query)
	s.db.WaitEqual(s.name+"_timed", s.query)
	s.requireEqual()
}

// requireDifferentialAfter also requires that a write was applied differentially.
func (s trio) requireDifferentialAfter(write string) {
	s.t.Helper()
	// The history would not do, since it has only a sample of a burst of refreshes at commit.
	const count = `SELECT total_diff_refreshes FROM pgtrickle.pg_stat_pgtrickle WHERE format('%I.%I', schema_name, table_name)::regclass = $1::text::regclass`
	var before []int
	for _, way := range targets {
		before = append(before, harness.Value[int](s.db, count, s.name+way.suffix))
	}
	s.after(write)
	for i, way := range targets {
		require.Greater(s.t, harness.Value[int](s.db, count, s.name+way.suffix), before[i],
			"%s: FULL for %v", s.name+way.suffix, fullReasons(s.db, s.name+way.suffix))
	}
}

// requireFull lists the reasons of all FULL refreshes since the first.
func (s trio) requireFull(reasons ...string) {
	s.t.Helper()
	for _, way := range targets {
		require.Equal(s.t, strings.Join(reasons, " "), strings.Join(fullReasons(s.db, s.name+way.suffix), " "), s.name+way.suffix)
	}
}

func fullReasons(db *harness.Conn, table string) []string {
	return db.Rows(`SELECT reason FROM pgtrickle.pgt_refresh_history
		WHERE pgt_name = $1 AND refresh_mode = 'FULL' AND reason <> 'FIRST_REFRESH' AND error IS NULL ORDER BY started_at`, table)
}

func database(t *testing.T, setup ...string) *harness.Conn {
	t.Helper()
	t.Parallel()
	db := harness.NewDatabase(t)
	db.Exec(strings.Join(setup, "\n"))
	return db
}

// sibling creates another database in the same cluster, without the extension.
func sibling(t *testing.T, db *harness.Conn, options string) *harness.Conn {
	t.Helper()
	name, admin := unique("other"), db.Cluster.Connect(t, "postgres", "postgres")
	admin.Exec("CREATE DATABASE " + name + " " + options)
	t.Cleanup(func() { admin.Exec("DROP DATABASE " + name + " WITH (FORCE)") })
	return db.Cluster.Connect(t, name, "postgres")
}

// reconnect returns a session that is opened with a connection string of the test's own.
func reconnect(t *testing.T, db *harness.Conn, connString string) *harness.Conn {
	t.Helper()
	conn := db.Another()
	conn.Close()
	var err error
	conn.PG, err = pgx.Connect(context.Background(), connString)
	require.NoError(t, err)
	return conn
}

var names atomic.Int64

func unique(prefix string) string { return fmt.Sprintf("%s_%d", prefix, names.Add(1)) }

// newRole returns an ordinary role that may create tables in the schema public.
func newRole(db *harness.Conn) string {
	role := unique("role")
	db.Exec("CREATE ROLE " + role + " LOGIN; GRANT CREATE ON SCHEMA public TO " + role)
	return role
}

func notices(db *harness.Conn) string {
	var text strings.Builder
	for _, notice := range db.Notices {
		fmt.Fprintln(&text, notice.Severity+":", notice.Message, notice.Detail)
	}
	db.Notices = nil
	return text.String()
}

func copyIn(t *testing.T, db *harness.Conn, table, rows string) {
	t.Helper()
	_, err := db.PG.PgConn().CopyFrom(context.Background(), strings.NewReader(rows), "COPY "+table+" FROM STDIN")
	require.NoError(t, err)
}

// requireNothingLeft fails if anything of any stream table remains.
func requireNothingLeft(t *testing.T, db *harness.Conn) {
	t.Helper()
	require.Empty(t, db.Rows(`
		SELECT relname::text FROM pg_class WHERE relnamespace = 'pgtrickle_store'::regnamespace AND relkind <> 'c'
		UNION ALL SELECT tgname FROM pg_trigger WHERE tgname LIKE 'pgtrickle%'`))
	for _, table := range []string{"stream", "plan", "input", "progress", "history", "invalidation"} {
		require.Empty(t, db.Rows("SELECT relid FROM pgtrickle_internal."+table), table)
	}
}
