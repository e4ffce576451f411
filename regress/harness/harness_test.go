package harness_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pg-trickle/pg_trickle/regress/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// Every correctness test rests on Compare seeing these differences.
func TestCompareSeesEveryDifference(t *testing.T) {
	db := harness.NewDatabase(t)
	db.Exec("CREATE TABLE t AS VALUES (1.0, NULL), (1.0, NULL)")
	db.RequireEqual("t", "VALUES (1.0, NULL), (1.0, NULL)")
	for name, query := range map[string]string{
		"a lost copy":    "VALUES (1.0, NULL)",
		"an extra copy":  "VALUES (1.0, NULL), (1.0, NULL), (1.0, NULL)",
		"another scale":  "VALUES (1.0, NULL), (1.00, NULL)",
		"empty for NULL": "VALUES (1.0, NULL), (1.0, '')",
	} {
		require.ErrorIs(t, db.Compare("t", query), harness.ErrMismatch, name)
	}
}

func TestStandbyFollowsARestartedPrimary(t *testing.T) {
	primary := harness.Start(t)
	primary.Restart("work_mem = '5MB'")
	standby := primary.Standby().Connect(t, "postgres", "postgres")
	primary.Connect(t, "postgres", "postgres").Exec("CREATE TABLE t ()")
	standby.WaitFor("SELECT to_regclass('t') IS NOT NULL")
	require.Equal(t, "t|5MB", standby.Text("SELECT pg_is_in_recovery(), current_setting('work_mem')"))
}
