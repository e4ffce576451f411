package controller

import (
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/pg-trickle/pg_trickle/costmodel"
)

var epoch = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

// A world is a simulated instance: one stream of commits that every table reads,
// a scheduler that does as the controller says, and two cores. Time jumps from
// one event to the next, and all chance comes from the seed.
type world struct {
	now    time.Time
	random *rand.Rand
	limits Limits
	pool   Pool
	tables []*table

	// These may be changed between calls of run.
	commitsPerSecond float64
	rowsPerCommit    int64
	noise            float64 // the standard deviation of a cost's logarithm
	otherCPU         float64 // percent

	commits    []commit
	nextCommit time.Time
	nextTick   time.Time
	signals    Signals
	busyTime   time.Duration // since the last tick
	sizes      []int         // the pool's, at each tick
	mostBusy   int
}

type commit struct {
	at        time.Time
	rowsSoFar int64
}

// A table's true costs are hidden from its loop.
type table struct {
	*Loop
	baseMs, perRowMs, fullMs float64

	shown    int // how many commits it shows
	decision Decision
	running  *refresh
	done     []refresh
}

type refresh struct {
	Outcome
	decision Decision
	from, to int // commits
}

const (
	cores      = 2
	sourceRows = 1_000_000
)

func defaultLimits() Limits {
	return Limits{Adaptive: true, Min: 1, Max: 8, Cluster: 8, WorkerProcesses: 8, MemoryBudgetMB: 256}
}

func newWorld(seed uint64) *world {
	w := &world{
		now: epoch, nextTick: epoch, random: rand.New(rand.NewPCG(seed, 0)), limits: defaultLimits(),
		commitsPerSecond: 50, rowsPerCommit: 1, noise: 0.25,
	}
	w.pool.Configure(w.now, w.limits)
	return w
}

// add creates and fills a table. With baseMs of zero it is not incremental.
func (w *world) add(target time.Duration, baseMs, perRowMs, fullMs float64) *table {
	t := &table{
		Loop:   NewLoop(Options{Target: target, Incremental: baseMs > 0}),
		baseMs: baseMs, perRowMs: perRowMs, fullMs: fullMs, shown: len(w.commits), decision: Decision{Timing: Idle},
	}
	t.Observe(Outcome{
		Refresh: costmodel.Refresh{Mode: costmodel.Full, Reason: costmodel.FirstRefresh, Ms: fullMs, SourceRows: sourceRows},
		Started: w.now.Add(-duration(fullMs)), Finished: w.now,
	})
	w.tables = append(w.tables, t)
	return t
}

// run advances the world, and returns the time at which it began.
func (w *world) run(span time.Duration) time.Time {
	start, end := w.now, w.now.Add(span)
	w.nextCommit = w.now.Add(w.commitGap())
	for w.now.Before(end) {
		for !w.nextCommit.After(w.now) {
			w.commits = append(w.commits, commit{w.nextCommit, w.rowsUpTo(len(w.commits)) + w.rowsPerCommit})
			w.nextCommit = w.nextCommit.Add(w.commitGap())
		}
		ticking := !w.nextTick.After(w.now)
		for _, t := range w.tables {
			w.attend(t, ticking)
		}
		queue := w.dispatch()
		if ticking {
			w.tick(queue)
		}
		next := w.nextEvent(end)
		w.busyTime += next.Sub(w.now) * time.Duration(min(len(w.running()), cores))
		w.now = next
	}
	return start
}

func (w *world) commitGap() time.Duration {
	if w.commitsPerSecond == 0 {
		return 1000 * time.Hour
	}
	return scale(time.Second, w.random.ExpFloat64()/w.commitsPerSecond)
}

func (w *world) rowsUpTo(commits int) int64 {
	if commits == 0 {
		return 0
	}
	return w.commits[commits-1].rowsSoFar
}

func (w *world) attend(t *table, ticking bool) {
	finished := t.running != nil && !t.running.Finished.After(w.now)
	if finished {
		t.Observe(t.running.Outcome)
		t.shown, t.done, t.running = t.running.to, append(t.done, *t.running), nil
	}
	if t.running == nil && (finished || ticking || t.decision.Timing == Idle && t.shown < len(w.commits)) {
		w.decide(t)
	}
}

func (w *world) decide(t *table) {
	backlog := Backlog{Load: costmodel.Load{Pending: w.rowsUpTo(len(w.commits)) - w.rowsUpTo(t.shown), SourceRows: sourceRows}}
	if t.shown < len(w.commits) {
		backlog.Oldest = w.commits[t.shown].at
	}
	t.decision = t.Decide(w.now, backlog, Environment{
		Model: costmodel.Defaults(), MemoryKB: w.limits.MemoryKB(), Processes: 1, Cores: cores, Overloaded: w.pool.Overloaded(),
	})
}

func (w *world) running() (running []Running) {
	for _, t := range w.tables {
		if t.running != nil {
			running = append(running, Running{t.running.Started, t.running.decision})
		}
	}
	return running
}

