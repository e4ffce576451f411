package analysis

import (
	"fmt"
	"slices"
)

// Verdict says how a query's result can change, and what a plan must do to follow that.
type Verdict struct {
	// Causes holds every reason why the query cannot be maintained incrementally.
	Causes []Cause
	// ReadsClock says that the result changes with time.
	ReadsClock bool
	// ClockWords says that the query spells the clock as a cast from text, as in ('now'::text)::date.
	ClockWords bool
	// TimeLiterals says that a function has a constant date or time whose value depends on the settings under which a session first runs it.
	TimeLiterals bool
	// Inlined holds the functions whose bodies the compiler must put in place of their calls.
	Inlined []*Function
	// Reads holds every table whose changes can be captured, whatever reads it.
	Reads []Read
	// Lookups holds those that are read by code which the compiler does not see. A refresh
	// evaluates that code on deleted rows too, and must get the result that it got before. So
	// a change to one of these tables costs a FULL refresh.
	Lookups []Lookup
	// Policies holds the conditions under which the compiler's scans see rows.
	Policies []*Policy
	// Filtered and Exposed name the tables with row-level security that does, and does not, apply.
	Filtered, Exposed []string
	// Impure holds the functions that depend on more than their arguments, and so may be in no index.
	Impure []uint32
	// Settings holds the settings that the query reads, and that can be saved with it.
	Settings []Setting
	// Names holds the names of relations that bodies look up as they run.
	Names []string
}

// Cause is one reason why a query is refreshed in FULL.
type Cause struct {
	Reason, Remedy string
	// Unseen says that the result can change though no captured table does.
	Unseen bool
}

// Lookup is a table that is read where the compiler does not see it, and what reads it.
type Lookup struct {
	Read
	Reader, Remedy string
}

// Setting is a setting to save. Default is its value in a session that has not loaded its extension.
type Setting struct {
	Name    string `json:"name"`
	Default string `json:"default,omitempty"`
}

// OnClock reports whether a query that is refreshed in FULL must be so even while its tables are idle.
func (v *Verdict) OnClock() bool {
	return v.ReadsClock || slices.ContainsFunc(v.Causes, func(c Cause) bool { return c.Unseen })
}

// Judge gives the verdict on a query. It inlines only the functions that mayInline accepts.
func Judge(facts *Facts, mayInline func(*Function) bool) *Verdict {
	j := &judge{Facts: facts, visited: map[reachedUnit]bool{}}
	if len(facts.Units) == 0 {
		j.unseen("Look in the server log for the error, or simplify those functions.", "the functions that the query calls could not be examined")
		return &j.Verdict
	}
	j.inlinable = chooseInlined(facts, mayInline)
	j.visit(reachedUnit{visible: true, inQuery: true})
	if u := facts.Unusable; u != nil {
		j.cause(false, fmt.Sprintf("GRANT USAGE ON SCHEMA %s TO %s;", u.Schema, j.Owner),
			"the owner lacks USAGE on schema %s, which holds %s", u.Schema, u.Object)
	}
	j.findImpure()
	return &j.Verdict
}

type judge struct {
	*Facts
	Verdict
	inlinable map[int]bool
	visited   map[reachedUnit]bool
	// dependent holds the units that themselves read a table or the clock, or gave a cause.
	dependent []int
}

// A reachedUnit is a code unit, and the way by which it was reached.
type reachedUnit struct {
	unit int
	// visible says that the compiler translates the unit's text.
	visible bool
	// inQuery says that the unit is part of the query's own statement, and not of a function.
	inQuery bool
	// assumed says that the owner vouches for the unit, or for a function that calls it.
	assumed bool
}

func (j *judge) cause(unseen bool, remedy, format string, args ...any) {
	j.Causes = added(j.Causes, Cause{Reason: fmt.Sprintf(format, args...), Remedy: remedy, Unseen: unseen})
}

func (j *judge) unseen(remedy, format string, args ...any) { j.cause(true, remedy, format, args...) }

func added[T comparable](items []T, item T) []T {
	if slices.Contains(items, item) {
		return items
	}
	return append(items, item)
}

