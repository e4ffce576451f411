package main

import (
	"github.com/pg-trickle/pg_trickle/costmodel"
	"github.com/pg-trickle/pg_trickle/worker/oneshot"
)

// modelRequest is what pgtrickle_internal.model (sql/reports/model.sql) sends.
type modelRequest struct {
	Settings costmodel.Settings `json:"settings"`
	Tables   []struct {
		costmodel.ModeQuestion
		Relid uint32 `json:"relid"`
		// Refreshes is the table's history, oldest first.
		Refreshes []costmodel.Refresh `json:"refreshes"`
	} `json:"tables"`
}

type modelAnswer struct {
	Relid            uint32           `json:"relid"`
	Chosen           costmodel.Choice `json:"chosen"`
	Recommended      costmodel.Choice `json:"recommended"`
	DifferentialUpTo int64            `json:"differential_up_to"`
}

// model runs the cost model for SQL, so that it answers with the worker stopped too.
func model(b *oneshot.Backend) error {
	return oneshot.Serve(b, func(request modelRequest) ([]modelAnswer, error) {
		answers := make([]modelAnswer, 0, len(request.Tables))
		for _, table := range request.Tables {
			var m costmodel.Model
			for _, refresh := range table.Refreshes {
				m.Observe(refresh)
			}
			answers = append(answers, modelAnswer{
				Relid:            table.Relid,
				Chosen:           m.Choose(table.ModeQuestion, request.Settings),
				Recommended:      m.Recommend(table.ModeQuestion, request.Settings),
				DifferentialUpTo: m.DifferentialUpTo(table.SourceRows, table.SideTables, request.Settings),
			})
		}
		return answers, nil
	})
}
