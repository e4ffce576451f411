package scheduler

import (
	"slices"
	"time"

	"github.com/pg-trickle/pg_trickle/worker/link"
)

// The launcher may sit on a hint for this share of the tightest target, up to slowestPace.
const (
	pacesPerTarget = 8
	slowestPace    = 250 * time.Millisecond
)

func (s *Scheduler) takeHint(hint link.Hint, now time.Time) {
	switch hint.Kind {
	case link.Roles:
		// A row policy may have begun to apply to some table's owner.
		for _, db := range s.databases {
			for _, t := range db.tables {
				t.unchecked = true
			}
		}
	case link.Missed:
		for _, db := range s.databases {
			if hint.Database == 0 || hint.Database == db.OID {
				db.readSoon(s.pace)
			}
		}
	default:
		if db := s.databases[hint.Database]; db != nil {
			s.takeDatabaseHint(db, hint, now)
		}
	}
}

func (s *Scheduler) takeDatabaseHint(db *database, hint link.Hint, now time.Time) {
	if !db.hinted {
		db.hinted = true
		db.retryNow()
	}
	switch hint.Kind {
	case link.Write:
		db.sweepSoon(now)
		for _, t := range db.readers[hint.Relid] {
			if t.add(backlog{hint.First.Time(), hint.Last.Time(), hint.Rows}) {
				s.decide(t, now)
			}
		}
	case link.Request:
		db.requests = append(db.requests, hint)
		s.takeRequests(db, now)
	case link.Catalog:
		db.retryNow()
		db.readSoon(0)
	}
}

// takeRequests holds back a request for a table that the coming read of the catalog may bring.
func (s *Scheduler) takeRequests(db *database, now time.Time) {
	readComing := db.failures == 0 && (db.busy || !db.readAt.IsZero())
	db.requests = slices.DeleteFunc(db.requests, func(request link.Hint) bool {
		t := db.tables[request.Relid]
		if t == nil {
			return !readComing
		}
		at := request.Last.Time()
		t.requested = t.requested.plus(backlog{oldest: at, newest: at})
		// Look for changes whose hints were lost, too.
		for _, u := range t.lineage() {
			u.add(backlog{oldest: at, newest: at})
			s.decide(u, now)
		}
		return true
	})
}

func (s *Scheduler) setPace() {
	pace := slowestPace
	for _, db := range s.databases {
		for _, t := range db.tables {
			pace = min(pace, t.target/pacesPerTarget)
		}
	}
	if pace != s.pace {
		s.pace = pace
		s.link.Pace(pace)
	}
}
