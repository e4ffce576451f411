package compiler

import (
	"github.com/pg-trickle/pg_trickle/analysis"
	"github.com/pg-trickle/pg_trickle/compiler/plan"
)

// Request is a defining query with the catalog facts about it, as sql/plan/facts.sql
// gathers them.
type Request struct {
	// Version is the plan version that the extension's SQL expects. The SQL of release
	// 0.1.0 sends none, and lacks some facts, so its plans must be compiled again later.
	Version int `json:"version"`
	// Views holds the defining view first, then every view under it.
	Views     []View     `json:"views"`
	Relations []Relation `json:"relations"`
	Functions []Function `json:"functions"`
	// InnerFunctions holds what the functions' bodies and the row policies call.
	InnerFunctions []Function `json:"inner_functions"`
	// Facts says what those do. Release 0.1.0 sends its own verdict in its place, as Unseen and UsesClock.
	Facts   *analysis.Facts `json:"facts"`
	verdict *analysis.Verdict
	// Output has the types of the stream table's columns.
	Output []Type `json:"output"`
	// Unseen, if not empty, names an input whose changes cannot be captured.
	Unseen string `json:"unseen"`
	// UsesClock says that the query reads the current time.
	UsesClock bool `json:"uses_clock"`
	// Sources lists every column that the query reads, for a plan that is not incremental.
	Sources []plan.Source `json:"sources"`
	// Frozen is the stream table's frozen_where, if it has one.
	Frozen *FrozenWhere `json:"frozen"`
	// frozen is what the text of the query shows about that condition.
	frozen plan.Frozen
	// Previous describes the plan that the new one replaces, if there is one.
	Previous *Previous `json:"previous"`
	// Owner is the role that runs the query.
	Owner uint32 `json:"owner"`
	// Operators holds the operators from outside pg_catalog that the query may use.
	Operators []Operator `json:"operators"`
	// ForeignEquality says that the query uses an = operator from outside pg_catalog.
	// Release 0.1.0 sends it in place of Operators.
	ForeignEquality bool `json:"foreign_equality"`
	// ASCII says that the database's encoding may lack any other character.
	ASCII bool `json:"ascii"`
	// Prefix starts the names of the side tables.
	Prefix string `json:"prefix"`
}

// Previous is the part of a stream table's present plan that bears on the next one.
type Previous struct {
	Incremental bool          `json:"incremental"`
	Key         []int         `json:"key"`
	Single      bool          `json:"single"`
	Fallback    plan.Fallback `json:"fallback"`
	// SameView says that the stream table has not been given another query since.
	SameView bool `json:"same_view"`
	// SameSemantics says that the query still returns the same rows, though names in it may have changed.
	SameSemantics bool `json:"same_semantics"`
}

// View is a view, with its text from pg_get_viewdef under an empty search_path.
type View struct {
	Schema     string   `json:"schema"`
	Name       string   `json:"name"`
	Columns    []string `json:"columns"`
	Definition string   `json:"definition"`
	// Stored is its analyzed query, from pg_rewrite.ev_action.
	Stored string `json:"stored"`
}

// Operator is an operator from outside pg_catalog.
type Operator struct {
	OID    uint32 `json:"oid"`
	Schema string `json:"schema"`
	// Groups says that it is the equality by which GROUP BY compares its operands' type.
	Groups bool `json:"groups"`
}

// Relation is a table that the query reads.
type Relation struct {
	OID     uint32      `json:"oid"`
	Schema  string      `json:"schema"`
	Name    string      `json:"name"`
	Columns []Attribute `json:"columns"`
	// Inherited says that the table has inheritance children, in which its constraints need
	// not hold.
	Inherited bool `json:"inherited"`
	// Indexes has the column names of each B-tree index, with an empty name for any other kind of key.
	Indexes [][]string `json:"indexes"`
}

// Attribute is a column of a table.
type Attribute struct {
	Name string `json:"name"`
	// Quoted is the name as quote_ident gives it.
	Quoted  string `json:"quoted"`
	Type    Type   `json:"type"`
	NotNull bool   `json:"not_null"`
	// Primary marks the columns of a primary key that holds at every moment. A deferrable or
	// invalid key does not.
	Primary bool `json:"primary"`
	// Key marks the columns that identify a row of a table without a primary key:
	// a stream table's own key, or a unique index. Only Plan.Key may rely on it.
	Key bool `json:"key"`
}

// Function is a function that the query calls.
type Function struct {
	OID        uint32 `json:"oid"`
	Schema     string `json:"schema"`
	Name       string `json:"name"`
	Aggregate  bool   `json:"aggregate"`
	ReturnsSet bool   `json:"returns_set"`
	Immutable  bool   `json:"immutable"`
	// Combining is set for an aggregate that has a combine function.
	Combining *CombinableAggregate `json:"combining"`
	// Window marks a window function proper, which counts as an Aggregate too. Release 0.1.0 does not send it.
	Window bool `json:"window"`
}

// DescribedColumn is an output column of a SELECT.
type DescribedColumn struct {
	Name string `json:"name"`
	Type Type   `json:"type"`
}

// Describer has PostgreSQL analyze a SELECT without running it. If PostgreSQL rejects the
// statement, the error is a *Rejection.
type Describer func(sql string) ([]DescribedColumn, error)

// Rejection is PostgreSQL's error for a statement that it could not analyze.
type Rejection struct {
	// Code is the SQLSTATE.
	Code    string
	Message string
}

func (r *Rejection) Error() string { return r.Message }
