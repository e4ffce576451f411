package compiler

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pg-trickle/pg_trickle/compiler/plan"
)

func TestThePlanIsFinal(t *testing.T) {
	const incremental, full = "SELECT t.a FROM s.t", "SELECT t.a FROM s.t FOR UPDATE"
	const locks = "a query that locks or changes rows"
	sources := []plan.Source{{Relation: 1, Inherit: true, Columns: []string{"a"}, Store: "all1"}}
	for name, c := range map[string]struct {
		query  string
		change func(*Request)
		want   plan.Plan
	}{
		"FULL still captures": {full, func(*Request) {}, plan.Plan{Reason: locks, Sources: sources}},
		"FULL with the clock": {full, func(r *Request) { r.UsesClock = true }, plan.Plan{Reason: locks, OnClock: true}},
		"an unseen input": {
			incremental, func(r *Request) { r.Unseen = "a foreign table" },
			plan.Plan{Reason: "a foreign table", OnClock: true, Key: []int{1}},
		},
		"DDL ends incremental refreshes": {
			full, func(r *Request) { r.Previous = &Previous{Incremental: true, SameView: true} },
			plan.Plan{Reason: locks, Sources: sources, Fallback: plan.FallbackByDDL},
		},
		"the fallback and the key last": {
			full, func(r *Request) {
				r.Previous = &Previous{Fallback: plan.FallbackByDDL, Key: []int{1}, SameView: true, SameSemantics: true}
			},
			plan.Plan{Reason: locks, Sources: sources, Fallback: plan.FallbackByDDL, Key: []int{1}},
		},
		"a new query takes nothing over": {
			full, func(r *Request) { r.Previous = &Previous{Incremental: true, Key: []int{1}} },
			plan.Plan{Reason: locks, Sources: sources},
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := request(c.query)
			r.Sources = sources
			c.change(&r)
			compiled, err := Compile(r, describeAsIntegers)
			require.NoError(t, err)
			c.want.Version = plan.Version
			require.Equal(t, c.want, compiled)
		})
	}
}

// The SQL of release 0.1.0 sends no stored query, so its plans must be replaced after the update.
func TestARequestOfTheFirstReleaseGetsItsVersion(t *testing.T) {
	r := request("SELECT t.a FROM s.t")
	r.Version = 0
	compiled, err := Compile(r, describeAsIntegers)
	require.NoError(t, err)
	require.True(t, compiled.Incremental)
	require.Equal(t, 1, compiled.Version)
}
