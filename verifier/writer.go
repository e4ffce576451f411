package verifier

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/pg-trickle/pg_trickle/compiler"
)

// A writer turns an analysis into SQL.
type writer struct {
	analysis
	// selectAll returns the query's rows, from a text that the analysis has not edited.
	selectAll string
	columns   []column
	// judged is the one choice whose ties are allowed for, or nil.
	judged *choice
	err    error
}

// A column is an output column, and how its values are compared.
type column struct {
	value
	// name is c1, c2 and so on.
	name     string
	typeName string
	// rounded values match if they lie in the same range of possible results.
	rounded bool
	// anyRepresentation says that values match if they are equal, as 1.0 and 1.00 are.
	anyRepresentation bool
	// tieKey marks the judged choice's keys, in which rows tie if they are equal.
	tieKey bool
	// varies says that rows which tie can differ in it, and ordinal that it comes from their order and not from the row.
	varies, ordinal bool
}

func (w *writer) classify(output []value, types []compiler.DescribedColumn) {
	for i, v := range output {
		t := types[i].Type
		c := column{value: v, name: fmt.Sprint("c", i+1), typeName: t.Name, rounded: len(v.sums) > 0 && isNumber(t)}
		c.anyRepresentation = !c.rounded && v.representations != nil && t.Sortable
		w.decisiveSums = w.decisiveSums || len(v.sums) > 0 && !c.rounded
		if c.neighbour != nil && c.neighbour.choice != w.judged {
			c.neighbour = nil
		}
		if w.judged != nil {
			c.tieKey = w.judged.isKey(v) && t.Sortable
			c.varies = slices.Contains(v.chosen, w.judged)
			c.ordinal = c.neighbour != nil || slices.Contains(v.positions, w.judged)
		}
		w.columns = append(w.columns, c)
	}
}

// variant prints the query with some edits.
func (w *writer) variant(edits ...[]edit) string {
	for _, apply := range slices.Concat(edits...) {
		defer apply()()
	}
	return w.print(w.query)
}

func (w *writer) print(query *pg.SelectStmt) string {
	sql, err := compiler.Print(query)
	w.err = cmp.Or(w.err, err)
	return sql
}

func (w *writer) keepAll() []edit {
	if w.judged == nil {
		return nil
	}
	return w.judged.keepAll
}

func (w *writer) where(wanted func(column) bool) []column {
	return slices.DeleteFunc(slices.Clone(w.columns), func(c column) bool { return !wanted(c) })
}

// addProbes adds a doubt for each choice that is not judged. It applies only if opposite tie-breaks give different results.
func (w *writer) addProbes() {
	for _, c := range w.choices {
		switch {
		case c == w.judged:
		case c.ascending == nil:
			w.doubt(c.doubt)
		default:
			w.doubts = append(w.doubts, Doubt{c.doubt, w.probe(w.columns, c.ascending, c.descending)})
		}
	}
	if w.decisiveSums || w.judged == nil && len(w.sums) > 0 && len(w.choices) > 0 {
		exact := w.where(func(c column) bool { return !c.rounded })
		for variants := range slices.Chunk(w.extremes(true), 2) {
			w.doubts = append(w.doubts, Doubt{
				"a sum of floats depends on the order of its rows, and here its last digits decide more than a number",
				w.probe(exact, variants[0], variants[1]),
			})
		}
	}
}

// probe returns a row if two variants differ in some columns.
func (w *writer) probe(columns []column, one, other []edit) string {
	return fmt.Sprintf(`SELECT FROM (SELECT 1, * FROM (%s) q UNION ALL SELECT -1, * FROM (%s) q) r (%s)
		GROUP BY %s HAVING sum(weight) <> 0 LIMIT 1`,
		w.variant(one), w.variant(other), list("weight", each(w.columns, column.plain)), list("()", each(columns, column.image)))
}

func (c column) plain() string { return c.name }

func (c column) image() string { return rowImage + "(" + c.name + ")" }

// class is an expression that is equal for values that match.
func (c column) class() string {
	switch {
	case c.rounded:
		return c.name + "_range"
	case c.anyRepresentation:
		return c.name
	}
	return c.image()
}

// tieClass is an expression that is equal for rows that tie.
func (c column) tieClass() string {
	if c.tieKey && !c.rounded {
		return c.name
	}
	return c.class()
}

// list joins expressions behind a first one, so that it is never empty.
func list(first string, rest []string) string {
	return strings.Join(append([]string{first}, rest...), ", ")
}
