package main

import (
	"context"
	"os"

	"github.com/pg-trickle/pg_trickle/worker/link"
	"github.com/pg-trickle/pg_trickle/worker/metrics"
	"github.com/pg-trickle/pg_trickle/worker/scheduler"
)

// run is the long-lived worker. It ends when the launcher closes its input.
func run() error {
	launcher := link.New(os.Stdin, os.Stdout)
	schedule := scheduler.New(launcher)
	exporter := metrics.New(launcher, schedule.Report)

	ctx, stop := context.WithCancel(context.Background())
	var err error
	go func() {
		defer stop()
		err = launcher.Listen(func(m link.Message) {
			schedule.Handle(m)
			if m.Settings != nil {
				exporter.Configure(*m.Settings)
			}
		})
	}()
	schedule.Run(ctx)
	return err
}
