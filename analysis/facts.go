// Package analysis decides what a defining query's result depends on, besides the
// rows of the tables that it names. It judges each function by what it does,
// whatever its volatility label says, and treats a row policy as part of the query.
//
// The backend reads the bodies with PostgreSQL's own parsers, resolves their names
// and overloads, and reports Facts (ext/inspect/facts.c). Judge turns those into a
// Verdict, which the compiler acts on.
package analysis

// Facts is all that the backend knows about what a query calls and reads.
type Facts struct {
	// Units starts with the query's own. It is empty if the backend could not examine the query.
	Units []CodeUnit `json:"units"`
	// Saved holds the settings that are saved with the query.
	Saved []SavedSetting `json:"saved"`
	// Assumed holds the signatures that the owner gave as assume_deterministic.
	Assumed []string `json:"assumed"`
	// Cycles holds the tables that are the stream table itself, or are computed from it.
	Cycles []uint32 `json:"cycles"`
	// Unusable describes an object of the query in a schema that the owner may not use.
	Unusable *UnusableObject `json:"unusable"`
	// Owner is the name of the role that runs the query, as SQL.
	Owner string `json:"owner"`
}

// SavedSetting is a setting under which every refresh runs.
type SavedSetting struct {
	Name string `json:"name"`
	// Unset says that the session that created the stream table did not have it.
	Unset bool `json:"unset"`
}

// UnusableObject is an object, such as "table closed.t", and its schema.
type UnusableObject struct {
	Object string `json:"object"`
	Schema string `json:"schema"`
}

// A CodeUnit is the query, a function, its default arguments or a table's policies.
// A function has one for each role and search_path that it is reached under.
type CodeUnit struct {
	Kind     CodeUnitKind `json:"kind"`
	Function *Function    `json:"function"`
	Policy   *Policy      `json:"policy"`
	// Of is the unit of the function whose default arguments these are.
	Of    int    `json:"of"`
	Calls []Call `json:"calls"`
	// Builtins holds the built-in functions that it calls and that are not IMMUTABLE.
	Builtins []Builtin `json:"builtins"`
	Traits   []Trait   `json:"traits"`
	// Reads holds the tables that it reads, itself or through views.
	Reads []Read `json:"reads"`
}

// CodeUnitKind says what a CodeUnit is.
type CodeUnitKind string

// The kinds of CodeUnit that are judged.
const (
	QueryUnit    CodeUnitKind = "query"
	FunctionUnit CodeUnitKind = "function"
	DefaultsUnit CodeUnitKind = "defaults"
	PolicyUnit   CodeUnitKind = "policy"
)

// Call leads to another unit.
type Call struct {
	Unit int `json:"unit"`
	// Plain says that it is written with the function's name, and gives the parameters the default
	// collation. A call through an operator, a cast or an aggregate is not plain.
	Plain bool `json:"plain"`
}

// Label is a function's volatility as pg_proc has it.
type Label string

// The labels other than STABLE.
const (
	Immutable Label = "i"
	Volatile  Label = "v"
)

// Function is a function that is not built in.
type Function struct {
	OID        uint32 `json:"oid"`
	Signature  string `json:"signature"`
	Schema     string `json:"schema"`
	Name       string `json:"name"`
	Extension  string `json:"extension"`
	Label      Label  `json:"label"`
	Strict     bool   `json:"strict"`
	ReturnsSet bool   `json:"returns_set"`
	Result     uint32 `json:"result"`
	ResultName string `json:"result_name"`
	// Arguments counts its input parameters, and Defaults those that have a default.
	Arguments int  `json:"arguments"`
	Defaults  int  `json:"defaults"`
	Variadic  bool `json:"variadic"`
	// OtherRole says that it is SECURITY DEFINER, and belongs to another role than the stream table does.
	OtherRole bool `json:"other_role"`
	// MayCall says that the stream table's owner may name it and execute it.
	MayCall bool `json:"may_call"`
	// Sets names the settings in its SET clauses.
	Sets []string `json:"sets"`
	// OtherLanguage says that it is in neither SQL nor PL/pgSQL.
	OtherLanguage bool `json:"other_language"`
	// BuildsSQL says that it runs SQL whose text is known only at run time.
	BuildsSQL bool `json:"builds_sql"`
	// Incomplete says that some statement could not be analyzed. Each name in that statement
	// is then reported for every overload that it could mean.
	Incomplete bool `json:"incomplete"`
	// Select is set if the body is one SELECT in SQL.
	Select *Select `json:"select"`
}

// Select is the body of a SQL function, printed as a view's query is. Its parameters are $1, $2 and so on.
type Select struct {
	Text string `json:"text"`
	// Stored is the analyzed query with the default arguments, in the notation of pg_rewrite.ev_action.
	Stored     string      `json:"stored"`
	Parameters []Parameter `json:"parameters"`
	Columns    []Column    `json:"columns"`
}

// Parameter is an input of a function. Either of its fields may be empty.
type Parameter struct {
	Name    string `json:"name"`
	Default string `json:"default"`
}

// Column is an output of a Select, before it is cast to the function's result type.
type Column struct {
	Type      uint32 `json:"type"`
	Collation uint32 `json:"collation"`
}

// Builtin is a built-in function.
type Builtin struct {
	Signature string `json:"signature"`
	Name      string `json:"name"`
	Label     Label  `json:"label"`
	Result    uint32 `json:"result"`
	// Setting is the name that current_setting is given, if that is a constant.
	Setting string `json:"setting"`
}

// Trait is something that a unit does. traits.go lists the kinds.
type Trait struct {
	Kind   TraitKind `json:"kind"`
	Detail string    `json:"detail"`
}

// Columns holds the columns of a table that are read.
type Columns struct {
	Names  []string `json:"columns"`
	System []string `json:"system_columns"`
	// Virtual says that one of them is a virtual generated column.
	Virtual bool `json:"virtual"`
}

// Read is a table that a unit reads.
type Read struct {
	Relation uint32 `json:"relation"`
	Name     string `json:"name"`
	Inherit  bool   `json:"inherit"`
	Columns
	// View is the view that names the table, unless the unit does itself.
	View string `json:"view"`
	// Uncaptured names the table or the partition whose changes cannot be captured, if there is one.
	Uncaptured string `json:"uncaptured"`
	// Foreign says that this is a foreign table.
	Foreign bool `json:"foreign"`
	// Permitted says that the owner has SELECT and TRIGGER on it.
	Permitted bool `json:"permitted"`
	// MayName says that the owner has USAGE on its schema.
	MayName bool `json:"may_name"`
	// RowSecurity says that it has row-level security enabled, whether or not that applies here.
	RowSecurity bool `json:"row_security"`
}

// Policy is the condition that all of a table's row policies together put on one role's reads.
type Policy struct {
	Relation uint32 `json:"relation"`
	Name     string `json:"name"`
	// Alias is the name by which Text refers to the table.
	Alias string `json:"alias"`
	Columns
	WholeRow bool   `json:"whole_row"`
	Text     string `json:"text"`
	Stored   string `json:"stored"`
}
