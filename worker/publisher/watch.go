// Package publisher finds out how far the subscriptions that feed stream tables are behind.
//
// A subscriber cannot tell an idle publisher from a link that has gone silent, since
// PostgreSQL sends nothing for half a minute in either case. So the worker asks each
// publisher for its position in the WAL, over a connection of its own. Once the
// subscription has applied that position, it has every commit from before the question.
// The worker posts that time on the board, where sql/reports/subscriptions.sql reads it.
package publisher

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/pg-trickle/pg_trickle/report"
	"github.com/pg-trickle/pg_trickle/worker/catalog"
	"github.com/pg-trickle/pg_trickle/worker/link"
)

const (
	// The publisher is asked so many times in the tightest target, within the next two bounds.
	asksPerTarget = 4
	shortestPause = 50 * time.Millisecond
	longestPause  = 5 * time.Second
	// requestPause bounds how often wait_until_fresh can have the publisher asked.
	requestPause = 10 * time.Millisecond
	// retryPause follows a failure to ask.
	retryPause = time.Second
	// The tables on both sides are compared at these intervals, the second while the subscription is down.
	compareEvery     = 30 * time.Second
	compareEveryDown = 2 * time.Second
	// longestNote is the room for a note in ext/worker/board.c.
	longestNote = 511
)

// Note is what the board holds about a subscription.
type Note struct {
	WatchedSince time.Time `json:"watched_since"`
	// CompleteAt is a time before which the publisher made no commit that has yet to be applied.
	CompleteAt time.Time `json:"complete_at,omitzero"`
	// AllowanceMs is how old CompleteAt can get while all is well.
	AllowanceMs int64 `json:"allowance_ms"`
	// Unreachable says that the last attempt to ask the publisher failed.
	Unreachable bool `json:"unreachable"`
	// Unverified says that the subscription has heard from the publisher since then. So the
	// link works, and only the worker's own connection does not.
	Unverified bool               `json:"unverified"`
	Difference *report.Difference `json:"difference,omitempty"`
}

// Subscriber reads the local side of a subscription. catalog.Session describes each method.
type Subscriber interface {
	ReadApplied(subscription uint32) (catalog.SubscriptionProgress, error)
	ReadReplicated(subscription uint32, names []string) ([]catalog.ReplicatedTable, error)
}

// Watch follows one subscription, in a goroutine of its own.
type Watch struct {
	link *link.Link
	key  link.Key
	// use lends a session in the subscription's database.
	use       func(func(Subscriber) error) error
	updates   chan catalog.Subscription
	requested chan struct{}
	cancel    context.CancelFunc

	// The rest belongs to the goroutine.
	subscription catalog.Subscription
	remote       connection
	positions    positions
	note         Note
	applied      catalog.SubscriptionProgress
	failingSince time.Time
	comparedAt   time.Time
}

// Start begins to follow a subscription of a database.
func Start(l *link.Link, database uint32, s catalog.Subscription, use func(func(Subscriber) error) error) *Watch {
	ctx, cancel := context.WithCancel(context.Background())
	w := &Watch{
		link: l, key: link.Key{Database: database, Relid: s.OID}, use: use, subscription: s, cancel: cancel,
		updates: make(chan catalog.Subscription, 1), requested: make(chan struct{}, 1), note: Note{WatchedSince: time.Now()},
	}
	go w.run(ctx)
	return w
}

// Update gives it the subscription as the catalog now has it. Calls must not overlap.
func (w *Watch) Update(s catalog.Subscription) {
	select {
	case <-w.updates:
	default:
	}
	w.updates <- s
}

// Request has the publisher asked without the usual pause.
func (w *Watch) Request() {
	select {
	case w.requested <- struct{}{}:
	default:
	}
}

// Stop ends the watch, which then removes its note.
func (w *Watch) Stop() { w.cancel() }

func (w *Watch) pause() time.Duration {
	if w.subscription.Target() == 0 {
		return longestPause
	}
	return min(max(w.subscription.Target()/asksPerTarget, shortestPause), longestPause)
}

