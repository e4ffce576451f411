// Dbgen writes TPC-H's tables and queries to a directory, from DuckDB's copy of
// the generator. It is a module of its own to keep DuckDB out of pg_trickle's.
//
//	dbgen SCALE_FACTOR DIRECTORY
package main

import (
	"database/sql"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	_ "github.com/duckdb/duckdb-go/v2"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: dbgen SCALE_FACTOR DIRECTORY")
	}
	scale, err := strconv.ParseFloat(os.Args[1], 64)
	if err == nil {
		err = generate(scale, os.Args[2])
	}
	if err != nil {
		log.Fatal(err)
	}
}

// generate writes schema.sql, a CSV file for each table, and q1.sql to q22.sql.
func generate(scale float64, dir string) error {
	db, err := sql.Open("duckdb", "")
	if err != nil {
		return err
	}
	defer db.Close()
	if _, err := db.Exec(fmt.Sprintf("CALL dbgen(sf = %g); EXPORT DATABASE '%s'", scale, strings.ReplaceAll(dir, "'", "''"))); err != nil {
		return err
	}
	for n := 1; n <= 22; n++ {
		var query []byte
		if err := db.QueryRow("SELECT query FROM tpch_queries() WHERE query_nr = ?", n).Scan(&query); err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, fmt.Sprintf("q%d.sql", n)), query, 0o644); err != nil {
			return err
		}
	}
	return nil
}
