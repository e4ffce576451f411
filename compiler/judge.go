package compiler

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pg-trickle/pg_trickle/analysis"
	"github.com/pg-trickle/pg_trickle/compiler/plan"
)

// compileJudged compiles a query as the analysis of its functions and policies allows. Inlining
// a function only makes a plan better, so what cannot be inlined after all is left as a call.
func compileJudged(request Request, describe Describer) (plan.Plan, error) {
	var excluded []uint32
	var refused *plan.Plan
	for {
		verdict := analysis.Judge(request.Facts, func(f *analysis.Function) bool { return !slices.Contains(excluded, f.OID) })
		p, err := attempt(request.under(verdict), describe)
		if call, ok := errors.AsType[notInlined](err); ok {
			excluded = append(excluded, call.function.OID)
			continue
		}
		if err != nil {
			return p, err
		}
		again := !p.Incremental && len(verdict.Causes) == 0 && len(verdict.Inlined) > 0
		conclude(&p, request, verdict)
		switch {
		case again:
			excluded = append(excluded, each(verdict.Inlined, func(f *analysis.Function) uint32 { return f.OID })...)
			refused = cmp.Or(refused, &p)
		case !p.Incremental && refused != nil && !refused.Failed:
			return *refused, nil
		default:
			return p, nil
		}
	}
}

// under returns the request as the translator is to see it.
func (r Request) under(verdict *analysis.Verdict) Request {
	r.verdict = verdict
	if len(verdict.Inlined) > 0 {
		r.Functions = slices.Concat(r.Functions, r.InnerFunctions)
	}
	r.Functions = each(r.Functions, func(f Function) Function {
		f.Immutable = f.Immutable && !slices.Contains(verdict.Impure, f.OID)
		return f
	})
	r.Relations = each(r.Relations, func(table Relation) Relation {
		if slices.ContainsFunc(verdict.Reads, func(read analysis.Read) bool { return read.Relation == table.OID && len(read.System) > 0 }) {
			table.Columns = append(slices.Clone(table.Columns), tableOIDColumn)
		}
		return table
	})
	return r
}

// repeatsCause holds the translator's refusals that the analysis has a cause for too.
var repeatsCause = []string{lockingQuery, "TABLESAMPLE", "a reference to ", "the relation "}

// conclude adds the verdict to a plan, which so far has only what the translator found.
func conclude(p *plan.Plan, request Request, verdict *analysis.Verdict) {
	causes := verdict.Causes
	repeated := slices.ContainsFunc(repeatsCause, func(start string) bool { return strings.HasPrefix(p.Reason, start) })
	if p.Failed = p.Failed && len(causes) == 0; p.Failed {
		causes = []analysis.Cause{{Reason: p.Reason, Remedy: "Please report the query as a bug."}}
	} else if p.Reason != "" && (len(causes) == 0 || !repeated && !strings.HasPrefix(p.Reason, internalError)) {
		causes = append(causes, analysis.Cause{Reason: p.Reason, Remedy: "Write that part in another way, or move it to a view that reads the stream table."})
	}
	p.Reason = strings.Join(each(causes, func(c analysis.Cause) string { return c.Reason }), "; ")
	p.Causes = each(causes, func(c analysis.Cause) plan.Cause { return plan.Cause{Reason: c.Reason, Remedy: c.Remedy} })
	if unseen := find(causes, func(c analysis.Cause) bool { return c.Unseen }); unseen != nil {
		p.Unseen = unseen.Reason
	}
	p.ReadsClock, p.Names, p.TimeLiterals = verdict.ReadsClock, verdict.Names, verdict.TimeLiterals
	p.Relations = distinct(each(verdict.Reads, func(r analysis.Read) uint32 { return r.Relation }))
	p.FunctionsReadTables = p.Unseen == "" && len(verdict.Inlined)+len(verdict.Lookups) > 0

	if p.OnClock = p.Clock; p.Incremental {
		captureLookups(p, verdict)
	} else if p.OnClock = verdict.OnClock(); !p.OnClock {
		// Capture still tells when a FULL refresh has nothing to do.
		p.Sources, _ = split(request.Sources, func(s plan.Source) bool { return slices.Contains(p.Relations, s.Relation) })
	}
	avoidStalePlans(p, request.Facts, verdict)
	p.Notices = append(p.Notices, rowSecurityNotices(verdict, request.Facts.Owner)...)
}

