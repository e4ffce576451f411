package operations_test

import (
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/pg-trickle/pg_trickle/regress/harness"
)

// analyst returns a role with just the rights that a stream table over orders needs.
func analyst(db *harness.Conn) (string, *harness.Conn) {
	role := newRole(db)
	db.Exec("GRANT SELECT, TRIGGER ON orders TO " + role)
	return role, db.As(role)
}

func TestOrdinaryRolesCreateWriteAndDrop(t *testing.T) {
	db := database(t, ordersTable, ordersRows)
	role, clerk := newRole(db), newRole(db)
	owner := db.As(role)
	for _, privilege := range []string{"SELECT", "TRIGGER"} {
		require.Equal(t, "42501", owner.Fails("SELECT pgtrickle.create_stream_table('totals', $1)", totals).Code)
		db.Exec("GRANT " + privilege + " ON orders TO " + role)
	}
	s := maintain(t, owner, "totals", totals)

	db.Exec("GRANT INSERT ON orders TO " + clerk)
	writer := db.As(clerk)
	writer.Exec("INSERT INTO orders VALUES (500, 1, 1)")
	s.requireEqual()
	s.requireFull()
	for _, call := range []string{"refresh_stream_table", "verify", "alter_stream_table", "drop_stream_table"} {
		require.Equal(t, "42501", writer.Fails("SELECT pgtrickle."+call+"('totals_manual')").Code, call)
	}

	db.Exec("REVOKE ALL ON orders FROM " + role)
	owner.Exec("SELECT pgtrickle.drop_stream_table('totals_manual'); DROP TABLE totals_commit, totals_timed")
	requireNothingLeft(t, db)
}

func TestQueryRunsAsItsOwnerWhoeverRefreshes(t *testing.T) {
	db := database(t, ordersTable, ordersRows)
	role, owner := analyst(db)
	owner.Exec(`CREATE FUNCTION scribble() RETURNS void LANGUAGE sql AS 'CREATE TEMP TABLE scratch ()';
		CREATE FUNCTION context(int) RETURNS text IMMUTABLE LANGUAGE plpgsql AS $$
		BEGIN
			EXECUTE format('SELECT %I()', 'scribble'); -- built, so that the label decides
			RETURN 'unrestricted';
		EXCEPTION WHEN insufficient_privilege THEN
			RETURN current_user || ': ' || current_setting('search_path');
		END $$`)
	s := maintain(t, owner, "who", "SELECT context(id) FROM orders")
	s.query = "SELECT '" + role + ": pg_catalog, public, pg_temp' FROM public.orders"
	s.in(db).requireDifferentialAfter("SET search_path = pg_temp, information_schema, public; " + newOrder)
}

func TestRevokedRightsStopRefreshesUntilGranted(t *testing.T) {
	for _, privilege := range []string{"SELECT", "TRIGGER"} {
		t.Run(privilege, func(t *testing.T) {
			db := database(t, ordersTable, ordersRows)
			role, owner := analyst(db)
			create(owner, "totals", totals, "100 ms")
			db.Exec(newOrder)
			db.WaitEqual("totals", totals)
			before := db.Text("TABLE totals ORDER BY 1")

			db.Exec("REVOKE " + privilege + " ON orders FROM " + role + "; " + newOrder)
			owner.WaitFor("SELECT bool_or(detail LIKE '%permission denied for table orders%') FROM pgtrickle.health_check()")
			require.Equal(t, "42501", db.Fails("SELECT pgtrickle.refresh_stream_table('totals')").Code)
			require.Equal(t, before, db.Text("TABLE totals ORDER BY 1"))

			db.Exec("GRANT " + privilege + " ON orders TO " + role)
			db.WaitEqual("totals", totals)
		})
	}
}

func TestColumnGrantsSuffice(t *testing.T) {
	db := database(t, ordersTable, ordersRows)
	role := newRole(db)
	db.Exec("GRANT SELECT (region, amount), TRIGGER ON orders TO " + role)
	owner := db.As(role)
	require.Equal(t, "42501", owner.Fails("SELECT pgtrickle.create_stream_table('st', 'SELECT note FROM orders')").Code)
	for name, query := range map[string]string{
		"tops":  "SELECT region, max(amount) FROM orders GROUP BY region",
		"pairs": "SELECT a.region, b.amount FROM orders a LEFT JOIN orders b ON b.amount = a.amount + 1",
	} {
		s := maintain(t, owner, name, query).in(db)
		s.requireDifferentialAfter("DELETE FROM orders WHERE id = (SELECT max(id) FROM orders)")
		s.requireFull()
	}
}

