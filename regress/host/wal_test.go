package host_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pg-trickle/pg_trickle/regress/harness"
)

const bufferRows = "SELECT count(*) FROM pgtrickle_internal.change"

// writeBoth commits changes to both tables until their set is listed, so that later commits share a buffer row.
func writeBoth(t *testing.T, db *harness.Conn) {
	harness.WaitFor(t, "the set of sources to be listed", func() bool {
		for range 20 {
			db.Exec("UPDATE a SET v = v + 1 WHERE id = 1; UPDATE b SET v = v + 1 WHERE id = 2")
		}
		return harness.Value[bool](db, "SELECT EXISTS (SELECT FROM pgtrickle_internal.source_set)")
	})
}

func TestASharedBufferRowWaitsForTheConsumersOfEachSource(t *testing.T) {
	db := database(t, twoTables)
	queries := map[string]string{"of_a": "SELECT id, v FROM a", "of_b": "SELECT sum(v) FROM b", "of_both": joined}
	for name, query := range queries {
		create(db, name, query, "manual")
	}
	writeBoth(t, db)
	for name := range queries {
		refresh(db, name)
	}
	for _, order := range [][]string{{"of_a", "of_b", "of_both"}, {"of_both", "of_a", "of_b"}, {"of_b", "of_both", "of_a"}} {
		db.Exec("BEGIN; UPDATE a SET v = -v WHERE id < 4; SAVEPOINT s; DELETE FROM b; ROLLBACK TO s; UPDATE b SET v = -v WHERE id = 3; COMMIT")
		require.Equal(t, []string{"of_a|3", "of_b|1", "of_both|4"}, db.Rows("SELECT table_name, pending_rows FROM pgtrickle.pg_stat_pgtrickle ORDER BY 1"))
		for _, name := range order {
			db.Exec("SELECT pgtrickle_internal.sweep()")
			require.Equal(t, "1", db.Text(bufferRows))
			require.Equal(t, "DIFFERENTIAL", refresh(db, name))
			db.RequireEqual(name, queries[name])
		}
		db.WaitFor("SELECT NOT pgtrickle_internal.sweep()")
	}
}

func TestASharedBufferRowOutlivesOneOfItsSources(t *testing.T) {
	db := database(t, twoTables)
	const query = "SELECT id, v FROM a"
	create(db, "of_a", query, "manual")
	create(db, "of_b", "SELECT sum(v) FROM b", "manual")
	writeBoth(t, db)
	db.Exec("UPDATE a SET v = 0; UPDATE b SET v = 0")
	db.Exec("UPDATE a SET v = 7 WHERE id = 7; UPDATE b SET v = 7 WHERE id = 7")
	db.Exec("DROP TABLE b CASCADE")
	db.Exec("SELECT pgtrickle_internal.sweep()")
	require.Equal(t, "DIFFERENTIAL", refresh(db, "of_a"))
	db.RequireEqual("of_a", query)
	db.WaitFor("SELECT NOT pgtrickle_internal.sweep() AND NOT EXISTS (SELECT FROM pgtrickle_internal.source_set)")
}

func TestDeletingTheSetsOfSourcesCostsAFullRefresh(t *testing.T) {
	db := database(t, twoTables)
	create(db, "sums", joined, "manual")
	writeBoth(t, db)
	db.Exec("UPDATE a SET v = 7 WHERE id = 7; UPDATE b SET v = 7 WHERE id = 8")
	db.Exec("DELETE FROM pgtrickle_internal.source_set")
	require.Equal(t, "FULL", refresh(db, "sums"))
	db.RequireEqual("sums", joined)
}

func TestOnCommitTablesAloneWriteNoBufferRow(t *testing.T) {
	db := database(t, twoTables)
	const largest = "SELECT max(total) FROM sums"
	create(db, "sums", joined, "on_commit")
	create(db, "largest", largest, "on_commit")
	db.Exec("UPDATE a SET v = 1000 WHERE id = 1; UPDATE b SET v = 0 WHERE id = 2")
	requireIncrementallyEqual(t, db, "sums", joined)
	requireIncrementallyEqual(t, db, "largest", largest)
	require.Equal(t, "0", db.Text("SELECT pg_relation_size('pgtrickle_internal.change')"))

	const later = "SELECT sum(v) FROM b"
	create(db, "later", later, "manual")
	db.Exec("UPDATE a SET v = 2000 WHERE id = 1; UPDATE b SET v = 5 WHERE id = 2")
	require.Equal(t, "1", db.Text(bufferRows))
	require.Equal(t, "DIFFERENTIAL", refresh(db, "later"))
	db.RequireEqual("later", later)
}

func TestTheHistoryThinsOutOnlyALongBurstOfCommits(t *testing.T) {
	db := database(t, twoTables)
	create(db, "sums", joined, "on_commit")
	const (
		commits  = "DO $$ BEGIN FOR i IN 1 .. %d LOOP UPDATE a SET v = v + 1 WHERE id = 1; COMMIT; END LOOP; END $$"
		recorded = "SELECT count(*) FROM pgtrickle.pgt_refresh_history WHERE refresh_mode = 'DIFFERENTIAL'"
	)
	db.Exec(fmt.Sprintf(commits, 200))
	require.Equal(t, "200", db.Text(recorded))

	// However slow this machine is, the burst is used up once the IDs are an hour ahead of the clock.
	db.Exec("UPDATE pgtrickle_internal.history SET id = id + 3600e6")
	db.Exec(fmt.Sprintf(commits, 5))
	require.Equal(t, "200", db.Text(recorded))
	require.Equal(t, "205", db.Text("SELECT total_diff_refreshes FROM pgtrickle.pg_stat_pgtrickle"))

	db.Exec("TRUNCATE a")
	db.Exec("INSERT INTO a VALUES (1, 1)")
	require.Equal(t, []string{"DIFFERENTIAL", "FULL"}, db.Rows("SELECT refresh_mode FROM pgtrickle.pgt_refresh_history ORDER BY started_at DESC LIMIT 2"))
	db.RequireEqual("sums", joined)
}

func TestAWriteUsesTwoTransactionIDsUnderManyTables(t *testing.T) {
	db := database(t, twoTables)
	var tables string
	for i := range 8 {
		create(db, fmt.Sprint("total_", i), fmt.Sprintf("SELECT sum(v + %d) FROM a", i), "on_commit")
		tables += fmt.Sprintf(" UNION SELECT xmin::text FROM total_%d", i)
	}
	db.Exec("UPDATE a SET v = 0 WHERE id = 1")
	require.Len(t, db.Rows("SELECT xmin::text FROM a WHERE id = 1"+tables), 2)
}

// The commit leaves a row that gives only its time, which a table that has taken its changes will never read.
func TestSweepDeletesTheTimeOfACommitThatRefreshedItsOwnWrites(t *testing.T) {
	db := database(t, twoTables)
	create(db, "early", joined, "manual")
	create(db, "late", joined, "manual")
	db.Exec("BEGIN; UPDATE a SET v = 0 WHERE id = 1; SELECT pgtrickle.refresh_stream_table('early'); COMMIT")
	db.Exec("SELECT pgtrickle_internal.sweep()")
	require.Equal(t, "2", db.Text(bufferRows))

	require.Equal(t, "DIFFERENTIAL", refresh(db, "late"))
	db.WaitFor("SELECT NOT pgtrickle_internal.sweep()")
	db.RequireEqual("early", joined)
	db.RequireEqual("late", joined)
}
