package publisher

import (
	"slices"
	"time"
)

// A position is how far the publisher had flushed its WAL.
type position struct {
	lsn int64
	// atPageEnd says that lsn may be in the middle of a record, since the WAL writer flushes whole pages.
	atPageEnd bool
	// snapshot changes whenever a transaction that has written ends.
	snapshot string
	// at is the latest time at which the publisher is known to have had no commit beyond lsn.
	at time.Time
}

// mostPositions bounds the memory that a subscription takes while it is down.
const mostPositions = 1024

// positions holds those that the subscription has yet to reach, oldest first.
type positions struct {
	ahead []position
	last  position
}

func (ps *positions) outstanding() bool { return len(ps.ahead) > 0 }

func (ps *positions) add(p position, at time.Time) {
	// A subscription cannot pass half a record, and an open transaction may leave the other
	// half unflushed for long. But if no transaction has ended, the last position still holds.
	if p.atPageEnd && p.snapshot == ps.last.snapshot {
		p.lsn = ps.last.lsn
	}
	p.at = at
	ps.last = p
	// A position can also go back, as when the publisher fails over.
	ps.ahead = slices.DeleteFunc(ps.ahead, func(earlier position) bool { return earlier.lsn >= p.lsn })
	if len(ps.ahead) == mostPositions {
		for i := range mostPositions / 2 {
			ps.ahead[i] = ps.ahead[2*i]
		}
		ps.ahead = ps.ahead[:mostPositions/2]
	}
	ps.ahead = append(ps.ahead, p)
}

// reach drops the positions up to lsn, and returns the time of the last. That is zero if there is none.
func (ps *positions) reach(lsn int64) (at time.Time) {
	for len(ps.ahead) > 0 && ps.ahead[0].lsn <= lsn {
		at, ps.ahead = ps.ahead[0].at, ps.ahead[1:]
	}
	return at
}
