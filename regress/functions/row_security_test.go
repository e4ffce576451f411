package functions_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	totals   = "SELECT tenant, sum(amount) AS total, max(amount) AS largest FROM orders GROUP BY tenant"
	secure   = "ALTER TABLE orders ENABLE ROW LEVEL SECURITY;"
	byTenant = "CREATE POLICY own ON orders USING (tenant = current_setting('app.tenant', true));"
)

func TestPolicyIsPartOfTheQuery(t *testing.T) {
	db := database(t, shop, secure, byTenant, "CREATE POLICY writing ON orders FOR INSERT WITH CHECK (true)")
	role, owner := analyst(db, "orders")
	// The hidden rows would make this fail, and the policy reads a column that the query does not.
	const inverse = "SELECT id, 100 / amount FROM orders"
	owner.Exec("SET app.tenant = 'a'; SET app.secret = 'unread'")
	create(owner, "st", totals, "manual")
	require.Contains(t, notices(owner), "will show only the rows of public.orders that row-level security lets role "+role+" see")
	create(owner, "at_commit", inverse, "on_commit")
	require.NotContains(t, db.Text("SELECT string_agg(pg_get_triggerdef(oid), '') FROM pg_trigger"), "app.secret")

	db.Exec("SET app.tenant = 'b'")
	for _, step := range [][2]string{
		{newOrders + ", ('b', 0)", "DIFFERENTIAL"}, {"UPDATE orders SET tenant = translate(tenant, 'ab', 'ba') WHERE amount IN (4, 30)", "DIFFERENTIAL"},
		{"CREATE POLICY small ON orders AS RESTRICTIVE USING (amount < 20)", "SCHEMA_CHANGED"}, {newOrders + ", ('a', 25)", "DIFFERENTIAL"},
		{"CREATE POLICY large ON orders FOR SELECT TO " + role + " USING (amount > 3)", "SCHEMA_CHANGED"}, {newOrders, "DIFFERENTIAL"},
		{"DROP POLICY small ON orders", "SCHEMA_CHANGED"},
	} {
		db.Exec(step[0])
		owner.RequireEqual("at_commit", inverse)
		require.Equal(t, step[1] == "DIFFERENTIAL", db.Text("SELECT pgtrickle.refresh_stream_table('st')") == "DIFFERENTIAL", step[0])
		requireRefresh(t, owner, "st", totals, "NO_CHANGES")
	}
	require.Equal(t, "b", db.Text("SHOW app.tenant"))
	require.Empty(t, db.Rows("SELECT FROM pgtrickle.pgt_refresh_history WHERE reason = 'DIFFERENTIAL_FAILED'"))

	notices(db)
	db.Exec("DELETE FROM orders WHERE amount = 0; ALTER TABLE orders DISABLE ROW LEVEL SECURITY")
	require.Contains(t, notices(db), "stream table public.st will now also show rows that row-level security has kept out of it")
	db.RequireEqual("at_commit", inverse)
}

func TestSettingThatWasNotSetStaysUnset(t *testing.T) {
	db := database(t, shop, secure, byTenant)
	_, owner := analyst(db, "orders")
	create(owner, "st", totals, "on_commit")
	db.Exec("SET app.tenant = 'b'; " + newOrders + ", ('', 1)")
	require.Empty(t, db.Rows("TABLE st"))
	db.Exec("SELECT pgtrickle.refresh_stream_table('st', 'FULL')")
	require.Empty(t, db.Rows("TABLE st"))
}

func TestPolicyThatReadsATableOrTheClock(t *testing.T) {
	db := database(t, shop, secure, `CREATE TABLE members (tenant text, who name);
		CREATE POLICY own ON orders USING (EXISTS (SELECT FROM members m WHERE m.tenant = orders.tenant AND who = current_user))`)
	role, owner := analyst(db, "orders, members")
	db.Exec("INSERT INTO members VALUES ('a', $1)", role)
	create(owner, "st", totals, "manual")
	db.Exec(newOrders)
	requireRefresh(t, owner, "st", totals, "DIFFERENTIAL")
	db.Exec("UPDATE members SET tenant = 'b'")
	requireRefresh(t, owner, "st", totals, "LOOKUP_CHANGED")
	require.Equal(t, "b|80|50", db.Text("TABLE st"))

	db.Exec("ALTER POLICY own ON orders USING (now() > '2000-01-01')")
	require.Contains(t, notices(db), "can now only be refreshed in FULL: a row-level security policy on public.orders reads the clock")
	requireRefresh(t, owner, "st", totals, "SCHEMA_CHANGED")
}

func TestViewHasItsOwnersPolicies(t *testing.T) {
	db := database(t, shop, secure, "CREATE POLICY own ON orders USING (tenant = 'a'); CREATE VIEW everything AS TABLE orders;",
		"CREATE VIEW invoked WITH (security_invoker) AS TABLE orders")
	_, owner := analyst(db, "orders, everything, invoked")
	create(owner, "own", "TABLE invoked", "manual")
	owner.Exec("SELECT pgtrickle.create_stream_table('every', 'TABLE everything', 'manual')")
	require.Contains(t, notices(owner), "treats the owner and a view's owner differently")
	db.Exec(newOrders)
	requireRefresh(t, owner, "own", "TABLE invoked", "DIFFERENTIAL")
	requireRefresh(t, owner, "every", "TABLE everything", "NOT_INCREMENTAL")
	requireRefresh(t, owner, "every", "TABLE everything", "NO_CHANGES")
}

