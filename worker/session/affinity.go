package session

import (
	"slices"
	"time"
)

// A backend keeps the plans and catalog entries of each stream table that it has worked on. They take about 100 kB
// for a simple table, and loading them costs as much as ten small refreshes. If any session served any table, each
// would soon keep them all. So the tables are divided among the sessions, and a table goes back to one that keeps it.
const (
	// fullSession is how many tables a session takes on before another is opened for further ones.
	fullSession = 1000
	// manyTables is how many tables make a session too valuable to hold up with other work, or to close soon.
	manyTables = 100
	// lingerPerTable keeps the time spent on loading tables again to a small share of the time for which they were idle.
	lingerPerTable = 100 * time.Millisecond
	// From freeCopies copies on, work waits for a session that keeps its table. From mostCopies on, sessions are closed.
	freeCopies = 500
	mostCopies = 2000
	// longestWait bounds the wait, during which a worker of the pool does nothing.
	longestWait = 500 * time.Millisecond
)

// Affinity names the table whose plans a session should already have. The zero Affinity is for work on no one table.
type Affinity struct {
	Table uint32
	// Patience is how long the work can wait for a busy session that keeps the table's plans.
	Patience time.Duration
}

type waiter struct {
	database *Database
	table    uint32
	given    chan *Conn
}

// keep notes that the session's backend will keep a table's plans.
func (c *Conn) keep(table uint32) {
	if table == 0 || c.tables[table] {
		return
	}
	c.tables[table] = true
	if c.database.sessionsWithPlans[table]++; c.database.sessionsWithPlans[table] > 1 {
		c.database.pool.copies++
	}
}

func (c *Conn) clearTables() {
	d := c.database
	for table := range c.tables {
		if d.sessionsWithPlans[table]--; d.sessionsWithPlans[table] > 0 {
			d.pool.copies--
		} else {
			delete(d.sessionsWithPlans, table)
		}
	}
	clear(c.tables)
}

// mostlyCopies says that the pool keeps too many copies, and that closing this session would mostly remove copies.
func (c *Conn) mostlyCopies() bool {
	if c.database.pool.copies < mostCopies {
		return false
	}
	copies := 0
	for table := range c.tables {
		if c.database.sessionsWithPlans[table] > 1 {
			copies++
		}
	}
	return 2*copies > len(c.tables)
}

func (c *Conn) extraLinger() time.Duration {
	if len(c.tables) < manyTables {
		return 0
	}
	return time.Duration(len(c.tables)) * lingerPerTable
}

// bestIdle picks an idle session for a table, or for other work if that is 0. It returns nil if one should be opened.
// Of equally good sessions it takes the last used, so that the others can be trimmed.
func (d *Database) bestIdle(table uint32) *Conn {
	room := fullSession
	if table == 0 {
		room = manyTables
	}
	var withRoom, emptiest *Conn
	for _, conn := range slices.Backward(d.pool.idle) {
		if conn.database != d {
			continue
		}
		if conn.tables[table] {
			return conn
		}
		if withRoom == nil && len(conn.tables) < room {
			withRoom = conn
		}
		if emptiest == nil || len(conn.tables) < len(emptiest.tables) {
			emptiest = conn
		}
	}
	if withRoom != nil || len(d.pool.open) < d.pool.limit {
		return withRoom
	}
	return emptiest
}

// awaitSessionWithPlans waits for a busy session that keeps the table, if one more copy is not to be had for free.
// It returns nil if there is no reason to wait, or if the wait was in vain.
func (d *Database) awaitSessionWithPlans(affinity Affinity) *Conn {
	p := d.pool
	hasPlans := func(c *Conn) bool { return c.database == d && c.tables[affinity.Table] }
	p.mu.Lock()
	if p.copies < freeCopies || affinity.Patience == 0 || d.sessionsWithPlans[affinity.Table] == 0 || slices.ContainsFunc(p.idle, hasPlans) {
		p.mu.Unlock()
		return nil
	}
	w := &waiter{d, affinity.Table, make(chan *Conn, 1)}
	p.waiting = append(p.waiting, w)
	p.mu.Unlock()

	select {
	case conn := <-w.given:
		return conn
	case <-time.After(min(affinity.Patience, longestWait)):
	case <-d.ctx.Done():
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waiting = slices.DeleteFunc(p.waiting, func(other *waiter) bool { return other == w })
	close(w.given) // a session that was handed over meanwhile is still received
	return <-w.given
}

// handOver gives a session to the work that has waited longest for it, and says whether there was any.
func (p *Pool) handOver(conn *Conn) bool {
	i := slices.IndexFunc(p.waiting, func(w *waiter) bool { return w.database == conn.database && conn.tables[w.table] })
	if i < 0 {
		return false
	}
	p.waiting[i].given <- conn
	p.waiting = slices.Delete(p.waiting, i, i+1)
	return true
}
