package main

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/pg-trickle/pg_trickle/regress/harness"
)

const (
	sources      = 10
	sourceRows   = 20_000
	commitsPerS  = 100
	burstRows    = 2000
	burstsApart  = 5 * time.Second
	burstCommits = 50
)

var targets = []time.Duration{time.Second, 10 * time.Second, time.Minute}

// shapes are the queries over each source, $s. $p is the stream table made from
// the shape before. In each result, max(id) is the newest order that it shows.
var shapes = []string{
	"SELECT id, customer, amount * 2 AS doubled FROM $s WHERE id > 15000",
	"SELECT customer % 20 AS bucket, sum(doubled), max(id) AS id FROM $p GROUP BY 1",
	"SELECT customer, count(*), avg(amount), max(id) AS id FROM $s GROUP BY customer",
	"SELECT count(*), sum(amount), max(id) AS id FROM $s",
	"SELECT o.id, c.region, o.amount FROM $s o JOIN customers c ON c.id = o.customer",
	"SELECT c.region, sum(o.amount), max(o.id) AS id FROM $s o JOIN customers c ON c.id = o.customer GROUP BY 1",
	"SELECT o.id, c.region FROM $s o LEFT JOIN customers c ON c.id = o.customer AND c.region < 5",
	"SELECT DISTINCT id, customer % 10 AS bucket FROM $s WHERE id > 15000",
	"SELECT id, amount FROM $s o WHERE EXISTS (SELECT FROM customers c WHERE c.id = o.customer)",
	"SELECT id, 'small' AS size FROM $s WHERE amount < 500 UNION ALL SELECT id, 'large' FROM $s WHERE amount >= 500",
}

// shop is the hundred stream tables, their writer and their readers.
type shop struct {
	writer, burster *harness.Conn
	ledgers         [sources]ledger
	tables          []*watched
	stopWriter      func()
	stopReaders     []func()
}

func openShop(db *harness.Conn) *shop {
	s := &shop{writer: db.Another(), burster: db.Another()}
	db.Exec(`CREATE TABLE customers (id int PRIMARY KEY, region int NOT NULL);
		INSERT INTO customers SELECT i, i % 10 FROM generate_series(0, 999) i`)
	for i := range sources {
		source := fmt.Sprint("orders_", i)
		db.Exec(fmt.Sprintf(`CREATE TABLE %[1]s (id int PRIMARY KEY, customer int NOT NULL, amount int NOT NULL);
			INSERT INTO %[1]s SELECT i, i %% 1000, i %% 997 FROM generate_series(1, %[2]d) i;
			CREATE INDEX ON %[1]s (customer)`, source, sourceRows))
		s.ledgers[i].base = sourceRows
		for j, shape := range shapes {
			t := &watched{name: fmt.Sprintf("shop_%d_%d", i, j), target: targets[(i+j/2)%len(targets)], ledger: &s.ledgers[i]}
			t.query = strings.NewReplacer("$s", source, "$p", fmt.Sprintf("shop_%d_%d", i, j-1)).Replace(shape)
			t.create(db)
			s.tables = append(s.tables, t)
		}
	}
	db.Exec("VACUUM ANALYZE")
	for _, target := range targets {
		s.stopReaders = append(s.stopReaders, poll(db.Another(), s.withTarget(target)))
	}
	s.stopWriter = s.write()
	return s
}

// write places orders steadily, until stopped.
func (s *shop) write() (stop func()) {
	return every(poisson(commitsPerS), func() { s.order(s.writer, rand.IntN(sources)) })
}

func poisson(perSecond float64) func() time.Duration {
	return func() time.Duration { return time.Duration(rand.ExpFloat64() / perSecond * float64(time.Second)) }
}

func (s *shop) withTarget(target time.Duration) (tables []*watched) {
	for _, t := range s.tables {
		if t.target == target {
			tables = append(tables, t)
		}
	}
	return tables
}

// order commits a new order and a change to an old one.
func (s *shop) order(db *harness.Conn, source int) {
	s.ledgers[source].commit(func(id int) {
		db.Exec(fmt.Sprintf("INSERT INTO orders_%[1]d VALUES (%d, %d, %d); UPDATE orders_%[1]d SET amount = %[4]d WHERE id = %d",
			source, id, rand.IntN(1000), rand.IntN(1000), 1+rand.IntN(sourceRows)))
	})
}

// burst changes a tenth of one source at once, and places a run of orders on another.
func (s *shop) burst() {
	from := rand.IntN(sourceRows - burstRows)
	s.burster.Exec(fmt.Sprintf("UPDATE orders_%d SET amount = (amount + 1) %% 1000 WHERE id BETWEEN %d AND %d",
		rand.IntN(sources), from+1, from+burstRows))
	source := rand.IntN(sources)
	for range burstCommits {
		s.order(s.burster, source)
	}
}

// close stops the writer, lets the readers see everything, and stops them.
func (s *shop) close(t harness.T, db *harness.Conn) {
	s.stopWriter()
	for _, table := range s.tables {
		harness.WaitFor(t, table.name+" to catch up", table.caughtUp)
	}
	for _, stop := range s.stopReaders {
		stop()
	}
	db.WaitFor("SELECT sum(pending_rows) = 0 FROM pgtrickle.pg_stat_pgtrickle")
}
