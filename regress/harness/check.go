package harness

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"
)

// patience only bounds a wait that has failed. No test depends on it.
const patience = time.Minute

// WaitFor polls until done returns true.
func WaitFor(t T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			require.FailNow(t, "timed out waiting for "+what)
		}
	}
}

// WaitFor polls until a query returns true. NULL and no row count as false.
func (c *Conn) WaitFor(sql string, args ...any) {
	c.t.Helper()
	WaitFor(c.t, sql, func() bool { return c.Text(sql, args...) == "t" })
}

// WaitForLog polls until the server log contains text.
func (c *Cluster) WaitForLog(t T, text string) {
	t.Helper()
	WaitFor(t, "the log to say "+text, func() bool { return strings.Contains(c.Log(), text) })
}

// RequireEqual fails unless the table holds what the query returns.
func (c *Conn) RequireEqual(table, query string) {
	c.t.Helper()
	c.check(c.Compare(table, query), query)
}

// WaitEqual polls until the table holds what the query returns.
func (c *Conn) WaitEqual(table, query string) {
	c.t.Helper()
	WaitFor(c.t, table+" to equal "+query, func() bool { return c.Compare(table, query) == nil })
}

// ErrMismatch is wrapped by Compare's error when both sides ran and differ.
var ErrMismatch = errors.New("the table differs from its query")

// Compare returns an error unless a table and a query give the same multiset of
// rows, printed as text. Both are read in one snapshot.
func (c *Conn) Compare(table, query string) error {
	sql := fmt.Sprintf("SELECT 1, ROW(t.*)::text FROM %s t UNION ALL SELECT -1, ROW(q.*)::text FROM (\n%s\n) q", table, query)
	result := c.PG.PgConn().ExecParams(context.Background(), sql, nil, nil, nil, nil)
	surplus := map[string]int{}
	for result.NextRow() {
		side, row := string(result.Values()[0]), string(result.Values()[1])
		if side == "1" {
			surplus[row]++
		} else {
			surplus[row]--
		}
	}
	if _, err := result.Close(); err != nil {
		return err
	}
	maps.DeleteFunc(surplus, func(_ string, n int) bool { return n == 0 })
	if len(surplus) == 0 {
		return nil
	}
	return fmt.Errorf("%w in %d rows (+ extra in %s, - missing):%s", ErrMismatch, len(surplus), table, sample(surplus))
}

func sample(surplus map[string]int) string {
	var lines strings.Builder
	rows := slices.Sorted(maps.Keys(surplus))
	for _, row := range rows[:min(len(rows), 20)] {
		fmt.Fprintf(&lines, "\n%+d %.300s", surplus[row], row)
	}
	return lines.String()
}

// Describe prints an error with the detail, hint and context that the server gave.
func Describe(err error) string {
	pgErr, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return err.Error()
	}
	parts := []string{err.Error(), pgErr.Detail, pgErr.Hint, pgErr.Where}
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), "\n")
}
