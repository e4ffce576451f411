package main

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"

	"github.com/pg-trickle/pg_trickle/regress/harness"
)

// many keeps a thousand stream tables busy, ten on each source.
func (b *bench) many() {
	const perSource, sourceRows = 10, 1000
	s, sources := b.server(), b.sized(100)
	db := s.NewDatabase(b)
	queries := map[string]string{}
	for i := range sources {
		db.Exec(fmt.Sprintf(`CREATE TABLE source_%[1]d (id int PRIMARY KEY, amount int);
			INSERT INTO source_%[1]d SELECT i, i FROM generate_series(1, %[2]d) i; ANALYZE source_%[1]d`, i, sourceRows))
		for j := range perSource {
			name := fmt.Sprintf("totals_%d_%d", i, j)
			queries[name] = fmt.Sprintf("SELECT id %% %d AS bucket, count(*), sum(amount) FROM source_%d GROUP BY 1", 10+j, i)
			createStreamTable(db, name, queries[name], "10 seconds", "AUTO")
		}
	}

	end := time.Now().Add(time.Duration(max(25, b.sized(70))) * time.Second)
	for tick := time.Tick(5 * time.Millisecond); time.Now().Before(end); <-tick {
		db.Exec(fmt.Sprintf("UPDATE source_%d SET amount = amount + 1 WHERE id = %d", rand.IntN(sources), 1+rand.IntN(sourceRows)))
	}

	var meeting, median, worst, refreshes float64
	require.NoError(b, db.PG.QueryRow(background, `
		SELECT count(*) FILTER (WHERE sla_status = 'meeting SLA'), percentile_cont(0.5) WITHIN GROUP (ORDER BY p95_freshness_ms),
		       max(p95_freshness_ms), sum(total_refreshes)
		FROM pgtrickle.pg_stat_pgtrickle`).Scan(&meeting, &median, &worst, &refreshes))
	t := newTable("Stream tables with 10 second targets, under 200 updates a second", "Stream tables",
		"Meeting SLA", "Median p95 ms", "Worst p95 ms", "Refreshes", "Worker's peak MB")
	t.add(figure(float64(len(queries))), meeting, median, worst, refreshes, b.workerPeakMB(s.Cluster))
	for name, query := range queries {
		db.WaitEqual(name, query)
	}
	t.print()
}

func (b *bench) workerPeakMB(c *harness.Cluster) float64 {
	processes, err := procfs.AllProcs()
	require.NoError(b, err)
	for _, p := range processes {
		if args, _ := p.CmdLine(); len(args) > 1 && strings.HasPrefix(args[0], c.Dir) && strings.HasSuffix(args[0], "/pg_trickle_worker") {
			status, err := p.NewStatus()
			require.NoError(b, err)
			return float64(status.VmHWM) / 1e6
		}
	}
	require.FailNow(b, "the worker is not running")
	return 0
}
