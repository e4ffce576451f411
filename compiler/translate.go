package compiler

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/pg-trickle/pg_trickle/analysis"
)

// A translator turns parse trees into operators. It translates each tree once, and changes
// the tree as it goes. An expression that has become a column is replaced by a
// placeholder.
type translator struct {
	request  Request
	describe Describer

	nodes      int
	allColumns []*column
	trees      map[*View]*pg.SelectStmt
	views      map[*View]relation
	types      map[string]Type
	clocks     map[string]*node
	// wholeRows holds the names of the FROM items that are used as a row.
	wholeRows map[string]bool
	// restatements holds the COLLATE clauses that replace put around columns.
	restatements map[*pg.CollateClause]*column
}

func newTranslator(request Request, describe Describer) *translator {
	if request.verdict == nil {
		request.verdict = &analysis.Verdict{}
	}
	return &translator{
		request:      request,
		describe:     describe,
		trees:        map[*View]*pg.SelectStmt{},
		views:        map[*View]relation{},
		types:        map[string]Type{},
		clocks:       map[string]*node{},
		wholeRows:    map[string]bool{},
		restatements: map[*pg.CollateClause]*column{},
	}
}

// A relation is a translated query.
type relation struct {
	node    *node
	outputs []output
	// order is the query's ORDER BY. SQL does not promise that order to an enclosing query,
	// but PostgreSQL keeps it for an aggregate, a window or a LIMIT, and users rely on that.
	order []sortKey
}

type output struct {
	name   string
	column *column
	// value is the select list's expression. Only a set operation reads it, for its collation.
	value expr
}

func (r relation) columns() []*column {
	return each(r.outputs, func(o output) *column { return o.column })
}

// renaming returns a copy of outputs in which the first ones have the given names.
func renaming(outputs []output, names []string) []output {
	outputs = slices.Clone(outputs)
	for i, name := range names[:min(len(names), len(outputs))] {
		outputs[i].name = name
	}
	return outputs
}

// reference reads a view or a CTE. Other parts of the query may read it too, so each
// reference has columns of its own.
func (t *translator) reference(r relation) relation {
	originals := setOf(r.columns()...).with(sortColumns(r.order)...)
	n, copies := t.copyOf(r.node, originals)
	copyOf := func(c *column) *column { return copies[slices.Index(originals, c)] }
	return relation{
		node:    n,
		outputs: each(r.outputs, func(o output) output { return output{name: o.name, column: copyOf(o.column)} }),
		order:   each(r.order, func(k sortKey) sortKey { k.column = copyOf(k.column); return k }),
	}
}

func (t *translator) newColumn(typ Type) *column {
	c := &column{id: len(t.allColumns) + 1, typ: typ}
	t.allColumns = append(t.allColumns, c)
	return c
}

// placeholder stands for a column in a parse tree. It is a parameter, since a view cannot
// have any of its own.
func placeholder(c *column) *pg.Node { return pg.MakeParamRefNode(int32(c.id), 0) }

func (t *translator) parsed(view *View) *pg.SelectStmt {
	if t.trees[view] == nil {
		t.trees[view] = t.parseText(view.Definition)
		walkNodes(t.trees[view], func(n *pg.Node) bool {
			if n.GetParamRef() != nil {
				refuse("a parameter")
			}
			return true
		})
	}
	return t.trees[view]
}

// parseText parses a view's query or a function's body, and rewrites what has a plainer form.
func (t *translator) parseText(sql string) *pg.SelectStmt {
	tree := parse(sql)
	// A function in FROM is no expression, and stays a call.
	items := map[*pg.Node]bool{}
	walkNodes(tree, func(n *pg.Node) bool {
		if fields := n.GetColumnRef().GetFields(); len(fields) == 2 && fields[1].GetAStar() != nil {
			t.wholeRows[stringsOf(fields)[0]] = true
		}
		for _, function := range n.GetRangeFunction().GetFunctions() {
			items[function.GetList().GetItems()[0]] = true
		}
		return true
	})
	forEachFromBelow(tree, func(n *pg.Node) {
		if t.spellOutClock(n); !items[n] {
			t.inlineExpression(n)
		}
	})
	return tree
}

