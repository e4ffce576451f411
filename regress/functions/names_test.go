package functions_test

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// In each case, DDL makes a name in the body stand for another object, and the function itself is left alone.
func TestNamesInABodyAreFollowed(t *testing.T) {
	const body = define + "LANGUAGE sql AS "
	for name, test := range map[string]struct{ setup, ddl string }{
		"functions": {
			"CREATE FUNCTION g(int) RETURNS int RETURN 9; CREATE FUNCTION h(int) RETURNS int RETURN 1;" + body + "'SELECT g(n) - h(n)'",
			"ALTER FUNCTION g RENAME TO x; ALTER FUNCTION h RENAME TO g; ALTER FUNCTION x RENAME TO h",
		},
		"tables": {
			"CREATE TABLE other AS SELECT 9 AS rate;" + body + "'SELECT (SELECT rate FROM rates) - (SELECT rate FROM other)'",
			"ALTER TABLE rates RENAME TO x; ALTER TABLE other RENAME TO rates; ALTER TABLE x RENAME TO other",
		},
		"columns": {
			"ALTER TABLE rates ADD fee int DEFAULT 9;" + body + "'SELECT rate - fee FROM rates'",
			"ALTER TABLE rates RENAME rate TO x; ALTER TABLE rates RENAME fee TO rate; ALTER TABLE rates RENAME x TO fee",
		},
		"field of a record": {
			define + "LANGUAGE plpgsql AS 'DECLARE r record; BEGIN SELECT * INTO r FROM rates; RETURN length(to_json(r)::text); END'",
			"ALTER TABLE rates RENAME note TO comment",
		},
		"schemas": {
			"CREATE SCHEMA live; CREATE SCHEMA next; CREATE TABLE live.t AS SELECT 1 AS v; CREATE TABLE next.t AS SELECT 2 AS v;" + body + "'TABLE live.t'",
			"ALTER SCHEMA live RENAME TO old; ALTER SCHEMA next RENAME TO live",
		},
		"operator": {
			`CREATE FUNCTION g(int) RETURNS int RETURN 1; CREATE OPERATOR ### (rightarg = int, function = g);
			CREATE FUNCTION h(numeric) RETURNS int RETURN 2; CREATE OPERATOR ### (rightarg = numeric, function = h);` + body + "'SELECT ### n'",
			"DROP OPERATOR ### (NONE, int)",
		},
		"aggregate": {
			"CREATE AGGREGATE g(int) (sfunc = int4pl, stype = int); CREATE AGGREGATE g(bigint) (sfunc = int8mul, stype = bigint);" +
				body + "'SELECT g(v)::int FROM (VALUES (n), (3)) t (v)'",
			"ALTER AGGREGATE g(int) RENAME TO h",
		},
		"type": {
			"CREATE DOMAIN price AS numeric(5, 0);" + body + "'SELECT ((n / 7.0)::price * 100)::int'",
			"DROP DOMAIN price; CREATE DOMAIN price AS numeric(5, 2)",
		},
	} {
		t.Run(name, func(t *testing.T) {
			db := database(t, shop, test.setup)
			create(db, "st", called, "manual")
			create(db, "at_commit", called, "on_commit")
			db.Exec(test.ddl)
			db.RequireEqual("at_commit", called)
			requireRefresh(t, db, "st", called, "SCHEMA_CHANGED")
			db.Exec(newOrders)
			db.RequireEqual("at_commit", called)
			requireRefresh(t, db, "st", called, "DIFFERENTIAL")
		})
	}
}

