package operations_test

import (
	"flag"
	"fmt"
	"strings"
	"testing"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pg-trickle/pg_trickle/regress/harness"
)

func backend(t *testing.T, db *harness.Conn) procfs.Proc {
	t.Helper()
	process, err := procfs.NewProc(int(db.PG.PgConn().PID()))
	require.NoError(t, err)
	return process
}

// cpuSeconds counts the backend and the children that it has waited for. Load does not change it.
func cpuSeconds(t *testing.T, db *harness.Conn) float64 {
	t.Helper()
	stat, err := backend(t, db).Stat()
	require.NoError(t, err)
	return stat.CPUTime() + float64(stat.CUTime+stat.CSTime)/100
}

func TestInputPastTheLimitsIsRefusedCheaply(t *testing.T) {
	db := database(t, ordersTable, `CREATE VIEW wide0 AS SELECT id FROM orders; CREATE VIEW deep0 AS SELECT id FROM orders;
		DO $$ BEGIN FOR i IN 1..150 LOOP
			EXECUTE format('CREATE VIEW deep%s AS SELECT id FROM deep%s', i, i - 1);
			CONTINUE WHEN i > 40;
			EXECUTE format('CREATE VIEW wide%s AS SELECT id FROM wide%s UNION ALL SELECT id FROM wide%2$s', i, i - 1);
		END LOOP; END $$`)
	limit(t, db.Cluster, backend(t, db).PID, "--data=1000000000")
	nest := func(before, after string, levels int) string {
		return strings.Repeat(before, levels) + "SELECT id FROM orders" + strings.Repeat(after, levels)
	}
	for name, c := range map[string]struct{ query, message string }{
		"a long text":              {"SELECT 1 --" + strings.Repeat("x", 1<<20), "1 MB"},
		"a very long text":         {"SELECT 1" + strings.Repeat(",1", 10<<20), "1 MB"},
		"one source too many":      {nest("SELECT id FROM orders UNION ", "", 64), "64 source"},
		"a long union":             {nest("SELECT id FROM orders UNION ", "", 30000), "64 source|stack depth"},
		"a wide join":              {"SELECT 1 FROM orders" + strings.Repeat(", orders", 100000), "64 source"},
		"sources behind views":     {"TABLE wide40", "64 source"},
		"sources named like a CTE": {"WITH x AS (WITH orders AS (SELECT) SELECT) SELECT 1 FROM orders" + aliases(40000), "64 source"},
		"one level too many":       {nest("SELECT id FROM (", ") s", 100), "100 levels"},
		"deep subqueries":          {nest("SELECT (", ")", 2000), "100 levels"},
		"levels behind views":      {"TABLE deep150", "100 levels"},
		"bottomless parentheses":   {nest("(", ")", 400000), "memory exhausted"},
		"a bottomless expression":  {"SELECT 1" + strings.Repeat("+1", 400000), "stack depth"},
	} {
		for _, call := range []string{"create_stream_table('st', $1)", "preview_stream_table($1)"} {
			before := cpuSeconds(t, db)
			assert.Regexp(t, c.message, db.Fails("SELECT pgtrickle."+call, c.query).Message, name)
			assert.Less(t, cpuSeconds(t, db)-before, 1.0, name)
		}
	}
	requireNothingLeft(t, db)
	create(db, "st", nest("SELECT id FROM (", ") s", 99), "manual")
	create(db, "st2", nest("SELECT id FROM orders UNION ALL ", "", 63), "manual")
}

func aliases(count int) string {
	var list strings.Builder
	for i := range count {
		fmt.Fprintf(&list, ", orders o%d", i)
	}
	return list.String()
}

var (
	hugeRows   = flag.Int("rows", 300000, "rows that TestHugeTransaction changes at once")
	hugeBudget = flag.Int("budget", 8, "its memory_budget_mb")
)

// overheadMB is what docs/OPERATIONS.md allows a refreshing process beyond the budget.
const overheadMB = 32

// The kernel refuses the refreshing backend any more memory, and that would be an error.
func TestHugeTransactionRefreshesWithinTheBudget(t *testing.T) {
	t.Parallel()
	db := harness.Start(t, fmt.Sprintf("pg_trickle.memory_budget_mb = %d", *hugeBudget), "pg_trickle.enabled = off").NewDatabase(t)
	db.Exec(`CREATE TABLE regions AS SELECT g AS id, 'region ' || g AS name FROM generate_series(0, 999) g;
		CREATE TABLE orders (id int, region int, amount int)`)
	queries := map[string]string{
		"groups": "SELECT id / 4 AS bucket, sum(amount) FROM orders GROUP BY 1",
		"named":  "SELECT o.id, r.name FROM orders o JOIN regions r ON r.id = o.region",
	}
	for name, query := range queries {
		create(db, name, query, "manual")
	}
	db.Exec("INSERT INTO orders SELECT g, g % 1000, g FROM generate_series(1, $1::int) g", *hugeRows)
	for name := range queries {
		session := db.Another()
		limit(t, db.Cluster, backend(t, session).PID, fmt.Sprintf("--data=%d", (*hugeBudget+overheadMB)<<20))
		require.Equal(t, "DIFFERENTIAL", refresh(session, name))
		require.Equal(t, "0|0", session.Text("SELECT * FROM pgtrickle.verify($1)", name))
	}
}
