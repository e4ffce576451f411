package main

import (
	"fmt"
	"math/rand/v2"

	"github.com/stretchr/testify/require"

	"github.com/pg-trickle/pg_trickle/regress/harness"
)

const devices = 100

// telemetrySetup returns SQL that makes so many readings, one a minute from each device. The function
// generated returns the readings for a range of ids, so that appends look like the first rows.
func telemetrySetup(readings int) string {
	return fmt.Sprintf(`
		CREATE TABLE devices (id int PRIMARY KEY, parent int, site int NOT NULL);
		INSERT INTO devices SELECT i, nullif(i / 2, 0), i %% 10 FROM generate_series(1, %[1]d) i;
		CREATE TABLE readings (id bigint, device int NOT NULL, taken_at timestamptz NOT NULL,
			value float8 NOT NULL, temperature float8, level int NOT NULL, flags int NOT NULL);
		CREATE FUNCTION generated(first bigint, last bigint) RETURNS SETOF readings LANGUAGE sql AS $$
			SELECT i, 1 + (i - 1) %% %[1]d, timestamptz '2026-01-01 UTC' + (i - 1) / %[1]d * interval '1 minute',
				random() * 1000, 15 + random() * 10, (random() * 500)::int, 1 << (random() * 20)::int
			FROM generate_series(first, last) i $$;
		INSERT INTO readings SELECT * FROM generated(1, %[2]d);
		ALTER TABLE readings ADD PRIMARY KEY (id);
		CREATE INDEX ON readings (device, taken_at);
		CREATE INDEX ON readings (taken_at);`, devices, readings)
}

// A telemetryQuery is a query whose groups are few and large.
type telemetryQuery struct {
	name, query string
	// extension, if set, is an extension that the query needs. The query is skipped on a server without it.
	extension string
	// setup, if set, creates whatever else the query needs. It runs once in each database.
	setup string
	// append and correct, if set, replace the usual changes. They are given the first number of readings.
	append, correct func(readings int) string
}

// appendReadings adds a reading from each device.
func appendReadings(int) string {
	return fmt.Sprintf("INSERT INTO readings SELECT g.* FROM (SELECT max(id) FROM readings) m(id), generated(m.id + 1, m.id + %d) g", devices)
}

// correctReading changes the measurements in a random one of the first readings.
func correctReading(readings int) string {
	return fmt.Sprintf(`UPDATE readings SET (value, temperature, level, flags) =
		(SELECT value, temperature, level, flags FROM generated(1, 1)) WHERE id = %d`, 1+rand.IntN(readings))
}

// telemetryResult holds what one query cost at one size.
type telemetryResult struct {
	recomputeMs, appendMs, correctMs float64
	// state is the size of the side tables as a multiple of the stream table's, both with their indexes.
	state float64
}

// telemetry measures each query at the full size and at a tenth of it.
func (b *bench) telemetry() {
	s := b.server()
	sizes := []int{max(devices, b.sized(50_000)), max(devices, b.sized(500_000))}
	dbs := []*harness.Conn{s.database(telemetrySetup(sizes[0])), s.database(telemetrySetup(sizes[1]))}

	t := newTable(fmt.Sprintf("Changes to %s readings from %d devices", figure(float64(sizes[1])), devices),
		"Query", "`REFRESH` ms", "Appends ms", "Correction ms", "Appends, times faster", "Correction, times faster",
		"Appends, growth", "Correction, growth", "Side tables ÷ result")
	for _, q := range telemetryQueries {
		const offered = "SELECT $1 = '' OR EXISTS (SELECT FROM pg_available_extensions WHERE name = $1)"
		if !b.only.MatchString(q.name) || !harness.Value[bool](dbs[0], offered, q.extension) {
			continue
		}
		results := b.measureTelemetry(q, dbs, sizes)
		small, large := results[0], results[1]
		t.add(q.name, large.recomputeMs, large.appendMs, large.correctMs, large.recomputeMs/large.appendMs, large.recomputeMs/large.correctMs,
			large.appendMs/small.appendMs, large.correctMs/small.correctMs, large.state)
	}
	t.print()
	b.plot("telemetry", t, "milliseconds", 1, 2, 0)
}

// measureTelemetry returns a result for each database, and leaves each with its first rows and indexes.
func (b *bench) measureTelemetry(q telemetryQuery, dbs []*harness.Conn, sizes []int) []telemetryResult {
	const indexes = "SELECT indexrelid::regclass::text FROM pg_index JOIN pg_class c ON c.oid = indrelid WHERE relnamespace = 'public'::regnamespace"
	results := make([]telemetryResult, len(dbs))
	before := make([][]string, len(dbs))
	for i, db := range dbs {
		if q.extension != "" {
			db.Exec("CREATE EXTENSION IF NOT EXISTS " + q.extension)
		}
		if q.setup != "" {
			db.Exec(q.setup)
		}
		before[i] = db.Rows(indexes)

		// The materialized view is measured first, since an advised index is part of our solution.
		db.Exec("CREATE MATERIALIZED VIEW recomputed AS " + q.query)
		results[i].recomputeMs = interleave(3, 1, func(int) float64 { return execMs(db, "REFRESH MATERIALIZED VIEW recomputed") })[0].median()
		db.Exec("DROP MATERIALIZED VIEW recomputed")

		createAdvisedIndexes(db, q.query)
		createStreamTable(db, "result", q.query, "manual", "DIFFERENTIAL")
		db.Exec("VACUUM ANALYZE")
		results[i].state = harness.Value[float64](db, `SELECT coalesce(sum(pg_total_relation_size(side)), 0)::float8 / pg_total_relation_size('result')
			FROM pgtrickle_internal.side_tables('result'::regclass) side`)
	}

	refreshes := func(change, usual func(int) string) []samples {
		if change == nil {
			change = usual
		}
		return interleave(21, len(dbs), func(i int) float64 {
			for {
				// A random correction can leave the columns that the query reads as they were.
				dbs[i].Exec(change(sizes[i]))
				if ms, mode := b.anyRefreshMs(dbs[i], "result"); mode != "NO_CHANGES" {
					require.Equal(b, "DIFFERENTIAL", mode, q.name)
					return ms
				}
			}
		})
	}
	appends, corrections := refreshes(q.append, appendReadings), refreshes(q.correct, correctReading)

	for i, db := range dbs {
		results[i].appendMs, results[i].correctMs = appends[i].median(), corrections[i].median()
		// Unlike a comparison of text, verify allows for the order in which floats are summed.
		require.Zero(b, harness.Value[int64](db, "SELECT missing_rows + extra_rows FROM pgtrickle.verify('result')"), q.name)
		db.Exec("DROP TABLE result")
		for _, index := range db.Rows(indexes+" EXCEPT SELECT unnest($1::text[])", before[i]) {
			db.Exec("DROP INDEX " + index)
		}
		db.Exec("DELETE FROM readings WHERE id > $1", sizes[i])
		db.Exec("VACUUM ANALYZE readings")
	}
	return results
}