// No write follows the DDL, and every session has run the body before it.
func TestWorkerFollowsWhatABodyMeans(t *testing.T) {
	const (
		query     = "SELECT id, f(amount, tenant) FROM orders"
		functions = "CREATE FUNCTION a.g(int) RETURNS int RETURN 1; CREATE FUNCTION b.g(int) RETURNS int RETURN 2;"
		domains   = "CREATE DOMAIN a.d AS numeric(5, 2); CREATE DOMAIN b.d AS int;"
		searches  = "CREATE TEXT SEARCH CONFIGURATION a.c (copy = simple); CREATE TEXT SEARCH CONFIGURATION b.c (copy = english);"
		enum      = "CREATE TYPE e AS ENUM ('b');"
		safely    = "; EXCEPTION WHEN others THEN RETURN 'bad'"
	)
	for name, test := range map[string]struct{ setup, body, ddl string }{
		"new function": {"CREATE FUNCTION b.g(int) RETURNS int RETURN 2;", "RETURN g(n)", "CREATE FUNCTION a.g(int) RETURNS int RETURN 1"},
		"operator over built-in function": {
			"CREATE OPERATOR b.## (leftarg = int, rightarg = int, function = int4pl);", "RETURN n ## 5",
			"CREATE OPERATOR a.## (leftarg = int, rightarg = int, function = int4mul)",
		},
		"collation":                {`CREATE COLLATION b.k FROM "C";`, "RETURN s < 'B' COLLATE k", "CREATE COLLATION a.k (provider = icu, locale = 'en')"},
		"dropped configuration":    {searches, "RETURN to_tsvector('c', s)", "DROP TEXT SEARCH CONFIGURATION a.c"},
		"renamed configuration":    {searches, "RETURN to_tsvector('c', s)", "ALTER TEXT SEARCH CONFIGURATION a.c RENAME TO x"},
		"dropped domain":           {domains, "RETURN n::d", "DROP DOMAIN a.d"},
		"renamed domain":           {domains, "RETURN n::d", "ALTER DOMAIN a.d RENAME TO x"},
		"row type":                 {"CREATE DOMAIN b.d AS text;", "RETURN ('(' || n || ' )')::d", "CREATE TABLE a.d (k int)"},
		"revoked schema":           {functions, "RETURN g(n)", "REVOKE USAGE ON SCHEMA a FROM PUBLIC"},
		"granted schema":           {functions + "REVOKE USAGE ON SCHEMA a FROM PUBLIC;", "RETURN g(n)", "GRANT USAGE ON SCHEMA a TO PUBLIC"},
		"caught label":             {enum, "RETURN s::e" + safely, "ALTER TYPE e ADD VALUE 'a'"},
		"caught label and a write": {enum, "RETURN s::e" + safely, "BEGIN; ALTER TYPE e ADD VALUE 'a';" + newOrders + "; COMMIT"},
		"caught constraint":        {domains, "RETURN n::d" + safely, "ALTER DOMAIN a.d ADD CHECK (VALUE < 2)"},
		"caught privilege":         {functions, "RETURN g(n)" + safely, "REVOKE EXECUTE ON FUNCTION a.g FROM PUBLIC"},
	} {
		t.Run(name, func(t *testing.T) {
			db := database(t, shop, "CREATE SCHEMA a; CREATE SCHEMA b; GRANT USAGE ON SCHEMA a, b TO PUBLIC;", test.setup,
				"CREATE FUNCTION f(n int, s text) RETURNS text SET search_path = a, b, public, pg_temp LANGUAGE plpgsql AS $$ BEGIN "+test.body+"; END $$")
			role, owner := analyst(db, "orders")
			create(owner, "timed", query, "100 ms")
			create(owner, "at_commit", query, "on_commit")
			db.Exec(newOrders)
			owner.WaitEqual("timed", query)
			const oldRows = query + " WHERE id <= 3"
			before := owner.Rows(oldRows)

			db.Exec(test.ddl)
			fresh := db.As(role)
			require.NotEqual(t, before, fresh.Rows(oldRows))
			fresh.WaitEqual("timed", query)
			fresh.WaitEqual("at_commit", query)
			db.Exec(newOrders)
			fresh.WaitEqual("timed", query)
			fresh.WaitEqual("at_commit", query)
		})
	}
}

func TestNewLabelCostsNothingUnlessErrorsAreCaught(t *testing.T) {
	db := database(t, shop, "CREATE TYPE e AS ENUM ('1', '2', '30');", define+"LANGUAGE plpgsql AS 'BEGIN RETURN n::text::e::text; END'")
	create(db, "st", called, "manual")
	db.Exec("ALTER TYPE e ADD VALUE '4'")
	requireRefresh(t, db, "st", called, "NO_CHANGES")
}

func TestUnreadColumnOfALookupTableCostsNothing(t *testing.T) {
	db := database(t, shop, lookup)
	create(db, "st", called, "manual")
	db.Exec("ALTER TABLE rates ADD extra int; ALTER TABLE rates RENAME note TO comment; ALTER TABLE rates DROP comment")
	requireRefresh(t, db, "st", called, "NO_CHANGES")
}

func TestDroppingAFunctionThatABodyCallsWarns(t *testing.T) {
	db := database(t, shop, "CREATE FUNCTION g(int) RETURNS int RETURN 1;", define+"LANGUAGE sql AS 'SELECT g(n)'")
	create(db, "st", called, "manual")
	db.Exec("DROP FUNCTION g")
	require.Contains(t, notices(db), "WARNING: stream table public.st can now only be refreshed in FULL")
}
