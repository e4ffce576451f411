package session

import (
	"context"
	"time"
)

const watchEvery = 150 * time.Millisecond

// cancelIfBlocking cancels a backend that is in a user's way, in either of two cases.
//
// In the first, the user waits behind it for one of the table locks that DDL takes.
//
// In the second, it is part of a deadlock. A backend looks for a deadlock only once,
// soon after it begins to wait. If a user closes the cycle after that, it is the user
// who finds the deadlock, a deadlock_timeout later, and who is aborted.
const cancelIfBlocking = `
	SELECT pg_cancel_backend($1)
	WHERE EXISTS (
		SELECT FROM pg_stat_get_activity(NULL) a
		WHERE CASE WHEN a.wait_event = 'relation' AND a.backend_type = 'client backend' AND a.application_name <> $2
			THEN $1 = ANY (pg_blocking_pids(a.pid)) AND EXISTS (
				SELECT FROM pg_locks l
				WHERE l.pid = a.pid AND NOT l.granted
				  AND l.mode IN ('ShareLock', 'ShareRowExclusiveLock', 'ExclusiveLock', 'AccessExclusiveLock'))
			END)
	OR $1 IN (
		WITH RECURSIVE blocker (pid) AS (
			SELECT unnest(pg_blocking_pids(a.pid)) FROM pg_stat_get_activity($1) a WHERE a.wait_event_type = 'Lock'
			UNION
			SELECT unnest(pg_blocking_pids(pid)) FROM blocker)
		SELECT pid FROM blocker)`

// UseGivingWay is Use for work that may hold locks for long. A second session watches
// it once it has run a while, and cancels it when it is in a user's way. The end of
// ctx cancels it too.
func (d *Database) UseGivingWay(ctx context.Context, affinity Affinity, work func(context.Context, *Conn) error) error {
	return d.Use(affinity, func(inDatabase context.Context, conn *Conn) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(inDatabase, cancel)()

		finished, unwatched := make(chan struct{}), make(chan struct{})
		timer := time.AfterFunc(watchEvery, func() {
			defer close(unwatched)
			d.watch(conn.PID, finished)
		})
		err := work(ctx, conn)
		if !timer.Stop() {
			close(finished)
			<-unwatched // so that no cancellation hits the session's next user
		}
		return err
	})
}

func (d *Database) watch(pid uint32, finished <-chan struct{}) {
	for {
		// If this fails, the DDL waits a little longer.
		_ = d.Use(Affinity{}, func(ctx context.Context, conn *Conn) error {
			_, err := conn.Exec(ctx, cancelIfBlocking, int32(pid), applicationName)
			return err
		})
		select {
		case <-finished:
			return
		case <-time.After(watchEvery):
		}
	}
}
