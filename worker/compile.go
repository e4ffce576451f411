package main

import (
	"errors"

	"github.com/pg-trickle/pg_trickle/analysis"
	"github.com/pg-trickle/pg_trickle/compiler"
	"github.com/pg-trickle/pg_trickle/compiler/plan"
	"github.com/pg-trickle/pg_trickle/worker/oneshot"
)

// description is what pgtrickle_internal.answer_describe says of a SELECT.
type description struct {
	Columns []compiler.DescribedColumn `json:"columns"`
	Error   string                     `json:"error"`
	Code    string                     `json:"code"`
}

// compile answers pgtrickle_internal.compile, in sql/plan/facts.sql.
func compile(backend *oneshot.Backend) error {
	describe := func(sql string) ([]compiler.DescribedColumn, error) {
		reply, err := oneshot.Call[description](backend, sql)
		if err == nil && reply.Error != "" {
			err = &compiler.Rejection{Code: reply.Code, Message: reply.Error}
		}
		return reply.Columns, err
	}
	return oneshot.Serve(backend, func(request compiler.Request) (plan.Plan, error) {
		compiled, err := compiler.Compile(request, describe)
		if limit, ok := errors.AsType[*compiler.LimitError](err); ok {
			err = &oneshot.Error{Code: limit.Code, Message: limit.Message, Hint: limit.Hint}
		}
		return compiled, err
	})
}

// settingsToSave answers pgtrickle_internal.with_settings_read, in sql/plan/inspect.sql.
func settingsToSave(backend *oneshot.Backend) error {
	return oneshot.Serve(backend, func(facts analysis.Facts) ([]analysis.Setting, error) {
		verdict := analysis.Judge(&facts, func(*analysis.Function) bool { return false })
		return append([]analysis.Setting{}, verdict.Settings...), nil
	})
}
