// Package tutorial runs the SQL of the README and the tutorial through psql.
package tutorial

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pg-trickle/pg_trickle/regress/harness"
)

// A text block right after an SQL block is how that block's output ends.
var example = regexp.MustCompile("(?s)```sql\n(.*?)```\n(?:```text\n(.*?)```)?")

func TestTheExamplesRun(t *testing.T) {
	cluster := harness.Start(t)
	for database, page := range map[string]string{"readme": "README.md", "tutorial": "docs/TUTORIAL.md"} {
		text, err := os.ReadFile(filepath.Join(harness.Checkout(), page))
		require.NoError(t, err)
		examples := example.FindAllStringSubmatch(string(text), -1)
		require.NotEmpty(t, examples, page)

		cluster.Run("psql", "-X", "-d", "postgres", "-c", "CREATE DATABASE "+database)
		for _, e := range examples {
			psql := cluster.Command("psql", "-XqAt", "-v", "ON_ERROR_STOP=1", "-d", database)
			psql.Stdin = strings.NewReader(e[1])
			output, err := psql.CombinedOutput()
			require.NoError(t, err, "%s\n%s", e[1], output)
			require.True(t, strings.HasSuffix(string(output), e[2]), "%s\nprinted\n%s", e[1], output)
		}
	}
}
