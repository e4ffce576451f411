package compiler

import (
	"fmt"

	pg "github.com/pganalyze/pg_query_go/v5"
	"google.golang.org/protobuf/proto"
)

// The limits on a defining query, with its views expanded.
const (
	maxSourceReferences = 64
	maxNesting          = 100
)

// A query that passes one of these bounds is accepted, but is refreshed in FULL.
const (
	maxOperators    = 5000
	maxGroupingSets = 64
	maxPlanBytes    = 16 << 20
	// maxSubqueries bounds the time that PostgreSQL takes to plan the statements.
	maxSubqueries    = 25000
	maxParentheses   = 1000
	maxStoredColumns = 1500
)

// LimitError says that a query is past one of the documented limits.
type LimitError struct {
	// Code is the SQLSTATE.
	Code    string
	Message string
	Hint    string
}

func (e *LimitError) Error() string { return e.Message }

// querySize is the size of a query.
type querySize struct{ references, depth int }

// checkLimits raises a LimitError if the query is too large. It measures each view once,
// however often the view is used.
func (t *translator) checkLimits() {
	t.measure(t.parsed(&t.request.Views[0]), map[*View]querySize{})
}

func (t *translator) measure(query *pg.SelectStmt, views map[*View]querySize) querySize {
	var total querySize
	add := func(part querySize) {
		total.references += part.references
		total.depth = max(total.depth, part.depth)
	}
	walk(query, func(m proto.Message) bool {
		switch m := m.(type) {
		case *pg.Node:
			// The arms of a set operation are not Nodes, so they count as one level.
			if inner := m.GetSelectStmt(); inner != nil {
				add(t.measure(inner, views))
				return false
			}
		case *pg.RangeVar:
			add(t.measureName(m, views))
		}
		return true
	})
	total.depth++
	total.check()
	return total
}

func (t *translator) measureName(name *pg.RangeVar, views map[*View]querySize) querySize {
	view := t.findView(name)
	if view == nil {
		if t.findTable(name) == nil {
			return querySize{}
		}
		return querySize{references: 1}
	}
	size, known := views[view]
	if !known {
		views[view] = querySize{depth: maxNesting} // what a view that contains itself finds
		size = t.measure(t.parsed(view), views)
		views[view] = size
	}
	return size
}

func (e querySize) check() {
	const hint = "Split the query into stream tables that read each other."
	if e.references > maxSourceReferences {
		message := fmt.Sprintf("a defining query can have at most %d source references", maxSourceReferences)
		panic(&LimitError{Code: "54000", Message: message, Hint: hint})
	}
	if e.depth > maxNesting {
		message := fmt.Sprintf("a defining query can have at most %d levels of nesting", maxNesting)
		panic(&LimitError{Code: "54001", Message: message, Hint: hint})
	}
}