func (t *translator) view(view *View) relation {
	if _, done := t.views[view]; !done {
		r := t.query(t.parsed(view), &scope{view: t.readUnprinted(view)})
		r.outputs = renaming(r.outputs, view.Columns)
		t.views[view] = r
	}
	return t.views[view]
}

func schemaOf(name *pg.RangeVar) string {
	if name.Schemaname == "" {
		return "pg_catalog"
	}
	return name.Schemaname
}

func (t *translator) findView(name *pg.RangeVar) *View {
	return find(t.request.Views, func(v View) bool { return v.Schema == schemaOf(name) && v.Name == name.Relname })
}

func (t *translator) findTable(name *pg.RangeVar) *Relation {
	return find(t.request.Relations, func(r Relation) bool { return r.Schema == schemaOf(name) && r.Name == name.Relname })
}

func find[T any](items []T, test func(T) bool) *T {
	if i := slices.IndexFunc(items, test); i >= 0 {
		return &items[i]
	}
	return nil
}

// function returns the facts about a called function. The text gives only its name, so the
// facts are those that hold for every function of that name that the query calls.
func (t *translator) function(call *pg.FuncCall) Function {
	if isOpaque(call) {
		return Function{}
	}
	schema, name := splitName(call.Funcname)
	named, _ := split(t.request.Functions, func(f Function) bool { return f.Schema == schema && f.Name == name })
	if len(named) == 0 {
		refuse("the function %s, of which nothing is known", name)
	}
	result := named[0]
	for _, f := range named {
		if f.Aggregate != result.Aggregate || f.ReturnsSet != result.ReturnsSet {
			refuse("functions of different kinds that are all named %s", name)
		}
		result.Immutable = result.Immutable && f.Immutable
	}
	return result
}

// described asks PostgreSQL for the output types of a SELECT, which may read the columns
// in uses.
func (t *translator) described(sql string, uses columns) []DescribedColumn {
	stubs := each(uses, func(c *column) string { return c.typ.cast("NULL") + " AS " + c.String() })
	result, err := t.describe("SELECT r.* FROM (SELECT " + list(stubs...) + ") t, LATERAL " + sub(sql, "r"))
	if err != nil {
		rejected(err, uses)
	}
	for i := range result {
		result[i].Type = result[i].Type.withDefaultCollation()
	}
	return result
}

// rejected ends the compilation after PostgreSQL could not analyze a statement.
// Apart from the known causes, that is a fault in the compiler.
func rejected(err error, uses columns) {
	const insufficientPrivilege, wrongObjectType, undefinedColumn, programLimit = "42501", "42809", "42703", "54"
	rejection, _ := errors.AsType[*Rejection](err)
	readsRecord := slices.ContainsFunc(uses, func(c *column) bool { return c.typ.Pseudo })
	switch {
	case rejection == nil:
	case rejection.Code == insufficientPrivilege:
		refuse("a name that the owner may use only through a view (%v)", err)
	case strings.HasPrefix(rejection.Code, programLimit):
		refuse("a plan that passes one of PostgreSQL's limits (%v)", err)
	case readsRecord && (rejection.Code == wrongObjectType || rejection.Code == undefinedColumn):
		refuse("a field of an anonymous record that a subquery returns")
	}
	panic(fmt.Sprintf("PostgreSQL rejects a generated statement (%v)", err))
}

// typesOf returns the types of expressions. It asks PostgreSQL at most once.
func (t *translator) typesOf(values ...expr) []Type {
	unknown, _ := split(values, func(e expr) bool {
		_, known := t.types[e.text]
		return !known && e.column() == nil
	})
	if len(unknown) > 0 {
		for i, d := range t.describedOver(unknown) {
			t.types[unknown[i].text] = d.Type
		}
	}
	return each(values, func(e expr) Type {
		if c := e.column(); c != nil {
			return c.typ
		}
		return t.types[e.text]
	})
}

// describedOver describes expressions in a query whose own FROM has their columns. An
// aggregate over an enclosing query's columns would belong to that query.
func (t *translator) describedOver(values []expr) []DescribedColumn {
	uses := usesOf(values)
	return t.described(selectFrom(texts(values), sub(strings.TrimSpace("SELECT "+list(uses.names()...)), "t")), uses)
}

func (t *translator) typeOf(e expr) Type { return t.typesOf(e)[0] }
