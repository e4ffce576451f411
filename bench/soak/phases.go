package main

import (
	"fmt"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pg-trickle/pg_trickle/regress/harness"
)

// costly burns CPU in proportion to its second argument.
const costly = `CREATE OR REPLACE FUNCTION costly(x int, effort int) RETURNS int IMMUTABLE LANGUAGE sql
	RETURN ascii(md5(repeat(md5(x::text), effort)))`

func (s *soak) status(table string) string {
	return s.db.Text("SELECT sla_status FROM pgtrickle.pg_stat_pgtrickle WHERE table_name = $1", table)
}

func (s *soak) drop(table string) { s.db.Exec("SELECT pgtrickle.drop_stream_table($1)", table) }

func (s *soak) allMeet(load string, during span) {
	s.claim("All meet their targets under "+load, p95Between(0, 1, during, s.shop.tables))
	meeting := harness.Value[int](s.db, "SELECT count(*) FROM pgtrickle.freshness() WHERE status = 'meeting SLA'")
	s.found("`freshness()` says so too", meeting == len(s.shop.tables), "%d of %d", meeting, len(s.shop.tables))
}

func (s *soak) steady(d time.Duration) {
	began := time.Now()
	time.Sleep(d)
	s.allMeet("steady writes", since(began))
	for _, target := range targets {
		// A shorter run has not seen a whole period of these.
		if d >= target {
			s.claim(fmt.Sprintf("Targets of %v s are used to the full", target.Seconds()), p95Between(0.6, 1, since(began), s.shop.withTarget(target)))
		}
	}
	s.claim("The pool reverses at most twice a minute under steady writes", s.pool.reversals(since(began)))
}

func (s *soak) bursts(d time.Duration) {
	began, stop := time.Now(), every(fixed(burstsApart), s.shop.burst)
	time.Sleep(d)
	stop()
	s.allMeet("bursts", since(began))
}

func (s *soak) slowTable(d time.Duration) {
	s.db.Exec(costly + "; CREATE TABLE archive AS SELECT i FROM generate_series(1, 20000) i")
	s.db.Exec(`SELECT pgtrickle.create_stream_table('digest', 'SELECT sum(costly(i, 4000)) FROM archive', '1 hour', 'FULL', initialize => false)`)
	began := time.Now()
	for time.Since(began) < d {
		s.db.Exec("INSERT INTO archive VALUES (0)")
		require.Equal(s, "t", s.db.Text("SELECT pgtrickle.wait_until_fresh('digest', '5 minutes')"))
	}
	during := since(began)
	busy := harness.Value[float64](s.db, `SELECT date_part('epoch', sum(finished_at - started_at))
		FROM pgtrickle.pgt_refresh_history WHERE pgt_name = 'digest'`)
	s.claim(fmt.Sprintf("1 s targets hold while a 1 h table refreshes, for %.0f s of %.0f s", busy, time.Since(began).Seconds()),
		p95Between(0, 1, during, s.shop.withTarget(time.Second)))
	s.drop("digest")
}

func (s *soak) outgrown(d time.Duration) {
	s.db.Exec(costly + "; CREATE TABLE sensors AS SELECT i AS id, i AS reading FROM generate_series(1, 10000) i")
	s.db.Exec(`SELECT pgtrickle.create_stream_table('scores',
		'SELECT id % 10 AS zone, sum(costly(reading, 1500)) FROM sensors GROUP BY 1', '500 ms')`)
	writer := s.db.Another()
	update := func(rows int) (stop func()) {
		return every(fixed(300*time.Millisecond), func() { writer.Exec("UPDATE sensors SET reading = reading + 1 WHERE id <= $1", rows) })
	}

	began, stop := time.Now(), update(10_000)
	harness.WaitFor(s, "the table to be flagged", func() bool { time.Sleep(200 * time.Millisecond); return s.status("scores") == "INFEASIBLE" })
	refreshes := harness.Value[int](s.db, "SELECT count(*) FROM pgtrickle.pgt_refresh_history WHERE pgt_name = 'scores' AND started_at > $1", began)
	s.found("A table that outgrows its target is flagged within ten refreshes", refreshes <= 10, "after %d", refreshes)
	flagged := time.Now()
	time.Sleep(d / 2)
	s.claim("Its neighbours keep their targets", p95Between(0, 1, since(flagged), s.shop.tables))
	status := s.status("scores")
	s.found("It stays flagged while the load lasts", status == "INFEASIBLE", "%s after %.0f s", status, time.Since(flagged).Seconds())
	stop()

	eased, stop := time.Now(), update(1)
	for time.Since(eased) < time.Minute && s.status("scores") == "INFEASIBLE" {
		time.Sleep(200 * time.Millisecond)
	}
	s.found("The flag clears when the load goes", s.status("scores") != "INFEASIBLE", "after %.0f s", time.Since(eased).Seconds())
	time.Sleep(time.Until(began.Add(d)))
	stop()
	s.drop("scores")
}

