package compiler

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"
	"github.com/stretchr/testify/require"
)

// TestAggregateStates runs testdata/aggregate_states. The one command,
//
//	compile [columns=N] [version=N] [steps]
//
// is that of TestOperators, with a further table s.m(a, f float8, at timestamptz). Every computed
// value is still taken for an integer. The plan's steps are printed only if asked for.
func TestAggregateStates(t *testing.T) {
	float := Type{OID: oidFloat8, Typmod: -1, Name: "double precision", Equals: "=", Hashable: true, Sortable: true, FixedWidth: true}
	time := float
	time.OID, time.Name = oidTimestamptz, "timestamp with time zone"
	measurements := Relation{OID: 3, Schema: "s", Name: "m", Columns: []Attribute{
		{Name: "a", Quoted: "a", Type: integerType, NotNull: true}, {Name: "f", Quoted: "f", Type: float}, {Name: "at", Quoted: "at", Type: time},
	}}
	functions := []Function{{Schema: "pg_catalog", Name: "date_trunc"}, {Schema: "pg_catalog", Name: "date_bin"}, {Schema: "s", Name: "unknown", Aggregate: true}}
	for _, name := range strings.Fields("avg stddev corr regr_slope bit_and mode percentile_cont percentile_disc") {
		functions = append(functions, Function{Schema: "pg_catalog", Name: name, Aggregate: true})
	}
	combines := func(schema, name, initial string) Function {
		return Function{Schema: schema, Name: name, Aggregate: true,
			Combining: &CombinableAggregate{OID: 99, Arguments: []uint32{oidInt4}, State: "integer", Initial: initial}}
	}
	functions = append(functions, combines("s", "total", "0"), combines("s", "from_hundred", "100"), combines("pg_catalog", "array_agg", ""))

	datadriven.RunTest(t, filepath.Join("testdata", "aggregate_states"), func(t *testing.T, d *datadriven.TestData) string {
		require.Equal(t, "compile", d.Cmd)
		r, columns := request(d.Input), 1
		d.MaybeScanArgs(t, "columns", &columns)
		d.MaybeScanArgs(t, "version", &r.Version)
		r.Output = slices.Repeat(r.Output, columns)
		r.Relations, r.Functions = append(r.Relations, measurements), append(r.Functions, functions...)
		compiled, err := Compile(r, describeAsIntegers)
		require.NoError(t, err)
		require.True(t, compiled.Incremental, compiled.Reason)
		requireWellFormed(t, compiled)
		if !d.HasArg("steps") {
			compiled.Delta = nil
		}
		return printed(compiled)
	})
}