func (w *Watch) run(ctx context.Context) {
	defer w.link.Remove(w.key)
	defer w.remote.close()
	for askAt, askedAt := time.Now(), time.Now(); ; {
		w.post()
		wake := askAt
		if w.positions.outstanding() && w.applied.LSN != 0 {
			// A subscription that keeps up gets there within moments, so the checks start soon and then thin out.
			if again := time.Now().Add(max(time.Since(askedAt), requestPause)); again.Before(wake) {
				wake = again
			}
		}
		select {
		case <-ctx.Done():
			return
		case s := <-w.updates:
			w.update(s)
			askAt = time.Now()
		case <-w.requested:
			if w.failingSince.IsZero() {
				askAt = askedAt.Add(requestPause)
			}
			continue
		case <-time.After(time.Until(wake)):
		}
		if !time.Now().Before(askAt) {
			askedAt = time.Now()
			if askAt = askedAt.Add(w.pause()); !w.ask(ctx) {
				askAt = time.Now().Add(retryPause)
			}
		}
		w.check()
	}
}

func (w *Watch) update(s catalog.Subscription) {
	if s.Conninfo != w.subscription.Conninfo || s.PasswordRequired != w.subscription.PasswordRequired || !s.Enabled {
		w.remote.close()
		w.positions, w.failingSince = positions{}, time.Time{}
	}
	w.subscription = s
	if w.note.Difference != nil {
		w.comparedAt = time.Time{} // the change to the catalog may have been the repair
	}
}

// ask notes the publisher's present position. It returns false if it could not.
func (w *Watch) ask(ctx context.Context) bool {
	if !w.subscription.Enabled {
		return true
	}
	now := time.Now()
	p, err := w.remote.position(ctx, w.subscription)
	if err == nil {
		w.positions.add(p, now)
		err = w.compareIfDue(ctx)
	}
	switch {
	case err == nil:
		w.failingSince = time.Time{}
	case !w.failingSince.IsZero():
		// The subscription heard from the publisher between two failures, and so the publisher is not down.
		w.note.Unverified = w.note.Unverified || w.applied.HeardAt.After(w.failingSince)
	case ctx.Err() == nil:
		w.failingSince = time.Now()
		w.link.Log(link.Report{Message: fmt.Sprintf("pg_trickle worker could not ask the publisher of subscription %q for its position: %s",
			link.Label(w.subscription.Name), link.Label(err.Error()))})
	}
	return err == nil
}

func (w *Watch) compareIfDue(ctx context.Context) error {
	if age := time.Since(w.comparedAt); age < compareEveryDown || age < compareEvery && w.applied.LSN != 0 {
		return nil
	}
	published, err := w.remote.tables(ctx, w.subscription)
	if err != nil {
		return err
	}
	// The scheduler reports a database that cannot be read.
	_ = w.use(func(s Subscriber) error {
		local, err := s.ReadReplicated(w.subscription.OID, names(published))
		if err == nil {
			w.note.Difference, w.comparedAt = firstDifference(published, local), time.Now()
		}
		return err
	})
	return nil
}

// check finds which of the publisher's positions the subscription has reached.
func (w *Watch) check() {
	w.applied = catalog.SubscriptionProgress{}
	if !w.subscription.Enabled {
		return
	}
	// If this fails, the subscription counts as not having moved.
	_ = w.use(func(s Subscriber) (err error) {
		w.applied, err = s.ReadApplied(w.subscription.OID)
		return err
	})
	if at := w.positions.reach(w.applied.LSN); !at.IsZero() {
		w.note.CompleteAt = at
	}
}

func (w *Watch) post() {
	w.note.AllowanceMs = 2 * w.pause().Milliseconds()
	w.note.Unreachable = !w.failingSince.IsZero()
	w.note.Unverified = w.note.Unverified && w.note.Unreachable && w.applied.LSN != 0
	if document, _ := json.Marshal(w.note); len(document) > longestNote {
		w.note.Difference.Table, w.note.Difference.Column = "with a long name", ""
	}
	link.Post(w.link, w.key, w.note)
}