// dispatch starts what the pool admits, and returns the tables left waiting.
func (w *world) dispatch() (queue []*table) {
	for _, t := range w.tables {
		if t.running == nil && t.decision.Ready(w.now) {
			queue = append(queue, t)
		}
	}
	slices.SortFunc(queue, func(a, b *table) int { return Compare(a.decision, b.decision) })
	running := w.running()
	queue = slices.DeleteFunc(queue, func(t *table) bool {
		if !w.pool.Admit(w.now, t.decision, running) {
			return false
		}
		w.start(t, len(running)+1)
		running = w.running()
		return true
	})
	w.signals.Busy, w.mostBusy = max(w.signals.Busy, len(running)), max(w.mostBusy, len(running))
	return queue
}

func (w *world) start(t *table, busy int) {
	wait := w.now.Sub(t.decision.Due)
	if t.decision.AtRisk(w.now) {
		w.signals.AtRisk++
	}
	w.decide(t)
	r := refresh{decision: t.decision, from: t.shown, to: len(w.commits)}
	rows := w.rowsUpTo(r.to) - w.rowsUpTo(r.from)
	ms := t.fullMs
	if t.decision.Mode == costmodel.Differential {
		ms = t.baseMs + t.perRowMs*float64(rows)
	}
	contention := math.Max(1, (float64(busy)+cores*w.otherCPU/100)/cores)
	ms *= contention * math.Exp(w.noise*w.random.NormFloat64())
	r.Outcome = Outcome{
		Refresh: costmodel.Refresh{
			Mode: t.decision.Mode, Reason: t.decision.Reason, Ms: ms, ChangedRows: rows, DeltaRows: rows, SourceRows: sourceRows,
		},
		Started: w.now, Finished: w.now.Add(duration(ms)), Wait: wait,
	}
	count := r.to - r.from
	for i, n := 0, min(count, 32); i < n; i++ {
		at := w.commits[r.to-1-(2*i+1)*count/(2*n)].at
		r.SampleMs = append(r.SampleMs, float32(milliseconds(r.Finished.Sub(at))))
	}
	t.running = &r
}

func (w *world) tick(queue []*table) {
	s := w.signals
	s.CPUPercent = math.Min(100, w.otherCPU+100*w.busyTime.Seconds()/PoolTick.Seconds()/cores)
	s.OtherWork, s.Queued = w.otherCPU > 0, len(queue)
	s.Pending = slices.ContainsFunc(w.tables, func(t *table) bool { return t.shown < len(w.commits) })
	for _, t := range queue {
		if t.decision.AtRisk(w.now) {
			s.AtRisk++
		}
	}
	w.pool.Tick(w.now, w.limits, s)
	w.sizes = append(w.sizes, w.pool.Workers())
	w.signals, w.busyTime, w.nextTick = Signals{}, 0, w.nextTick.Add(PoolTick)
}

func (w *world) nextEvent(end time.Time) time.Time {
	next := end
	consider := func(at time.Time) {
		if at.Before(next) {
			next = at
		}
	}
	consider(w.nextTick)
	for _, t := range w.tables {
		switch {
		case t.running != nil:
			consider(t.running.Finished)
		case t.decision.Timing == Idle:
			consider(w.nextCommit)
		case t.decision.Ready(w.now):
			consider(w.now.Add(t.decision.RetryAfter()))
		default:
			consider(t.decision.Due)
		}
	}
	return next
}

// since returns the refreshes that a table began at or after a time.
func (t *table) since(start time.Time) []refresh {
	i, _ := slices.BinarySearchFunc(t.done, start, func(r refresh, at time.Time) int { return r.Started.Compare(at) })
	return t.done[i:]
}

// p95 is an outside observer's figure since a time, as a share of the target.
// Commits that are overdue and still not shown count at their age.
func (w *world) p95(t *table, start time.Time) float64 {
	var waits []float64
	for _, r := range t.since(start) {
		for _, c := range w.commits[r.from:r.to] {
			waits = append(waits, float64(r.Finished.Sub(c.at)))
		}
	}
	for _, c := range w.commits[t.shown:] {
		if age := w.now.Sub(c.at); age > t.options.Target {
			waits = append(waits, float64(age))
		}
	}
	slices.Sort(waits)
	return waits[len(waits)*95/100] / float64(t.options.Target)
}

// worstReversals is the most times that the pool changed direction in any minute.
func worstReversals(sizes []int) (worst int) {
	var seconds []int
	direction := 0
	for i := 1; i < len(sizes); i++ {
		step := sizes[i] - sizes[i-1]
		if step*direction < 0 {
			seconds = append(slices.DeleteFunc(seconds, func(at int) bool { return at <= i-60 }), i)
			worst = max(worst, len(seconds))
		}
		if step != 0 {
			direction = step
		}
	}
	return worst
}
