package main

import (
	"fmt"
	"math/rand/v2"
	"os/exec"
	"regexp"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/pg-trickle/pg_trickle/regress/harness"
)

// instructions counts what a pgbench transaction costs the server, which unlike
// its time does not depend on what else the machine is doing.
func (b *bench) instructions() {
	if _, err := exec.LookPath("valgrind"); err != nil {
		fmt.Print("Instructions were not counted. That needs: apt-get install valgrind\n\n")
		return
	}
	writers := b.writers(1)
	for _, w := range writers {
		w.db.Cluster.Stop(harness.Fast)
	}

	// The difference between two runs leaves out start-up and cold caches.
	const warmUp = 200
	transactions := b.sized(1000)
	t := newTable("Instructions per pgbench transaction", "Setup", "Instructions", "÷ alone")
	for _, w := range writers {
		each := (b.count(w.db, warmUp+transactions) - b.count(w.db, warmUp)) / float64(transactions)
		t.add(w.label, each, each/append(t.column(0), each)[0])
	}
	t.print()

	writers[1].db.Cluster.Start()
	for _, w := range writers[1:] {
		w.db = w.db.Another()
		w.check()
	}
}

var instructionsLine = regexp.MustCompile(`Collected : (\d+)`)

// count runs pgbench's transaction in a single-user server under valgrind.
func (b *bench) count(db *harness.Conn, transactions int) float64 {
	var script strings.Builder
	random := rand.New(rand.NewPCG(1, uint64(transactions)))
	for range transactions {
		fmt.Fprintf(&script, `BEGIN
			UPDATE pgbench_accounts SET abalance = abalance + %[1]d WHERE aid = %[2]d
			SELECT abalance FROM pgbench_accounts WHERE aid = %[2]d
			UPDATE pgbench_tellers SET tbalance = tbalance + %[1]d WHERE tid = %[3]d
			UPDATE pgbench_branches SET bbalance = bbalance + %[1]d WHERE bid = 1
			INSERT INTO pgbench_history (tid, bid, aid, delta, mtime) VALUES (%[3]d, 1, %[2]d, %[1]d, CURRENT_TIMESTAMP)
			END`+"\n", 1+random.IntN(5000), 1+random.IntN(100_000), 1+random.IntN(10))
	}

	cmd := db.Cluster.Command("postgres", "--single", "-D", db.Cluster.DataDir(), "-c", "shared_buffers=128MB", "-c", "exit_on_error=on", db.Database)
	valgrind := exec.Command("valgrind", append([]string{"--tool=callgrind"}, cmd.Args...)...)
	cmd.Path, cmd.Args, cmd.Stdin = valgrind.Path, valgrind.Args, strings.NewReader(script.String())
	var log strings.Builder
	cmd.Stderr = &log
	require.NoError(b, cmd.Run(), "%s", &log)
	return b.number(instructionsLine, log.String())
}
