package operations_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pg-trickle/pg_trickle/regress/harness"
)

// OLD_PG_CONFIG names the PostgreSQL to upgrade from.
func TestPgUpgrade(t *testing.T) {
	config := os.Getenv("OLD_PG_CONFIG")
	if config == "" {
		t.Skip("OLD_PG_CONFIG names no older PostgreSQL")
	}
	var old *harness.Cluster
	t.Run("old cluster", func(scope *testing.T) {
		scope.Setenv("PG_CONFIG", config)
		old = harness.Start(t)
	})
	t.Parallel()
	requireUpgrades(t, old)
}

// The plans still hold, so only the missing triggers tell that writes went unseen.
func TestPgUpgradeWithinAVersion(t *testing.T) {
	t.Parallel()
	requireUpgrades(t, harness.Start(t))
}

func requireUpgrades(t *testing.T, old *harness.Cluster) {
	t.Helper()
	next := harness.Init(t, "pg_trickle.enabled = off")
	db := old.Connect(t, "postgres", "postgres")
	db.Exec("CREATE EXTENSION pg_trickle")
	s := shop(t, db)
	want := db.Text(options)
	db.Exec(newOrder)
	old.Stop(harness.Fast)

	if hasChecksums(next) && !hasChecksums(old) {
		next.Run("pg_checksums", "--disable", "--no-sync", next.DataDir())
	}
	upgrade := next.Command("pg_upgrade", "--no-sync", "--username=postgres",
		"--old-bindir", filepath.Join(old.Dir, "bin"), "--old-datadir", old.DataDir(), "--new-datadir", next.DataDir())
	output, err := upgrade.CombinedOutput()
	restoring := readAll(t, next.DataDir(), "pg_upgrade_output.d/*/log/pg_upgrade_dump_*.log")
	require.NoError(t, err, "%s%s", output, regexp.MustCompile(`(?s)error:.{0,1000}`).FindString(restoring))

	next.Start()
	s = s.in(next.Connect(t, "postgres", "postgres"))
	require.Equal(t, "initializing", s.db.Text("SELECT status FROM pgtrickle.freshness() WHERE stream_table = 'sums_commit'"))
	s.db.Exec(newOrder)
	s.db.Exec("ALTER SYSTEM SET pg_trickle.enabled = on")
	s.db.Exec("SELECT pg_reload_conf()")
	requireShopWorks(t, s, want)
	require.Equal(t, installedObjects(next.NewDatabase(t)), installedObjects(s.db))
}

func hasChecksums(cluster *harness.Cluster) bool {
	return regexp.MustCompile(`checksum version: *1`).MatchString(cluster.Run("pg_controldata", cluster.DataDir()))
}

func readAll(t *testing.T, dir, pattern string) string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(dir, pattern))
	require.NoError(t, err)
	var all strings.Builder
	for _, path := range paths {
		content, err := os.ReadFile(path)
		require.NoError(t, err)
		all.Write(content)
	}
	return all.String()
}

// installedObjects describes every member of the extension, side tables aside.
func installedObjects(db *harness.Conn) []string {
	return db.Rows(`
		SELECT pg_describe_object(classid, objid, 0), obj_description(objid, classid::regclass::name), CASE classid
			WHEN 'pg_proc'::regclass THEN (SELECT concat(coalesce(proacl, acldefault('f', proowner)), CASE prokind
					WHEN 'a' THEN (SELECT concat(a, proparallel) FROM pg_aggregate a WHERE aggfnoid = objid)
					ELSE pg_get_functiondef(oid) END)
				FROM pg_proc WHERE oid = objid)
			WHEN 'pg_namespace'::regclass THEN (SELECT coalesce(nspacl, acldefault('n', nspowner))::text FROM pg_namespace WHERE oid = objid)
			WHEN 'pg_event_trigger'::regclass THEN
				(SELECT concat(evtevent, evtfoid::regproc, evtenabled, evttags) FROM pg_event_trigger WHERE oid = objid)
			ELSE (SELECT concat(pg_get_viewdef(c.oid), reloptions, relreplident,
					ARRAY(SELECT (grantee, privilege_type) FROM aclexplode(relacl) WHERE grantee <> relowner),
					ARRAY(SELECT (attname, format_type(atttypid, atttypmod), attnotnull, attstorage, pg_get_expr(adbin, adrelid))
						FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
						WHERE attrelid = c.oid AND attnum > 0 ORDER BY attnum),
					ARRAY(SELECT pg_get_indexdef(indexrelid) FROM pg_index WHERE indrelid = c.oid ORDER BY 1),
					ARRAY(SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = c.oid ORDER BY 1))
				FROM pg_class c WHERE objid IN (c.oid, c.reltype)) END
		FROM pg_depend JOIN pg_extension e ON e.oid = refobjid
		WHERE extname = 'pg_trickle' AND deptype = 'e' AND pg_describe_object(classid, objid, 0) !~ 'pgtrickle_store\.state_'
		ORDER BY 1`)
}

// Each release leaves its script in testdata/releases, to be updated by those in
// sql/updates. A rehearsal from the present script under another version runs too.
func TestExtensionUpdateGivesAFreshInstallation(t *testing.T) {
	fresh := database(t)
	present := fresh.Text("SELECT extversion FROM pg_extension WHERE extname = 'pg_trickle'")
	installed := filepath.Join(fresh.Text("SELECT setting FROM pg_config WHERE name = 'SHAREDIR'"), "extension")
	install := func(version, script string) {
		require.NoError(t, os.WriteFile(filepath.Join(installed, "pg_trickle--"+version+".sql"), []byte(script), 0o644))
	}
	install("rehearsal", readAll(t, installed, "pg_trickle--"+present+".sql")+"ALTER FUNCTION pgtrickle.verify COST 5;")
	install("rehearsal--"+present, "ALTER FUNCTION pgtrickle.verify COST 1;")
	versions := []string{"rehearsal"}
	releases, err := filepath.Glob("testdata/releases/pg_trickle--*.sql")
	require.NoError(t, err)
	for _, path := range releases {
		if version := strings.TrimSuffix(strings.TrimPrefix(filepath.Base(path), "pg_trickle--"), ".sql"); version != present {
			install(version, readAll(t, "", path))
			versions = append(versions, version)
		}
	}

	for _, version := range versions {
		db := sibling(t, fresh, "")
		db.Exec("CREATE EXTENSION pg_trickle VERSION '" + version + "'")
		require.NotEqual(t, installedObjects(fresh), installedObjects(db), version)
		s := shop(t, db)
		want := db.Text(options)
		db.Exec("ALTER EXTENSION pg_trickle UPDATE")
		require.Equal(t, installedObjects(fresh), installedObjects(db), version)
		requireShopWorks(t, s, want)
	}
}
