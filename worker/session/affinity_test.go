package session

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// busySession adds a session that keeps the tables from first to last. Choosing among sessions needs no connection.
func (d *Database) busySession(first, last uint32) *Conn {
	conn := &Conn{database: d, tables: map[uint32]bool{}}
	for table := first; table <= last; table++ {
		conn.keep(table)
	}
	d.pool.open = append(d.pool.open, conn)
	return conn
}

func TestTablesAreDividedAmongSessions(t *testing.T) {
	p := &Pool{limit: 3}
	d := p.Enter("shop")
	full, half := d.busySession(1, fullSession), d.busySession(2001, 2000+fullSession/2)
	p.idle = []*Conn{half, full}

	assert.Same(t, full, d.bestIdle(7), "the session that keeps it")
	assert.Same(t, half, d.bestIdle(9000), "one with room")
	assert.Nil(t, d.bestIdle(0), "other work gets a session of its own")
	assert.Nil(t, p.Enter("other").bestIdle(7))

	p.limit = 2
	assert.Same(t, half, d.bestIdle(0), "at the limit, none is opened")
	p.idle = []*Conn{full}
	assert.Same(t, full, d.bestIdle(9000))
}

func TestWorkWaitsForItsSessionOnlyOnceThereAreManyCopies(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := &Pool{limit: 10}
		d := p.Enter("shop")
		withPlans, affinity := d.busySession(1, fullSession), Affinity{Table: fullSession, Patience: 100 * time.Millisecond}
		start := time.Now()
		require.Nil(t, d.awaitSessionWithPlans(affinity))
		require.Zero(t, time.Since(start))

		copier := d.busySession(1, freeCopies)
		require.Nil(t, d.awaitSessionWithPlans(affinity))
		require.Equal(t, affinity.Patience, time.Since(start))
		require.Empty(t, p.waiting)

		time.AfterFunc(time.Millisecond, func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			assert.False(t, p.handOver(copier), "it does not keep the table")
			assert.True(t, p.handOver(withPlans))
		})
		require.Same(t, withPlans, d.awaitSessionWithPlans(affinity))
	})
}

func TestASessionOfCopiesIsClosedOnceThereAreTooMany(t *testing.T) {
	p := &Pool{limit: 10}
	d := p.Enter("shop")
	original, copier := d.busySession(1, 3*mostCopies), d.busySession(1, mostCopies-1)
	require.False(t, copier.mostlyCopies())

	copier.keep(mostCopies)
	assert.True(t, copier.mostlyCopies())
	assert.False(t, original.mostlyCopies())
	copier.clearTables()
	assert.Zero(t, p.copies)
}
