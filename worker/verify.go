package main

import (
	"errors"

	"github.com/pg-trickle/pg_trickle/compiler"
	"github.com/pg-trickle/pg_trickle/verifier"
	"github.com/pg-trickle/pg_trickle/worker/oneshot"
)

// verify answers pgtrickle_internal.comparison_for.
func verify(backend *oneshot.Backend) error {
	describe := func(sql string) ([]compiler.DescribedColumn, error) {
		reply, err := oneshot.Call[description](backend, sql)
		if err == nil && reply.Error != "" {
			err = errors.New(reply.Error)
		}
		return reply.Columns, err
	}
	return oneshot.Serve(backend, func(request verifier.Request) ([]verifier.Comparison, error) {
		return verifier.Analyse(request, describe)
	})
}
