// Package session keeps the worker's connections to the cluster's databases.
//
// One pool serves all databases, so that the connections the worker holds follow
// its load and not the number of databases.
package session

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
)

// Conn is a session in one database.
type Conn struct {
	*pgx.Conn
	// PID is its backend's process ID.
	PID uint32

	database  *Database
	idleSince time.Time
	// tables holds the OIDs of the stream tables that this session has worked on. Its backend has their plans cached.
	tables map[uint32]bool
}

// Pool holds the open sessions. It is safe for concurrent use.
type Pool struct {
	mu     sync.Mutex
	server Server
	limit  int
	open   []*Conn
	idle   []*Conn // longest idle first
	// copies counts duplicates among the cached plans. A table whose plans are cached in n sessions adds n-1.
	copies int
	// waiting holds the borrowers that wait for a busy session, oldest first.
	waiting []*waiter
}

// Configure says how to open sessions from now on, and sets a soft limit on their number. More can be opened, but
// each time a session becomes idle, idle ones are closed until the limit is met.
func (p *Pool) Configure(server Server, limit int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.server, p.limit = server, limit
}

// PIDs lists the backends of all open sessions.
func (p *Pool) PIDs() []int {
	p.mu.Lock()
	defer p.mu.Unlock()
	pids := make([]int, len(p.open))
	for i, conn := range p.open {
		pids[i] = int(conn.PID)
	}
	return pids
}

// Trim closes sessions that have been idle since before a time, while more than keep are open.
// One that keeps the plans of many tables is costly to replace, and must have been idle for longer.
func (p *Pool) Trim(keep int, before time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, conn := range slices.Clone(p.idle) {
		if len(p.open) > keep && !conn.idleSince.Add(conn.extraLinger()).After(before) {
			p.discard(conn)
		}
	}
}

// closeIdleBeyond closes idle sessions while more than keep are open.
func (p *Pool) closeIdleBeyond(keep int) {
	for len(p.open) > keep && len(p.idle) > 0 {
		p.discard(p.idle[0])
	}
}

func (p *Pool) discard(conn *Conn) {
	same := func(c *Conn) bool { return c == conn }
	p.open, p.idle = slices.DeleteFunc(p.open, same), slices.DeleteFunc(p.idle, same)
	conn.clearTables()
	go func() {
		hangUp(conn.Conn)
		conn.database.sessions.Done()
	}()
}

// Database lends the pool's sessions in one database.
type Database struct {
	pool     *Pool
	name     string
	ctx      context.Context // ends when the worker leaves the database
	cancel   context.CancelFunc
	sessions sync.WaitGroup // open, opening or closing
	// sessionsWithPlans counts the open sessions that keep each table's plans. The pool's mutex protects it.
	sessionsWithPlans map[uint32]int
}

// Enter gives access to a database. It opens no session yet.
func (p *Pool) Enter(name string) *Database {
	ctx, cancel := context.WithCancel(context.Background())
	return &Database{pool: p, name: name, ctx: ctx, cancel: cancel, sessionsWithPlans: map[uint32]int{}}
}

// Use calls work with a session from the pool, and takes the session back afterwards. The context that work receives
// is cancelled by Leave.
func (d *Database) Use(affinity Affinity, work func(context.Context, *Conn) error) error {
	conn, err := d.acquire(affinity)
	if err != nil {
		return err
	}
	defer d.release(conn)
	return work(d.ctx, conn)
}

func (d *Database) acquire(affinity Affinity) (*Conn, error) {
	if conn := d.awaitSessionWithPlans(affinity); conn != nil {
		return conn, nil
	}
	conn, server, err := d.reserve(affinity.Table)
	if conn != nil || err != nil {
		return conn, err
	}
	opened, err := server.dial(d.ctx, d.name)
	p := d.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if err != nil {
		d.sessions.Done()
		if refused, ok := errors.AsType[*ConnectError](err); ok && refused.noFreeSlot() {
			p.closeIdleBeyond(0) // our idle sessions in other databases make room for the retry
		}
		return nil, err
	}
	conn = &Conn{Conn: opened, PID: opened.PgConn().PID(), database: d, tables: map[uint32]bool{}}
	conn.keep(affinity.Table)
	p.open = append(p.open, conn)
	return conn, nil
}

// reserve returns a suitable idle session. If there is none, it returns nil and adds one to d.sessions. The caller
// must then open a session, or call d.sessions.Done if that fails.
func (d *Database) reserve(table uint32) (*Conn, Server, error) {
	p := d.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := d.ctx.Err(); err != nil {
		return nil, p.server, err
	}
	conn := d.bestIdle(table)
	if conn == nil {
		d.sessions.Add(1)
		return nil, p.server, nil
	}
	p.idle = slices.DeleteFunc(p.idle, func(c *Conn) bool { return c == conn })
	conn.keep(table)
	return conn, p.server, nil
}

func (d *Database) release(conn *Conn) {
	p := d.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if conn.IsClosed() || conn.PgConn().TxStatus() != 'I' || d.ctx.Err() != nil || conn.mostlyCopies() {
		p.discard(conn)
		return
	}
	if !p.handOver(conn) {
		conn.idleSince = time.Now()
		p.idle = append(p.idle, conn)
		p.closeIdleBeyond(p.limit)
	}
}

// CloseIdle closes the sessions that are not in use.
func (d *Database) CloseIdle() {
	d.pool.mu.Lock()
	defer d.pool.mu.Unlock()
	for _, conn := range slices.Clone(d.pool.idle) {
		if conn.database == d {
			d.pool.discard(conn)
		}
	}
}

// Leave cancels all work in the database and returns when its sessions have ended.
func (d *Database) Leave() {
	d.cancel()
	d.CloseIdle()
	d.sessions.Wait()
}
