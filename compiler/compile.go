package compiler

import (
	"fmt"
	"slices"

	"github.com/pg-trickle/pg_trickle/analysis"
	"github.com/pg-trickle/pg_trickle/compiler/plan"
)

// Compile returns the plan for a defining query, as the catalog is to store it. Its
// only error is a *LimitError. Any other problem gives a plan that is not incremental.
func Compile(request Request, describe Describer) (plan.Plan, error) {
	if request.Frozen != nil {
		request.frozen = checkFrozen(request)
	}
	compile := compileJudged
	if request.Facts == nil {
		compile = compileForFirstRelease
	}
	p, err := compile(request, describe)
	if err != nil {
		return plan.Plan{}, err
	}
	if request.Frozen != nil && !p.Incremental {
		p.Frozen = &request.frozen
	}
	p.Version = min(max(request.Version, 1), plan.Version)
	request.Previous.carryOver(&p)
	return p, nil
}

// compileForFirstRelease serves the SQL of release 0.1.0, which has judged the query's functions itself.
func compileForFirstRelease(request Request, describe Describer) (plan.Plan, error) {
	if request.Unseen != "" {
		request.verdict = &analysis.Verdict{Causes: []analysis.Cause{{Reason: request.Unseen}}}
	}
	p, err := attempt(request, describe)
	p.OnClock = p.Clock
	if !p.Incremental {
		if request.Unseen != "" {
			p.Reason, p.Failed = request.Unseen, false
		}
		// Capture still tells when a FULL refresh has nothing to do, unless the result can change without a write.
		if p.OnClock = request.Unseen != "" || request.UsesClock; !p.OnClock {
			p.Sources = request.Sources
		}
	}
	return p, err
}

// attempt runs the passes, and recovers from a refusal or a panic in any of them.
func attempt(request Request, describe Describer) (p plan.Plan, err error) {
	var key []int
	var single bool
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case *LimitError:
			err = cause
		case notInlined:
			err = cause
		case refusal:
			p = plan.Plan{Reason: string(cause), Key: key, Single: single}
		default:
			p = plan.Plan{Reason: fmt.Sprintf("%s: %v", internalError, cause), Failed: true}
		}
	}()

	t := newTranslator(request, describe)
	t.checkLimits()
	result := t.view(&request.Views[0])
	t.check(result)
	// A FULL refresh also finds rows by their key, so the key is worked out before any later refusal.
	key, single = outputKey(result), identifies(result.node, nil)
	if len(t.request.verdict.Causes) > 0 {
		return plan.Plan{Key: key, Single: single}, nil
	}
	prune(result.node, setOf(result.columns()...))
	t.findFirstRows(result.node)
	p = build(t, result)
	p.Key, p.Single = key, single
	return p, nil
}

// carryOver gives a new plan what it takes from the plan that it replaces.
func (old *Previous) carryOver(p *plan.Plan) {
	if old == nil {
		return
	}
	if !p.Incremental && old.SameView && (old.Incremental || old.Fallback != "") {
		p.Fallback = plan.FallbackByDDL
	}
	// Any key finds the right rows, and building the index for another key would lock out readers.
	if old.SameSemantics && old.Incremental == p.Incremental {
		p.Key, p.Single = old.Key, old.Single
	}
}

const internalError = "internal error in the compiler"

// A refusal is the reason why a query cannot be maintained incrementally. refuse
// raises it as a panic, which attempt recovers.
type refusal string

func refuse(format string, args ...any) {
	panic(refusal(fmt.Sprintf(format, args...)))
}

// requireValid refuses what PostgreSQL itself would not have accepted as a view.
func requireValid(valid bool) {
	if !valid {
		refuse("a query that is not valid")
	}
}

// The faults that check finds. A query that PostgreSQL has accepted should lead to neither.
const (
	wrongOutput = "the output columns have other types or collations than the query's"
	outOfScope  = "a column is read where it is not in scope"
)

// check compares a translation with what PostgreSQL knows about the query.
func (t *translator) check(result relation) {
	sameType := func(c *column, want Type) bool {
		return c.typ.OID == want.OID && (want.Collation == 0 || c.typ.Collation == want.Collation)
	}
	if !slices.EqualFunc(result.columns(), t.request.Output, sameType) {
		panic(wrongOutput)
	}
	if result.node.correlated() {
		panic(outOfScope)
	}
}
