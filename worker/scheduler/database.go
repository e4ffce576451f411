package scheduler

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pg-trickle/pg_trickle/controller"
	"github.com/pg-trickle/pg_trickle/worker/catalog"
	"github.com/pg-trickle/pg_trickle/worker/link"
	"github.com/pg-trickle/pg_trickle/worker/publisher"
	"github.com/pg-trickle/pg_trickle/worker/session"
)

const (
	// repairTarget stands in as the target of an on_commit table. Such a table needs the
	// worker only for a first fill, or when commits alone cannot keep it fresh.
	repairTarget = time.Second
	// longestError is how many characters of a connection error fit in a note on the board.
	longestError = 200
	// relogAfter keeps a connection error that comes and goes from filling the log.
	relogAfter = time.Minute
)

// database is a database that the worker may connect to, whether or not it has the extension.
type database struct {
	link.Database
	sessions Database
	note     databaseNote
	// loggedError is the last connection error that was logged, and loggedAt is when.
	loggedError string
	loggedAt    time.Time
	maintenance
	figures sweptFigures

	// These three are as in catalog.DatabaseContents.
	hasStreams, needsSweep, updateDue bool

	tables  map[uint32]*table
	readers map[uint32][]*table // for each source, the tables that consume its changes
	// watches follow the subscriptions that feed the tables.
	watches map[uint32]*publisher.Watch
}

// databaseNote is on the board for as long as the worker may have sessions in the database.
type databaseNote struct {
	ConnectError string `json:"connect_error,omitempty"`
	ConnectHint  string `json:"connect_hint,omitempty"`
}

func (db *database) key(relid uint32) link.Key { return link.Key{Database: db.OID, Relid: relid} }

// serving is false once the worker has left the database, which running work may outlast.
func (s *Scheduler) serving(db *database) bool { return s.databases[db.OID] == db }

// syncDatabases enters and leaves databases, so that they are those that the launcher last listed.
func (s *Scheduler) syncDatabases(now time.Time) {
	listed := s.cluster.Databases
	if s.stopping || s.stopped {
		listed = nil
	}
	for _, db := range s.databases {
		if !slices.Contains(listed, db.Database) {
			s.leave(db)
		}
	}
	for _, entry := range listed {
		if s.databases[entry.OID] == nil {
			db := &database{Database: entry, sessions: s.server.Enter(string(entry.Name))}
			db.readAt = now
			s.databases[db.OID] = db
			link.Post(s.link, db.key(0), db.note)
		}
	}
}

// leave ends all work in a database. DROP DATABASE waits for the database's note to go,
// so the note stays until the sessions have ended.
func (s *Scheduler) leave(db *database) {
	delete(s.databases, db.OID)
	s.syncSubscriptions(db, nil)
	for relid, t := range db.tables {
		t.gone = true
		s.link.Remove(db.key(relid))
	}
	s.countTenants()
	s.background(func() {
		db.sessions.Leave()
		s.do(func(time.Time) {
			if s.databases[db.OID] == nil {
				s.link.Remove(db.key(0))
			}
		})
	})
}

// noteConnection publishes whether work in a database failed because no session could be opened.
func (s *Scheduler) noteConnection(db *database, err error, now time.Time) {
	var note databaseNote
	if refused, ok := errors.AsType[*session.ConnectError](err); ok {
		note.ConnectError = fmt.Sprintf("%.*s", longestError, link.Label(refused.Error()))
		note.ConnectHint = link.Label(refused.Hint())
	}
	if note == db.note {
		return
	}
	db.note = note
	link.Post(s.link, db.key(0), note)
	if note.ConnectError != "" && (note.ConnectError != db.loggedError || now.Sub(db.loggedAt) > relogAfter) {
		db.loggedError, db.loggedAt = note.ConnectError, now
		s.link.Warn(link.Report{
			Message: fmt.Sprintf("pg_trickle worker could not connect to database %q: %s", db.Name.Label(), note.ConnectError),
			Hint:    note.ConnectHint,
		})
	}
}

// syncTables makes a database's tables those of its catalog, which was read between readAt and now.
func (s *Scheduler) syncTables(db *database, contents catalog.DatabaseContents, readAt, now time.Time) {
	if contents.UpdateDue && !db.updateDue {
		s.link.Warn(link.Report{
			Message: fmt.Sprintf("extension pg_trickle in database %q is older than the loaded library", db.Name.Label()),
			Detail:  "Its stream tables are still refreshed on schedule.",
			Hint:    "Run ALTER EXTENSION pg_trickle UPDATE in that database.",
		})
	}
	db.hasStreams, db.needsSweep, db.updateDue = contents.HasStreams, contents.NeedsSweep, contents.UpdateDue
	s.syncSubscriptions(db, contents.Subscriptions)

	previous := db.tables
	db.tables = make(map[uint32]*table, len(contents.Entries))
	for _, entry := range contents.Entries {
		t := previous[entry.Relid]
		if t == nil {
			t = &table{db: db, needsCheck: true}
		}
		delete(previous, entry.Relid)
		// Only the updated catalog can replace a plan of an earlier release.
		entry.OldPlan = entry.OldPlan && !db.updateDue
		// Wakeups about a source were ignored until it was known to be this table's.
		missedWakeups := !slices.Equal(entry.Sources, t.Sources) || entry.OnCommit != t.OnCommit
		t.needsCheck = t.needsCheck || entry.Suspect || entry.OldPlan || missedWakeups
		t.Table = entry.Table
		t.notePending(entry.Pending, readAt, now)
		db.tables[entry.Relid] = t
	}
	for relid, t := range previous {
		t.gone = true
		s.link.Remove(db.key(relid))
	}
	db.connectTables()
	s.countTenants()
	s.decideAll(db, now)
	s.setPace()
}

func (s *Scheduler) countTenants() {
	var tenants []controller.Tenant
	for _, db := range s.databases {
		for _, t := range db.tables {
			tenants = append(tenants, t.tenant())
		}
	}
	s.pool.SetTenants(tenants)
}

// connectTables links the tables to their sources and to each other, and passes targets upstream.
func (db *database) connectTables() {
	nodes := make(map[uint32]controller.Node[uint32], len(db.tables))
	for relid, t := range db.tables {
		t.upstream, t.downstream = nil, nil
		if !t.OnCommit {
			nodes[relid] = controller.Node[uint32]{Target: t.Options.Target, Upstream: t.Upstream}
		}
	}
	db.readers = map[uint32][]*table{}
	targets := controller.Targets(nodes)
	for relid, t := range db.tables {
		if t.OnCommit {
			t.configure(repairTarget)
			continue
		}
		t.configure(targets[relid])
		for _, source := range t.Sources {
			db.readers[source] = append(db.readers[source], t)
		}
		for _, id := range t.Upstream {
			if u := db.tables[id]; u != nil && !u.OnCommit {
				t.upstream, u.downstream = append(t.upstream, u), append(u.downstream, t)
			}
		}
	}
}
