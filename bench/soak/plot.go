package main

import (
	"fmt"
	"image/color"
	"os"
	"path/filepath"
	"time"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/plotutil"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// mostShare keeps an outlier from flattening the rest.
const mostShare = 1.5

// draw plots freshness and the pool's size over the run. The file's extension picks the format.
func (s *soak) draw(file string) {
	run := since(s.marks[0].at)
	panels := [][]*plot.Plot{{s.freshnessPanel(run)}, {s.poolPanel(run)}}
	canvas, err := draw.NewFormattedCanvas(28*vg.Centimeter, 16*vg.Centimeter, filepath.Ext(file)[1:])
	require.NoError(s, err)
	for i, row := range plot.Align(panels, draw.Tiles{Rows: 2, Cols: 1, PadY: 10, PadRight: 10}, draw.New(canvas)) {
		panels[i][0].Draw(row[0])
	}

	require.NoError(s, os.MkdirAll(filepath.Dir(file), 0o755))
	out, err := os.Create(file)
	require.NoError(s, err)
	_, err = canvas.WriteTo(out)
	require.NoError(s, err)
	require.NoError(s, out.Close())
}

func (s span) minute(at time.Time) float64 { return at.Sub(s.from).Minutes() }

func (s *soak) panel(run span, title string, top float64) *plot.Plot {
	p := plot.New()
	p.Title.Text, p.X.Min, p.X.Max, p.Y.Min, p.Y.Max = title, 0, run.minute(run.to), 0, top
	p.Add(plotter.NewGrid())
	return p
}

func (s *soak) line(p *plot.Plot, series int, points plotter.XYs) *plotter.Line {
	line, err := plotter.NewLine(points)
	require.NoError(s, err)
	line.Color = plotutil.Color(series)
	p.Add(line)
	return line
}

func (s *soak) freshnessPanel(run span) *plot.Plot {
	p := s.panel(run, "p95 of commit-to-visible ÷ target, by an outside client", mostShare)
	var starts plot.ConstantTicks
	for _, m := range s.marks {
		starts = append(starts, plot.Tick{Value: run.minute(m.at), Label: m.name})
	}
	p.X.Tick.Marker, p.X.Tick.Label.XAlign, p.X.Tick.Label.Rotation = starts, draw.XLeft, -0.5
	p.Legend.Top, p.Legend.Left = true, true

	limit := s.line(p, 0, plotter.XYs{{X: 0, Y: 1}, {X: p.X.Max, Y: 1}})
	limit.Color, limit.Dashes = color.Black, plotutil.Dashes(1)

	groups := [][]*watched{{s.balances}}
	for _, target := range targets {
		groups = append(groups, s.shop.withTarget(target))
	}
	for i, tables := range groups {
		p.Legend.Add(fmt.Sprint("target ", tables[0].target.Seconds(), " s"), s.line(p, i, freshness(run, tables)))
	}
	return p
}

// freshness follows the p95 of tables with one target, over a window of that target or more.
func freshness(run span, tables []*watched) (points plotter.XYs) {
	const step = 2 * time.Second
	window := max(tables[0].target, step)
	lastCommit := tables[0].ledger.commits[len(tables[0].seen)-1]
	for at := run.from.Add(window); at.Before(lastCommit); at = at.Add(step) {
		var waits []float64
		for _, t := range tables {
			waits = append(waits, t.waits(span{at.Add(-window), at})...)
		}
		if len(waits) > 0 {
			points = append(points, plotter.XY{X: run.minute(at), Y: min(p95(waits), mostShare)})
		}
	}
	return points
}

func wholeNumbers(upTo float64) (ticks plot.ConstantTicks) {
	for n := 0.0; n <= upTo; n++ {
		ticks = append(ticks, plot.Tick{Value: n, Label: fmt.Sprint(n)})
	}
	return ticks
}

func (s *soak) poolPanel(run span) *plot.Plot {
	p := s.panel(run, "Workers in the pool", clusterLimit+0.2)
	p.X.Label.Text = "minutes"
	p.X.Tick.Marker, p.Y.Tick.Marker = wholeNumbers(p.X.Max), wholeNumbers(p.Y.Max)
	var points plotter.XYs
	samples := s.pool.within(run)
	for i, sample := range samples {
		if i == 0 || i == len(samples)-1 || sample.workers != samples[i-1].workers {
			points = append(points, plotter.XY{X: run.minute(sample.at), Y: float64(sample.workers)})
		}
	}
	s.line(p, 2, points).StepStyle = plotter.PostStep
	return p
}
