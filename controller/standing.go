package controller

// consistent is the rule of three.
const consistent = 3

// standing is a decision that changes only after three consecutive measurements
// agree on another value. The first measurement sets it.
type standing[T comparable] struct {
	value, challenger T
	votes             int
	known             bool
}

func (s *standing[T]) observe(v T) {
	if v != s.challenger {
		s.challenger, s.votes = v, 0
	}
	s.votes++
	if !s.known || s.votes >= consistent {
		s.set(v)
	}
}

func (s *standing[T]) set(v T) { *s = standing[T]{value: v, known: true} }
