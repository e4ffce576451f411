// Soak runs a hundred stream tables through changing loads in a throw-away
// cluster, and judges the controller by an outside client's clock. It prints a
// Markdown table of checks, draws a plot, and fails if a check does.
//
//	go run ./bench/soak [-duration 10m] [-plot FILE]
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/pg-trickle/pg_trickle/regress/harness"
)

// clusterLimit is low enough for the pressure phase to reach it.
const clusterLimit = 4

// A phase is one kind of load, for a share of the run but at least so long.
type phase struct {
	name     string
	share    float64
	shortest time.Duration
	run      func(*soak, time.Duration)
}

// The shares leave time for the 1 min tables to catch up before the idle phase.
// Pressure comes twice, so that the pool has workers to give up both to pgbench
// and to idleness. It is judged the second time, when it meets a small pool.
var phases = []phase{
	{"steady", 0.27, 20 * time.Second, (*soak).steady},
	{"bursts", 0.15, 10 * time.Second, (*soak).bursts},
	{"slow table", 0.07, 10 * time.Second, (*soak).slowTable},
	{"outgrown", 0.11, 25 * time.Second, (*soak).outgrown},
	{"pressure", 0.03, 10 * time.Second, (*soak).pressure},
	{"pgbench", 0.14, 15 * time.Second, (*soak).pgbench},
	{"pressure", 0.03, 10 * time.Second, (*soak).judgedPressure},
	{"idle", 0.07, 10 * time.Second, (*soak).idle},
	{"stopped", 0.01, 7 * time.Second, (*soak).stopped},
}

type soak struct {
	harness.Process
	db       *harness.Conn
	shop     *shop
	pool     *poolWatch
	balances *watched // the table under pgbench, for the plot
	marks    []mark
	checks   []check
}

// A mark is when a phase began.
type mark struct {
	name string
	at   time.Time
}

// A check is judged at the end, when every commit that it covers is visible.
type check struct {
	claim string
	judge func() (measured string, ok bool)
}

func main() {
	duration := flag.Duration("duration", 10*time.Minute, "how long to run, after setting up")
	plot := flag.String("plot", "build/plots/soak.svg", "the `file` to draw")
	flag.Parse()
	log.SetFlags(log.Ltime)

	s := &soak{}
	interrupt := make(chan os.Signal, 1)
	signal.Notify(interrupt, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-interrupt
		s.FailNow()
	}()

	s.setUp()
	for _, p := range phases {
		log.Print(p.name)
		s.marks = append(s.marks, mark{p.name, time.Now()})
		p.run(s, max(time.Duration(p.share*float64(*duration)), p.shortest))
	}
	s.pool.stop()
	s.claim("The pool never passes the cluster limit", s.pool.withinLimit)
	for _, t := range s.shop.tables {
		s.db.Exec("SELECT pgtrickle.wait_until_fresh($1)", t.name)
		s.db.RequireEqual(t.name, t.query)
	}
	s.draw(*plot)
	if !s.report() {
		s.FailNow()
	}
	s.Close()
}

func (s *soak) setUp() {
	cluster := harness.Start(s, "shared_buffers = 512MB", "max_wal_size = 4GB", "checkpoint_timeout = 1h",
		fmt.Sprint("pg_trickle.max_dynamic_refresh_workers = ", clusterLimit))
	cluster.Run("pgbench", "--initialize", "--init-steps=dtGvp", "--scale=10")
	s.db = cluster.Connect(s, "postgres", "postgres")
	s.db.Exec("CREATE EXTENSION pg_trickle")
	s.shop = openShop(s.db)
	s.pool = watchPool(s, s.db.Another())
}

func (s *soak) claim(claim string, judge func() (string, bool)) {
	s.checks = append(s.checks, check{claim, judge})
}

// found records a check whose outcome is known already.
func (s *soak) found(claim string, ok bool, format string, args ...any) {
	s.claim(claim, func() (string, bool) { return fmt.Sprintf(format, args...), ok })
}

func (s *soak) report() (passed bool) {
	fmt.Println("| Check | Measured | Result |\n| --- | --- | --- |")
	passed = true
	for _, c := range s.checks {
		measured, ok := c.judge()
		result := "pass"
		if !ok {
			result, passed = "FAIL", false
		}
		fmt.Printf("| %s | %s | %s |\n", c.claim, measured, result)
	}
	return passed
}

// every calls f with pauses in between, until stop is called. stop waits for f.
func every(pause func() time.Duration, f func()) (stop func()) {
	quit, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		for {
			f()
			select {
			case <-quit:
				return
			case <-time.After(pause()):
			}
		}
	}()
	return func() {
		close(quit)
		<-done
	}
}

func fixed(d time.Duration) func() time.Duration { return func() time.Duration { return d } }
