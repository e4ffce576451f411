// Package tpch loads TPC-H's data and queries, for a test and a benchmark.
package tpch

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/pg-trickle/pg_trickle/regress/cases"
	"github.com/pg-trickle/pg_trickle/regress/harness"
)

// The specification's primary keys, and indexes on its foreign keys.
const keys = `
	ALTER TABLE region ADD PRIMARY KEY (r_regionkey);
	ALTER TABLE nation ADD PRIMARY KEY (n_nationkey);
	ALTER TABLE supplier ADD PRIMARY KEY (s_suppkey);
	ALTER TABLE customer ADD PRIMARY KEY (c_custkey);
	ALTER TABLE part ADD PRIMARY KEY (p_partkey);
	ALTER TABLE partsupp ADD PRIMARY KEY (ps_partkey, ps_suppkey);
	ALTER TABLE orders ADD PRIMARY KEY (o_orderkey);
	ALTER TABLE lineitem ADD PRIMARY KEY (l_orderkey, l_linenumber);
	CREATE INDEX ON supplier (s_nationkey);
	CREATE INDEX ON customer (c_nationkey);
	CREATE INDEX ON partsupp (ps_suppkey);
	CREATE INDEX ON orders (o_custkey);
	CREATE INDEX ON lineitem (l_partkey, l_suppkey);
	CREATE INDEX ON lineitem (l_suppkey)`

// Load creates and fills the eight tables, and returns the 22 queries as written.
func Load(t harness.T, db *harness.Conn, scaleFactor float64) []cases.Query {
	t.Helper()
	dir := generate(t, scaleFactor)
	read := func(name string) string {
		text, err := os.ReadFile(filepath.Join(dir, name))
		require.NoError(t, err)
		return string(text)
	}

	db.Exec("BEGIN;" + read("schema.sql"))
	for _, table := range strings.Fields("region nation supplier customer part partsupp orders lineitem") {
		csv, err := os.Open(filepath.Join(dir, table+".csv"))
		require.NoError(t, err)
		_, err = db.PG.PgConn().CopyFrom(context.Background(), csv, "COPY "+table+" FROM STDIN (FORMAT csv, HEADER, FREEZE)")
		require.NoError(t, err)
		require.NoError(t, csv.Close())
	}
	db.Exec(keys + "; COMMIT; ANALYZE")

	var queries []cases.Query
	for n := 1; n <= 22; n++ {
		name := fmt.Sprintf("q%d", n)
		queries = append(queries, cases.Query{Name: name, SQL: strings.TrimRight(read(name+".sql"), ";\n ")})
	}
	return queries
}

func generate(t harness.T, scaleFactor float64) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "tpch.")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(dir)) })
	dbgen := exec.Command("go", "run", ".", fmt.Sprint(scaleFactor), dir)
	dbgen.Dir = filepath.Join(harness.Checkout(), "bench", "tpch", "dbgen")
	output, err := dbgen.CombinedOutput()
	require.NoError(t, err, "%s", output)
	return dir
}