func TestRowSecurityGivesTheOwnersView(t *testing.T) {
	db := database(t, ordersTable, ordersRows)
	role, owner := analyst(db)
	owner.Exec("SELECT pgtrickle.create_stream_table('earlier', $1, '100 ms')", totals)
	db.Exec("ALTER TABLE orders ENABLE ROW LEVEL SECURITY; CREATE POLICY mine ON orders TO " + role + " USING (region = 1 AND now() IS NOT NULL)")
	owner.Exec("SELECT pgtrickle.create_stream_table('later', $1, '100 ms')", totals)
	require.Contains(t, notices(owner), "row-level security")
	for _, change := range []string{ordersRows, "ALTER POLICY mine ON orders USING (region = 2 AND now() IS NOT NULL)"} {
		db.Exec(change)
		owner.WaitEqual("earlier", totals)
		owner.WaitEqual("later", totals)
		require.Equal(t, "1", owner.Text("SELECT count(*) FROM earlier"))
	}
	require.Empty(t, db.Rows("SELECT relname FROM pg_class WHERE relnamespace = 'pgtrickle_store'::regnamespace AND relkind = 'r'"))
}

func TestLosingBypassRLSHidesRowsWithNoWrite(t *testing.T) {
	db := database(t, ordersTable, ordersRows)
	role, owner := analyst(db)
	db.Exec("ALTER ROLE " + role + " BYPASSRLS; ALTER TABLE orders ENABLE ROW LEVEL SECURITY; CREATE POLICY mine ON orders USING (region = 1)")
	owner.Exec("SELECT pgtrickle.create_stream_table('totals', $1, '100 ms')", totals)
	owner.WaitFor("SELECT pgtrickle.wait_until_fresh('totals') AND count(*) > 1 FROM totals")
	db.Exec("ALTER ROLE " + role + " NOBYPASSRLS")
	owner.WaitFor("SELECT count(*) = 1 FROM totals")

	db.Exec("BEGIN; ALTER ROLE " + role + " BYPASSRLS; PREPARE TRANSACTION '" + role + "'")
	db.Exec("COMMIT PREPARED '" + role + "'")
	owner.WaitFor("SELECT count(*) > 1 FROM totals")
}

func TestNothingLeaksToOtherRoles(t *testing.T) {
	db := sibling(t, database(t), "")
	role := newRole(db)
	db.Exec(`ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO PUBLIC, ` + role + `;
		ALTER DEFAULT PRIVILEGES GRANT ALL ON SCHEMAS TO PUBLIC, ` + role + `;
		ALTER DEFAULT PRIVILEGES GRANT ALL ON FUNCTIONS TO ` + role + `;
		CREATE EXTENSION pg_trickle;` + ordersTable + ordersRows)
	create(db, "secret", "SELECT region, sum(100 / amount) FROM orders GROUP BY region", "100 ms")
	db.Exec("REVOKE ALL ON orders, secret FROM PUBLIC, " + role + "; UPDATE orders SET amount = 0 WHERE id = 1")
	db.WaitFor("SELECT last_error IS NOT NULL FROM pgtrickle.pg_stat_pgtrickle")

	other := db.As(role)
	require.Empty(t, other.Rows(`
		SELECT relname::text FROM pg_class WHERE relnamespace::regnamespace::text LIKE 'pgtrickle\_%' AND relkind IN ('r', 'v', 'S')
			AND has_table_privilege(oid, 'SELECT, INSERT, UPDATE, DELETE, TRUNCATE, TRIGGER')
		UNION ALL SELECT proname FROM pg_proc WHERE pronamespace = 'pgtrickle_internal'::regnamespace AND has_function_privilege(oid, 'EXECUTE')
		UNION ALL SELECT nspname FROM pg_namespace WHERE nspname LIKE 'pgtrickle%' AND has_schema_privilege(oid, 'CREATE')`))
	reports := []string{"stream_tables", "pg_stat_pgtrickle", "pgt_refresh_history", "freshness()",
		"recommend_refresh_mode_all()", "health_check() WHERE stream_table IS NOT NULL"}
	for _, report := range reports {
		require.Empty(t, other.Rows("SELECT * FROM pgtrickle."+report), report)
	}
	for _, call := range []string{"explain", "explain_json", "refresh_efficiency", "recommend_refresh_mode", "recommend_target_freshness", "wait_until_fresh"} {
		require.Equal(t, "42501", other.Fails("SELECT pgtrickle."+call+"('secret')").Code, call)
	}
	require.Equal(t, "42501", other.Fails("SELECT pgtrickle.preview_stream_table('TABLE orders')").Code)

	db.Exec("GRANT pg_monitor TO " + role)
	for _, report := range reports {
		require.NotEmpty(t, other.Rows("SELECT * FROM pgtrickle."+report), report)
	}
}

