package scheduler

import "github.com/pg-trickle/pg_trickle/worker/session"

// refreshDiamond refreshes a table that reaches one base table by two paths. Such a
// table must read all its upstream tables as of one moment of that base table.
//
// The upstream tables refresh under one snapshot in a second session, and commit. The
// diamond then reads as of that snapshot. It holds none of their locks, so they go on
// refreshing however slow it is.
func (s *Scheduler) refreshDiamond(session Session, j *job) error {
	for _, st := range j.steps {
		if err := s.check(session, st); err != nil {
			return err
		}
	}
	upstreams, diamond := j.steps[:len(j.steps)-1], j.last()
	err := session.Transaction(func() error {
		if err := session.Hold(diamond.relid); err != nil {
			return err
		}
		token, err := s.refreshTogether(j, upstreams)
		if err != nil {
			return err
		}
		if err := session.PinBehind(token); err != nil {
			return err
		}
		return s.refresh(session, diamond)
	})
	if err != nil {
		return err
	}
	return s.afterCommit(session, diamond)
}

// refreshTogether refreshes tables under one snapshot, and returns the token that names the snapshot.
func (s *Scheduler) refreshTogether(j *job, steps []*step) (token string, err error) {
	relids := make([]uint32, len(steps))
	for i, st := range steps {
		relids[i] = st.relid
	}
	err = j.db.sessions.UseGivingWay(j.ctx, session.Affinity{Table: relids[0]}, func(session Session) error {
		err := session.Transaction(func() (err error) {
			token, err = session.Pin(relids)
			for i := 0; err == nil && i < len(steps); i++ {
				err = s.refresh(session, steps[i])
			}
			return err
		})
		for i := 0; err == nil && i < len(steps); i++ {
			steps[i].together = j.steps
			err = s.afterCommit(session, steps[i])
		}
		return err
	})
	return token, err
}