// subject names a unit at the start of a reason.
func (j *judge) subject(at reachedUnit) string {
	switch u := j.Units[at.unit]; u.Kind {
	case FunctionUnit:
		return "function " + u.Function.Signature
	case DefaultsUnit:
		return "a default argument of function " + j.Units[u.Of].Function.Signature
	case PolicyUnit:
		return "a row-level security policy on " + u.Policy.Name
	}
	return "the query"
}

func (j *judge) visit(at reachedUnit) {
	if j.visited[at] {
		return
	}
	j.visited[at] = true
	u := &j.Units[at.unit]
	if f := u.Function; f != nil {
		if known, ok := wellKnown(f); ok {
			j.readsSetting(at, known.setting)
			return
		}
		at.assumed = at.assumed || slices.Contains(j.Assumed, f.Signature)
		j.checkLabel(at, u)
		if at.visible {
			j.Inlined = added(j.Inlined, f)
		}
	}
	for _, b := range u.Builtins {
		j.checkBuiltin(at, b)
	}
	for _, t := range u.Traits {
		j.checkTrait(at, t)
	}
	for _, r := range u.Reads {
		j.checkRead(at, u, r)
	}
	for _, c := range u.Calls {
		j.follow(at, c.Unit)
	}
}

func (j *judge) follow(from reachedUnit, unit int) {
	to := reachedUnit{unit: unit, assumed: from.assumed}
	switch u := &j.Units[unit]; u.Kind {
	case FunctionUnit:
		to.visible = from.visible && j.inlinable[unit]
	case DefaultsUnit:
		to.visible = from.visible && j.inlinable[u.Of]
	case PolicyUnit:
		to.inQuery = from.inQuery
		j.checkPolicy(from, u.Policy)
	}
	j.visit(to)
}

// checkLabel goes by the label of a function, where its body does not tell all that it does.
func (j *judge) checkLabel(at reachedUnit, u *CodeUnit) {
	f := u.Function
	var obstacle string
	switch {
	case f.Label == Immutable || at.assumed:
		return
	case f.OtherLanguage:
		obstacle = "is in neither SQL nor PL/pgSQL"
	case f.BuildsSQL:
		obstacle = "runs SQL that it builds"
	case f.Incomplete && !u.has(writes, missingRelation):
		obstacle = "has a statement that can be analyzed only as it runs"
	default:
		return
	}
	j.dependent = append(j.dependent, at.unit)
	j.unseen(assumption(f.Signature), "function %s %s, and is not labelled IMMUTABLE", f.Signature, obstacle)
}

func assumption(signature string) string {
	return fmt.Sprintf("If it depends only on its arguments, pass assume_deterministic => ARRAY[%s].", literal(signature))
}

// readsClock notes a reading of the clock. A plan treats the clock as an input, and needs to evaluate
// what reads it both for the last refresh's time and for the present. It can do that only where it sees the text.
func (j *judge) readsClock(at reachedUnit) {
	j.ReadsClock = true
	j.dependent = append(j.dependent, at.unit)
	if at.visible {
		return
	}
	remedy := "Pass the time to the function as an argument, or write it as one SQL SELECT."
	switch j.Units[at.unit].Kind {
	case DefaultsUnit:
		remedy = "Pass that argument in the query."
	case PolicyUnit:
		remedy = exemptOwner
	}
	j.unseen(remedy, "%s reads the clock", j.subject(at))
}

// findImpure follows the calls backwards from the units that depend on more than their arguments.
func (j *judge) findImpure() {
	for i := 0; i < len(j.dependent); i++ {
		callee := j.dependent[i]
		if f := j.Units[callee].Function; f != nil {
			j.Impure = added(j.Impure, f.OID)
		}
		for caller, u := range j.Units {
			if slices.ContainsFunc(u.Calls, func(c Call) bool { return c.Unit == callee }) || j.Units[callee].Kind == DefaultsUnit && j.Units[callee].Of == caller {
				j.dependent = added(j.dependent, caller)
			}
		}
	}
}