// pressure adds refreshes that mostly wait, as on a slow disk, so that more workers help.
func (s *soak) pressure(d time.Duration) {
	const sleepers = 5
	for i := range sleepers {
		s.db.Exec("SELECT pgtrickle.create_stream_table($1, 'SELECT pg_sleep(0.1)::text', '400 ms')", fmt.Sprint("sleeper_", i))
	}
	time.Sleep(d)
	for i := range sleepers {
		s.drop(fmt.Sprint("sleeper_", i))
	}
}

func (s *soak) judgedPressure(d time.Duration) {
	began := time.Now()
	s.pressure(d)
	s.claim("The pool grows when targets are at risk", s.pool.moved(since(began), grows, "target at risk"))
}

func (s *soak) pgbench(d time.Duration) {
	accounts := &ledger{base: harness.Value[int](s.db, "SELECT max(aid) FROM pgbench_accounts")}
	balances := &watched{name: "balances", target: 100 * time.Millisecond, ledger: accounts,
		query: "SELECT bid, sum(abalance), max(aid) AS id FROM pgbench_accounts GROUP BY bid"}
	balances.create(s.db)
	s.balances = balances
	writer := s.db.Another()
	stopReading := poll(s.db.Another(), []*watched{balances})
	stopWriting := every(poisson(30), func() {
		accounts.commit(func(id int) { writer.Exec("INSERT INTO pgbench_accounts VALUES ($1, 1, 0)", id) })
	})

	began := time.Now()
	s.db.Cluster.Run("pgbench", "--no-vacuum", "--protocol=prepared", "--client=4", "--jobs=2", fmt.Sprint("--time=", int(d.Seconds())))
	during := since(began)
	commits := harness.Value[float64](s.db, "SELECT count(*)::float8 FROM pgbench_history")
	stopWriting()
	harness.WaitFor(s, "balances to catch up", balances.caughtUp)
	stopReading()

	s.claim(fmt.Sprintf("A 100 ms target is met under pgbench at %.0f TPS", commits/d.Seconds()), p95Between(0, 1, during, []*watched{balances}))
	s.claim("So are the others", p95Between(0, 1, during, s.shop.tables))
	s.claim("The pool shrinks when OLTP takes the CPU", s.pool.moved(during, shrinks, "CPU above 70%"))
	s.claim("It reverses at most twice a minute under pgbench", s.pool.reversals(during))
	s.db.RequireEqual(balances.name, balances.query)
	s.drop(balances.name)
}

func (s *soak) stopped(d time.Duration) {
	worker := harness.Value[int](s.db, "SELECT pid FROM pgtrickle_internal.worker_state()")
	require.NoError(s, syscall.Kill(worker, syscall.SIGSTOP))
	stop := s.shop.write()
	time.Sleep(d)
	stop()
	breaching := harness.Value[int](s.db, "SELECT count(*) FROM pgtrickle.freshness() WHERE target = '1s' AND status = 'BREACHING'")
	explained := harness.Value[int](s.db, `SELECT count(*) FROM pgtrickle.freshness() JOIN pgtrickle.health_check() USING (stream_table)
		WHERE target = '1s' AND check_name = 'sla_breach' AND detail LIKE '%the worker is not running%'`)
	require.NoError(s, syscall.Kill(worker, syscall.SIGCONT))

	tight := len(s.shop.withTarget(time.Second))
	s.found("With the worker stopped, 1 s targets are `BREACHING`", breaching == tight, "%d of %d", breaching, tight)
	s.found("`health_check()` says that the worker is not running", explained == tight, "%d of %d", explained, tight)
}