func TestOwnershipCanBeHandedOverAndDropped(t *testing.T) {
	db := database(t, ordersTable, ordersRows)
	first, owner := analyst(db)
	second, _ := analyst(db)
	third, _ := analyst(db)
	s := maintain(t, owner, "totals", totals)
	db.Exec("REASSIGN OWNED BY " + first + " TO " + second + "; DROP OWNED BY " + first + "; DROP ROLE " + first)
	s.in(db).requireDifferentialAfter(newOrder)
	for _, way := range targets {
		db.Exec("ALTER TABLE totals" + way.suffix + " OWNER TO " + third)
	}
	db.Exec("DROP OWNED BY " + second + "; DROP ROLE " + second)
	s.in(db).requireDifferentialAfter(newOrder)
	db.As(third).Exec("DROP OWNED BY CURRENT_USER")
	requireNothingLeft(t, db)
	db.Exec(newOrder)
}

func TestOddNamesStayText(t *testing.T) {
	for encoding, letter := range map[string]string{"UTF8": "é", "LATIN1": "é", "SQL_ASCII": "é", "EUC_JP": "表"} {
		t.Run(encoding, func(t *testing.T) {
			db := sibling(t, database(t), "TEMPLATE template0 LOCALE 'C' ENCODING "+encoding)
			db.Exec("SET client_encoding = UTF8; CREATE EXTENSION pg_trickle")
			odd := func(stem string) string {
				name := stem + "\"'; --%s %I $1 $$ \\ {x}\n" + letter
				return pgx.Identifier{name + strings.Repeat("x", 63-len(name))}.Sanitize()
			}
			role, schema, column, function := pgx.Identifier{unique("o'%s\" ")}.Sanitize(), odd("schema"), odd("column"), odd("function")
			source, result := schema+"."+odd("source"), schema+"."+odd("result")
			query := "SELECT " + column + ", max(" + schema + "." + function + "(id)) AS " + odd("max") + " FROM " + source +
				" WHERE " + column + " <> '%s\\''" + letter + "' GROUP BY 1"
			db.Exec("CREATE ROLE " + role + "; CREATE SCHEMA " + schema + " AUTHORIZATION " + role + "; SET ROLE " + role +
				"; CREATE TABLE " + source + " (id serial, " + column + " text); SET search_path = " + schema +
				"; CREATE FUNCTION " + function + "(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT $1 -- " + letter + "'")
			create(db, result, query, "100 ms")
			insert := "INSERT INTO " + source + " VALUES (DEFAULT, '" + letter + "')"
			db.Exec(insert)
			db.WaitEqual(result, query)
			require.Equal(t, "1", db.Text("SELECT total_diff_refreshes FROM pgtrickle.pg_stat_pgtrickle"))
			db.Exec("SELECT pgtrickle.explain($1), pgtrickle.health_check()", result)

			to := sibling(t, db, "TEMPLATE template0 LOCALE 'C' ENCODING "+encoding)
			runScript(to, dump(db))
			to.Exec("SET client_encoding = UTF8")
			to.Exec(insert)
			to.WaitEqual(result, query)
			to.Exec("SELECT pgtrickle.drop_stream_table($1)", result)
			requireNothingLeft(t, to)
		})
	}
}

func TestWriterLearnsWhoseRightsAreMissing(t *testing.T) {
	db := database(t, ordersTable)
	role, owner := analyst(db)
	create(owner, "totals", totals, "on_commit")
	db.Exec("REVOKE SELECT ON orders FROM " + role)
	require.Regexp(t, "totals.*"+role, db.Fails(newOrder).Where)
	db.Exec("SELECT pgtrickle.alter_stream_table('totals', paused => true)")
	db.Exec(newOrder)
}