func distinct[T comparable](items []T) (unique []T) {
	for _, item := range items {
		if !slices.Contains(unique, item) {
			unique = append(unique, item)
		}
	}
	return unique
}

// captureLookups has the tables captured that the plan's functions and policies read.
func captureLookups(p *plan.Plan, verdict *analysis.Verdict) {
	for _, w := range verdict.Lookups {
		store := fmt.Sprintf("lookup_%d_%t", w.Relation, w.Inherit)
		if !slices.ContainsFunc(p.Sources, func(s plan.Source) bool { return s.Store == store }) {
			p.Sources = append(p.Sources, plan.Source{Relation: w.Relation, Inherit: w.Inherit, Columns: []string{}, Store: store, Lookup: true})
			p.Explain = append(p.Explain, fmt.Sprintf("%s: a change to it costs a FULL refresh, since %s reads it", w.Name, w.Reader))
			p.Notices = append(p.Notices, plan.Notice{
				Kind: plan.LookupNotice, Table: w.Name, Hint: w.Remedy,
				Detail:  "Changes to the query's other tables are applied incrementally.",
				Message: fmt.Sprintf("will be refreshed in FULL whenever %s changes: %s reads it", w.Name, w.Reader),
			})
		}
		source := find(p.Sources, func(s plan.Source) bool { return s.Store == store })
		source.Columns = append([]string{}, distinct(slices.Concat(source.Columns, w.Names))...)
	}
}

// avoidStalePlans deals with functions that are labelled IMMUTABLE and are not. The planner runs such a
// function if its arguments are constants, and puts the result in the query plan. That plan may be
// one of ours, or one that another function keeps for the rest of the session.
func avoidStalePlans(p *plan.Plan, facts *analysis.Facts, verdict *analysis.Verdict) {
	mislabelled := func(u analysis.CodeUnit) bool {
		return u.Function != nil && u.Function.Label == analysis.Immutable && slices.Contains(verdict.Impure, u.Function.OID)
	}
	p.Replan = (!p.Incremental || len(verdict.Lookups) > 0) && slices.ContainsFunc(facts.Units, mislabelled)
	for _, u := range facts.Units {
		if u.Kind != analysis.QueryUnit && slices.ContainsFunc(u.Calls, func(c analysis.Call) bool { return mislabelled(facts.Units[c.Unit]) }) {
			p.ReplanCallsOf = verdict.Impure
		}
	}
}

func rowSecurityNotices(verdict *analysis.Verdict, owner string) (notices []plan.Notice) {
	for _, table := range verdict.Filtered {
		notices = append(notices, plan.Notice{
			Kind: plan.FilteredNotice, Table: table,
			Message: fmt.Sprintf("will show only the rows of %s that row-level security lets role %s see", table, owner),
			Detail:  "The policies are applied as the owner, under the settings saved now. Every reader of the stream table sees the same rows.",
			Hint:    "To keep every row, give the stream table to a role that has BYPASSRLS, and put a policy on the stream table.",
		})
	}
	for _, table := range verdict.Exposed {
		notices = append(notices, plan.Notice{
			Kind: plan.ExposedNotice, Table: table,
			Message: fmt.Sprintf("is computed from all rows of %s, including those that row-level security hides from other roles", table),
			Detail:  "The table's policies do not apply to this query, nor to those who read the stream table.",
			Hint:    "Enable row-level security on the stream table, and give it a policy, before you grant SELECT on it.",
		})
	}
	return notices
}
