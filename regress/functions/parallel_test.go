package functions_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pg-trickle/pg_trickle/regress/harness"
)

// A VOLATILE function would take snapshots of its own in a parallel worker, and cannot start a command in the leader.
func TestAQueryThatReachesAVolatileFunctionIsRefreshedWithoutParallelWorkers(t *testing.T) {
	// With a server of its own, no other test can have taken the parallel workers.
	db := harness.Start(t, "parallel_setup_cost = 0", "parallel_tuple_cost = 0", "min_parallel_table_scan_size = 0").NewDatabase(t)
	db.Exec(shop + `
		CREATE FUNCTION formatted(i int) RETURNS text PARALLEL SAFE LANGUAGE plpgsql AS $$ BEGIN RETURN format('%s', i); END $$;
		CREATE FUNCTION rated(i int) RETURNS int PARALLEL SAFE LANGUAGE plpgsql AS $$ BEGIN RETURN i * (SELECT rate FROM rates); END $$;
		CREATE FUNCTION wrapped(i int) RETURNS text STABLE PARALLEL SAFE LANGUAGE plpgsql AS $$ BEGIN RETURN formatted(i); END $$;
		CREATE FUNCTION doubled(i int) RETURNS int IMMUTABLE PARALLEL SAFE LANGUAGE plpgsql AS $$ BEGIN RETURN 2 * i; END $$`)
	for function, workers := range map[string]string{"formatted": "0", "rated": "0", "wrapped": "0", "doubled": "1"} {
		query := "SELECT id, " + function + "(amount) FROM orders"
		for _, option := range []string{"NULL", "2"} {
			db.Exec("SET max_parallel_workers_per_gather = 1")
			db.Exec("SELECT pgtrickle.create_stream_table('st', $1, 'manual', concurrency => "+option+")", query)
			db.Exec(newOrders + "; SELECT pgtrickle.refresh_stream_table('st', 'FULL')")
			require.Equal(t, workers, db.Text("SELECT parallel_workers FROM pgtrickle.pgt_refresh_history ORDER BY started_at DESC LIMIT 1"), query)
			db.Exec("SET max_parallel_workers_per_gather = 0")
			db.RequireEqual("st", query)
			db.Exec("DROP TABLE st")
		}
	}
}
