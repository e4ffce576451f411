package main

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pg-trickle/pg_trickle/regress/harness"
)

// settle is time for the worker's last sweep after activity.
const settle = 5 * time.Second

func (s *soak) idle(d time.Duration) {
	lastWrite := time.Now()
	s.shop.close(s, s.db)
	// Autovacuum's writes are not the extension's, nor is the pruning of what the load left.
	s.db.Exec("ALTER SYSTEM SET autovacuum = off")
	s.db.Exec("SELECT pg_reload_conf(); CREATE EXTENSION pg_walinspect")
	time.Sleep(settle)
	s.db.Exec("VACUUM")

	const refreshes = "SELECT max(id) FROM pgtrickle_internal.history"
	// A session that came and went would hide its CPU time.
	const sessions = "SELECT sum(sessions)::int FROM pg_stat_database"
	sessionsBefore := harness.Value[int](s.db, sessions)
	lastRefresh, position := s.db.Text(refreshes), s.db.Text("SELECT pg_current_wal_insert_lsn()")
	began, before := time.Now(), s.cpuTimes()
	time.Sleep(d)
	var used time.Duration
	for task, total := range s.cpuTimes() {
		used += total - before[task]
	}
	percent := 100 * used.Seconds() / time.Since(began).Seconds()
	opened := harness.Value[int](s.db, sessions) - sessionsBefore

	records := s.walRecordsSince(position)
	s.found("Idle tables are not refreshed", s.db.Text(refreshes) == lastRefresh, "for %.0f s", d.Seconds())
	s.found("They cause no WAL", records == 0, "%d records", records)
	s.found("They take under 0.5% of a core", percent < 0.5 && opened == 0, "%.2f%%, and %d new sessions", percent, opened)
	s.claim("The idle pool returns to its floor", s.pool.moved(since(lastWrite), reachesFloor, "idle"))
}

// cpuTimes reads the time used by each thread of the launcher, the worker and its sessions.
func (s *soak) cpuTimes() map[string]time.Duration {
	times := map[string]time.Duration{}
	for _, pid := range s.db.Rows(`
		SELECT pid FROM pgtrickle_internal.worker_state() UNION
		SELECT pid FROM pg_stat_activity WHERE application_name LIKE 'pg_trickle%' OR backend_type LIKE 'pg_trickle%'`) {
		tasks, err := filepath.Glob("/proc/" + pid + "/task/*/schedstat")
		require.NoError(s, err)
		for _, task := range tasks {
			var used time.Duration
			if text, err := os.ReadFile(task); err == nil {
				_, err = fmt.Sscan(string(text), &used)
				require.NoError(s, err)
			}
			times[task] = used
		}
	}
	require.NotEmpty(s, times)
	return times
}

// walRecordsSince leaves out the server's own notes of running transactions.
func (s *soak) walRecordsSince(position string) int {
	end := s.db.Text("SELECT pg_current_wal_insert_lsn()")
	if end == position {
		return 0
	}
	s.db.Exec("CHECKPOINT") // so that all of it can be read
	return harness.Value[int](s.db, `SELECT count(*) FROM pg_get_wal_records_info($1::text::pg_lsn, $2::text::pg_lsn)
		WHERE record_type <> 'RUNNING_XACTS'`, position, end)
}
