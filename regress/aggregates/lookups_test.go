package aggregates

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pg-trickle/pg_trickle/regress/harness"
)

// Half of the groups share the first key, so an index on that key alone would read thousands.
func TestAJoinFindsGroupsByAllOfTheirTextKeys(t *testing.T) {
	t.Parallel()
	db := harness.NewDatabase(t)
	db.Exec(`CREATE TABLE r AS SELECT (i % 2)::text AS region, (i / 4)::text AS brand, i / 2 % 2 AS year, i AS amount FROM generate_series(1, 8000) i; ANALYZE r`)
	const query = `WITH totals AS (SELECT region, brand, year, sum(amount) AS total FROM r GROUP BY 1, 2, 3)
		SELECT a.region, a.brand, a.total - b.total AS growth FROM totals a JOIN totals b USING (region, brand) WHERE a.year = b.year + 1`
	const rowsRead = `SELECT sum(seq_tup_read + coalesce(idx_tup_fetch, 0))::bigint FROM pg_stat_xact_all_tables WHERE schemaname = 'pgtrickle_store'`
	create(db, query)
	db.Exec(`UPDATE r SET amount = 0 WHERE amount = 77`)
	db.Exec(`BEGIN`)
	before := harness.Value[int64](db, rowsRead)
	refresh(t, db)
	assert.Less(t, harness.Value[int64](db, rowsRead)-before, int64(100))
	db.Exec(`COMMIT`)
	db.RequireEqual("st", query)
}

// Without statistics, the planner expects a range to keep 5 of 1,000 rows.
func TestThePlannerHasStatisticsOfTheChanges(t *testing.T) {
	t.Parallel()
	db := harness.NewDatabase(t)
	const query = `SELECT x FROM r WHERE x BETWEEN 0 AND 12345`
	db.Exec(`CREATE TABLE r (x int)`)
	create(db, query)
	db.Exec(`INSERT INTO r SELECT generate_series(1, 1000)`)
	db.Exec(`LOAD 'auto_explain'; SET auto_explain.log_min_duration = 0; SET auto_explain.log_nested_statements = on`)
	refresh(t, db)
	assert.Regexp(t, `Named Tuplestore Scan .* rows=(9\d\d|1000) .*\n.*Filter: .*12345`, db.Cluster.Log())
	db.RequireEqual("st", query)
}

// The planner gives a column's common values to the operator that it estimates.
func TestStatisticsShowNoRowThatAPolicyHides(t *testing.T) {
	t.Parallel()
	db := harness.NewDatabase(t)
	db.Exec(`CREATE ROLE curious;
		CREATE TABLE r (id serial, secret int, visible boolean);
		ALTER TABLE r ENABLE ROW LEVEL SECURITY;
		CREATE POLICY only_visible ON r USING (visible);
		GRANT SELECT, TRIGGER ON r TO curious;
		GRANT CREATE ON SCHEMA public TO curious;
		CREATE FUNCTION peek(a int, b int) RETURNS boolean IMMUTABLE STRICT LANGUAGE plpgsql AS $$ BEGIN RAISE LOG 'peeked at %', a; RETURN true; END $$;
		CREATE OPERATOR === (function = peek, leftarg = int, rightarg = int, restrict = eqsel);
		SET ROLE curious`)
	create(db, `SELECT id FROM r WHERE secret === 0`)
	db.Exec(`RESET ROLE; INSERT INTO r (secret, visible) VALUES (4242, false), (4242, false), (7, true)`)
	refresh(t, db)
	require.Contains(t, db.Cluster.Log(), "peeked at 7")
	assert.NotContains(t, db.Cluster.Log(), "peeked at 4242")
}
