package cases_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pg-trickle/pg_trickle/regress/cases"
	"github.com/pg-trickle/pg_trickle/regress/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestCases(t *testing.T) {
	paths, err := filepath.Glob("*/*.sql")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		c, err := cases.Parse(string(text))
		require.NoError(t, err, path)

		modes := []cases.Mode{cases.Manual, cases.OnCommit}
		switch filepath.Dir(path) {
		case "clock":
			modes = []cases.Mode{cases.Manual}
		case "full":
			modes = []cases.Mode{cases.AnyWay}
		}
		for _, mode := range modes {
			t.Run(strings.TrimSuffix(path, ".sql")+"/"+mode.Target, func(t *testing.T) {
				t.Parallel()
				db := harness.NewDatabase(t)
				if strings.Contains(string(text), "provider = icu") &&
					!harness.Value[bool](db, "SELECT EXISTS (SELECT FROM pg_collation WHERE collname = 'und-x-icu')") {
					t.Skip("this server was built without ICU")
				}
				if err := c.Run(db, mode); err != nil {
					t.Fatal(harness.Describe(err))
				}
			})
		}
	}
}
