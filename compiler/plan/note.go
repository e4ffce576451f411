package plan

// Note says that an operator's cost or state follows the size of its input, and not
// that of the change. Whether that matters depends on the sources' statistics, so the
// package report decides whether to show a note, and words it.
type Note struct {
	Kind NoteKind `json:"kind"`
	// Label names the operator, as a Step's does.
	Label string `json:"label"`
	// Relations lists the sources under the operator.
	Relations []uint32 `json:"relations"`
	// Keys has the columns of sources that the operator groups its input by, or that its keys are computed from.
	Keys []SourceColumn `json:"keys,omitempty"`
}

// SourceColumn is a column of a source.
type SourceColumn struct {
	Relation uint32 `json:"relation"`
	Column   string `json:"column"`
}

// NoteKind is what a note is about. A new kind needs its wording in report/notes.go.
type NoteKind string

const (
	// RecomputesAll says that any change makes the operator read all of its input again.
	RecomputesAll NoteKind = "recomputes_all"
	// RecomputesGroups says that a change makes it read all the rows with the same Keys.
	RecomputesGroups NoteKind = "recomputes_groups"
	// RecomputesPartitions is RecomputesGroups for a window.
	RecomputesPartitions NoteKind = "recomputes_partitions"
	// NumbersRows says that it is row_number() over the whole input, so that one change renumbers many rows.
	NumbersRows NoteKind = "numbers_rows"
	// RewritesLaterRows says that a change alters the values of all later rows with the same Keys, as for a running total.
	RewritesLaterRows NoteKind = "rewrites_later_rows"
	// NewestFirst is RewritesLaterRows for a window in which a new row comes before all the others.
	NewestFirst NoteKind = "newest_first"
	// EvaluatesAll says that some change makes a correlated subquery run again for every outer row.
	EvaluatesAll NoteKind = "evaluates_all"
	// StoresRows says that a side table has a row for each row of the operator's input.
	StoresRows NoteKind = "stores_rows"
	// StoresRecursion says that side tables have all the rows of a recursive query.
	StoresRecursion NoteKind = "stores_recursion"
)
