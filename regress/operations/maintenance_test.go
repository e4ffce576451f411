package operations_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pg-trickle/pg_trickle/regress/harness"
)

// everyTable lists the user's tables and the extension's, as a maintenance script would.
const everyTable = `SELECT format('%I.%I', schemaname, tablename) FROM pg_tables WHERE schemaname ~ '^(public|pgtrickle)' ORDER BY 1`

// An old snapshot holds each REINDEX at the point where the new index is built and not yet in use.
func TestReindexingConcurrentlyLosesNoChange(t *testing.T) {
	db := database(t, ordersTable, ordersRows)
	s := maintain(t, db, "totals", totals)
	reader, reindexer := db.Another(), db.Another()
	for _, table := range db.Rows(everyTable) {
		t.Log(table)
		reader.Exec(oldSnapshot)
		ended := make(chan error)
		go func() { ended <- reindexer.Try("REINDEX TABLE CONCURRENTLY " + table) }()
		db.WaitFor("SELECT phase = 'waiting for old snapshots' FROM pg_stat_progress_create_index WHERE datname = current_database()")
		db.Exec("INSERT INTO orders (region, amount) SELECT max(region) + 1, 1 FROM orders")
		reader.Exec("COMMIT")
		require.NoError(t, <-ended)
		s.requireEqual()
	}
	s.requireDifferentialAfter("UPDATE orders SET amount = amount + 1")
	s.requireFull()
}

// Guides to change data capture ask for this.
func TestEveryTableCanBeGivenAFullReplicaIdentity(t *testing.T) {
	db := database(t, ordersTable, ordersRows)
	s := maintain(t, db, "totals", totals)
	for _, table := range db.Rows(everyTable) {
		db.Exec("ALTER TABLE " + table + " REPLICA IDENTITY FULL")
	}
	s.requireDifferentialAfter(newOrder)
	s.requireFull()
}

func TestUnusualSessionSettingsChangeNothing(t *testing.T) {
	t.Parallel()
	db := harness.Start(t).NewDatabase(t)
	db.Exec(ordersTable + ordersRows + "UPDATE orders SET note = id % 7")
	s := maintain(t, db, "notes", "SELECT note, sum(amount::numeric) AS total, max(id) FROM orders GROUP BY note")
	for _, setting := range []string{"ignore_system_indexes=on", "quote_all_identifiers=on", "plpgsql.extra_errors=all"} {
		t.Log(setting)
		session := reconnect(t, db, db.Cluster.ConnString(db.Database, "postgres")+" "+setting)
		session.Exec(newOrder)
		require.Equal(t, "DIFFERENTIAL", refresh(session, "notes_manual"))
		session.Exec("SELECT pgtrickle.explain('notes_manual'), pgtrickle.health_check()")
		s.requireEqual()
		s.requireDifferentialAfter(newOrder)
		s.requireFull()
	}
}