// This is the pattern in docs/FUNCTIONS.md.
func TestExemptOwnerAndAPolicyOnTheStreamTable(t *testing.T) {
	db := database(t, shop, secure, byTenant)
	role, owner := analyst(db, "orders")
	app := newRole(db)
	db.Exec("ALTER ROLE " + role + " BYPASSRLS; GRANT SELECT, INSERT ON orders TO " + app + "; GRANT USAGE ON orders_id_seq TO " + app)
	create(owner, "totals", totals, "on_commit")
	require.Contains(t, notices(owner), "is computed from all rows of public.orders, including those that row-level security hides")
	owner.Exec(`ALTER TABLE totals ENABLE ROW LEVEL SECURITY;
		CREATE POLICY own ON totals USING (tenant = current_setting('app.tenant', true)); GRANT SELECT ON totals TO ` + app)

	client := db.As(app)
	for tenant, want := range map[string]string{"a": "a|103|100", "b": "b|130|100"} {
		client.Exec("SELECT set_config('app.tenant', $1, false)", tenant)
		client.Exec("INSERT INTO orders (tenant, amount) VALUES ($1, 100)", tenant)
		require.Equal(t, []string{want}, client.Rows("TABLE totals"))
	}
	db.RequireEqual("totals", totals)
	require.Equal(t, []string{"FIRST_REFRESH"}, db.Rows("SELECT reason FROM pgtrickle.pgt_refresh_history WHERE refresh_mode = 'FULL'"))
}

func TestDDLSaysHowItChangesWhatATableMaySee(t *testing.T) {
	const exposed, filtered = "WARNING: stream table public.st is computed from all rows of public.", "WARNING: stream table public.st will show only the rows of public."
	db := database(t, shop, define+"RETURN n")
	role, _ := analyst(db, "orders, rates")
	create(db, "st", called, "manual")
	for _, step := range [][2]string{
		{secure, exposed + "orders"},
		{"ALTER TABLE st OWNER TO " + role, filtered + "orders"},
		{"ALTER TABLE rates ENABLE ROW LEVEL SECURITY;" + define + "SECURITY DEFINER RETURN (SELECT n * rate FROM rates)", exposed + "rates"},
		{"ALTER FUNCTION f SECURITY INVOKER", filtered + "rates"},
	} {
		notices(db)
		db.Exec(step[0])
		require.Equal(t, 1, strings.Count(notices(db), step[1]), step[0])
		db.Exec("SELECT pgtrickle.refresh_stream_table('st')")
	}
}

func TestCommandOnRolesSaysWhatATableMaySee(t *testing.T) {
	const warning = "WARNING: row-level security now lets stream table public.st see other rows than before"
	db := database(t, shop, secure)
	role, owner := analyst(db, "orders")
	group, unrelated := newRole(db), newRole(db)
	db.Exec("CREATE POLICY every ON orders TO " + group + " USING (true)")
	create(owner, "st", totals, "manual")
	db.Exec("GRANT " + group + " TO " + unrelated)
	require.Empty(t, notices(db))
	for _, command := range []string{"GRANT " + group + " TO " + role, "REVOKE " + group + " FROM " + role, "ALTER ROLE " + role + " BYPASSRLS"} {
		db.Exec(command)
		require.Contains(t, notices(db), warning, command)
		requireRefresh(t, owner, "st", totals, "SCHEMA_CHANGED")
	}

	db.Exec("ALTER ROLE " + role + " NOBYPASSRLS; ALTER POLICY every ON orders TO PUBLIC USING (amount > 1)")
	notices(db)
	db.Exec("REVOKE " + group + " FROM " + unrelated)
	require.Empty(t, notices(db), "the policy's change is not this command's")
}

// No event trigger sees these commands, and no write follows them.
func TestWorkerFollowsCommandsOnRoles(t *testing.T) {
	for name, c := range map[string]struct{ before, policy, command string }{
		"drop a group":    {"CREATE ROLE OWNER__m IN ROLE GROUP_ ROLE OWNER_", "TO GROUP_ USING (true)", "DROP ROLE OWNER__m"},
		"create a group":  {"", "TO GROUP_ USING (true)", "CREATE ROLE OWNER__m IN ROLE GROUP_ ROLE OWNER_"},
		"own a database":  {"", "TO pg_database_owner USING (true)", "ALTER DATABASE DATABASE_ OWNER TO OWNER_"},
		"prepared":        {"GRANT GROUP_ TO OWNER_", "TO GROUP_, pg_monitor USING (true)", "BEGIN; DROP OWNED BY GROUP_; PREPARE TRANSACTION 'OWNER_'"},
		"rename an owner": {"", "USING (current_user = 'OWNER__n')", "ALTER ROLE OWNER_ RENAME TO OWNER__n"},
	} {
		t.Run(name, func(t *testing.T) {
			db := database(t, shop, secure)
			role, owner := analyst(db, "orders")
			named := strings.NewReplacer("OWNER_", role, "GROUP_", newRole(db), "DATABASE_", db.Database).Replace
			db.Exec(named(c.before + "; CREATE POLICY every ON orders " + c.policy))
			create(owner, "st", totals, "100 ms")
			db.WaitFor("SELECT pgtrickle.wait_until_fresh('st')")
			before := db.Rows("TABLE st")
			db.Exec("SELECT pg_sleep(1)") // the worker checks a new table once, and would find the change then

			notices(db)
			db.Exec(named(c.command))
			if name == "prepared" {
				db.Exec(named("COMMIT PREPARED 'OWNER_'"))
			}
			require.NotEqual(t, len(before), len(owner.Rows(totals)))
			owner.WaitEqual("st", totals)
			require.Contains(t, notices(db), "see other rows than before")
		})
	}
}
