// Package verifier tells a stream table's wrong rows from rows that its query
// could just as well have returned.
//
// A query can have several right results: floats depend on the order in which
// they are summed, rows that tie can be taken in any order, and a group whose
// members are 1.0 and 1.00 can show either. The backend first compares
// the table with the query byte for byte. Only if they differ does it call
// Analyse, and then it runs the statements that it gets back.
//
// Analyse follows each output column back through the query, and notes what it
// depends on. It then writes variants of the query that show what else is
// possible, such as the query without its LIMIT. Whatever it does not understand
// is still compared exactly, so a gap in the analysis counts too many rows.
package verifier

import (
	"fmt"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/pg-trickle/pg_trickle/compiler"
)

// Request is a defining query, as pgtrickle_internal.comparison_for gathers it.
type Request struct {
	// Views holds the defining view first, then every view under it.
	Views []compiler.View `json:"views"`
	// Materialized says that the defining view is a materialized one, so that reading it gives the stored rows.
	Materialized bool `json:"materialized"`
	// Aggregates has the names of the user-defined aggregates that it calls.
	Aggregates []string `json:"aggregates"`
	UsesClock  bool     `json:"uses_clock"`
	// Unseen, if not empty, names an input that can change without a captured write.
	Unseen string `json:"unseen"`
}

// Comparison is what the backend runs, as the owner, after an exact comparison found differences.
type Comparison struct {
	// Statement returns the rows that are wrong, each followed by 1 if it is
	// missing or -1 if it is extra. It reads the table's rows from "stored". It is
	// empty if every exact difference counts.
	Statement string `json:"statement,omitempty"`
	// Doubts say why rows that still count may be right.
	Doubts []Doubt `json:"doubts,omitempty"`
}

// Doubt is a reason why the query may have other results than Statement allows for.
type Doubt struct {
	// Reason is a clause, which follows a colon in a NOTICE.
	Reason string `json:"reason"`
	// Probe, if not empty, returns a row only if the reason applies to the present data.
	Probe string `json:"probe,omitempty"`
}

// analysis is what has been learned of one query so far.
type analysis struct {
	request  Request
	describe compiler.Describer
	query    *pg.SelectStmt
	scopes   int
	// choices has the inner ones first.
	choices []*choice
	// sums has every aggregate of floats, and decisiveSums says that one of them decides which rows there are.
	sums         []*floatSum
	decisiveSums bool
	doubts       []Doubt
}

// Each comparison runs the query several times.
const maxComparisons = 4

// Analyse works out how to compare a stream table with its query. A comparison allows
// for the ties of one choice, so there is one for each choice that can be judged.
// The one that finds the fewest wrong rows stands.
func Analyse(request Request, describe compiler.Describer) ([]Comparison, error) {
	a := &analysis{request: request, describe: describe}
	switch {
	case request.Unseen != "":
		a.doubt(fmt.Sprintf("the query's result can change from one run to the next: %s", request.Unseen))
	case request.UsesClock:
		a.doubt("the query reads the clock")
	}

	view := request.Views[0]
	selectAll := fmt.Sprintf("SELECT * FROM %s.%s", quote(view.Schema), quote(view.Name))
	if request.Materialized {
		selectAll = strings.TrimSuffix(view.Definition, ";")
	}
	types, err := describe(selectAll)
	if err != nil {
		return nil, err
	}
	if a.query, err = a.expand(view); err != nil {
		a.doubt(fmt.Sprintf("the query could not be examined for ties and float sums, because of %v", err))
		return []Comparison{{Doubts: a.doubts}}, nil
	}
	result := a.analyseSelect(a.query, nil)
	if len(result.values) != len(types) {
		return nil, fmt.Errorf("found %d output columns in a query that has %d", len(result.values), len(types))
	}

	judged := slices.DeleteFunc(slices.Clone(a.choices), func(c *choice) bool { return !c.canBeJudgedFrom(result.values) })
	if len(judged) == 0 {
		judged = []*choice{nil}
	}
	var comparisons []Comparison
	for _, c := range judged[:min(len(judged), maxComparisons)] {
		w := &writer{analysis: *a, selectAll: selectAll, judged: c}
		w.doubts = slices.Clone(a.doubts)
		w.classify(result.values, types)
		statement := w.statement()
		if w.addProbes(); w.err != nil {
			return nil, w.err
		}
		comparisons = append(comparisons, Comparison{statement, w.doubts})
	}
	return comparisons, nil
}

func (a *analysis) doubt(reason string) {
	if !slices.Contains(a.doubts, Doubt{Reason: reason}) {
		a.doubts = append(a.doubts, Doubt{Reason: reason})
	}
}
