package compiler

import (
	"fmt"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"
	"google.golang.org/protobuf/proto"

	"github.com/pg-trickle/pg_trickle/analysis"
)

// A SQL function that reads tables or the clock is translated as the subquery or the
// expression that it stands for. The analysis has chosen those for which that keeps the meaning.

// notInlined is raised as a panic for a call that cannot be translated so. The
// query is then compiled again, with that function left as it is.
type notInlined struct{ function *analysis.Function }

func (n notInlined) Error() string { return "function " + n.function.Signature + " cannot be inlined" }

func requireInlinable(f *analysis.Function, possible bool) {
	if !possible {
		panic(notInlined{f})
	}
}

// translating runs the translation of a function's body. What the body has that cannot be maintained only keeps it from being inlined.
func translating[T any](f *analysis.Function, translate func() T) T {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case refusal:
			panic(notInlined{f})
		default:
			panic(cause)
		}
	}()
	return translate()
}

// inlined returns the function that a node calls, if it is one to inline.
func (t *translator) inlined(n *pg.Node) *analysis.Function {
	call := n.GetFuncCall()
	if call == nil {
		return nil
	}
	schema, name := splitName(call.Funcname)
	for _, f := range t.request.verdict.Inlined {
		if f.Schema == schema && f.Name == name && len(call.Args) <= f.Arguments && len(call.Args) >= f.Arguments-f.Defaults {
			return f
		}
	}
	return nil
}

// arguments returns an expression for each of the function's parameters.
func (t *translator) arguments(f *analysis.Function, call *pg.FuncCall) []*pg.Node {
	values := make([]*pg.Node, f.Arguments)
	for i, argument := range call.Args {
		if named := argument.GetNamedArgExpr(); named != nil {
			i, argument = slices.IndexFunc(f.Select.Parameters, func(p analysis.Parameter) bool { return p.Name == named.Name }), named.Arg
		}
		values[i] = argument
	}
	for i, parameter := range f.Select.Parameters {
		if values[i] == nil {
			requireInlinable(f, t.readUnprinted(&View{Stored: f.Select.Stored}).isPlain())
			values[i] = t.parseText("SELECT " + parameter.Default).TargetList[0].GetResTarget().Val
		}
	}
	return values
}

// substitute replaces each parameter in a tree by a copy of its value.
func substitute(tree proto.Message, values []*pg.Node) {
	walkNodes(tree, func(n *pg.Node) bool {
		parameter := n.GetParamRef()
		if parameter != nil {
			n.Node = clone(values[parameter.Number-1]).Node
		}
		return parameter == nil
	})
}

// strictness returns the conditions without which the function is not run.
func strictness(f *analysis.Function) (conditions []string) {
	for i := 1; f.Strict && i <= f.Arguments; i++ {
		conditions = append(conditions, fmt.Sprintf("$%d IS DISTINCT FROM NULL", i))
	}
	return conditions
}

// maxArgumentBytes keeps nested calls from doubling the size of an expression at each level.
const maxArgumentBytes = 1 << 16

// inlineExpression replaces the call of a function whose body is a bare expression by that expression.
// A comparison with the clock inside the function can then be seen to be one.
func (t *translator) inlineExpression(n *pg.Node) {
	f := t.inlined(n)
	if f == nil || f.ReturnsSet || len(f.Select.Columns) != 1 || f.Select.Columns[0].Type != f.Result {
		return
	}
	body := t.parseText(f.Select.Text)
	if len(body.TargetList) != 1 {
		return
	}
	target := body.TargetList[0].GetResTarget()
	target.Name = ""
	if !proto.Equal(body, selectOf(target.Val)) || !t.isBare(target.Val) || !t.readUnprinted(&View{Stored: f.Select.Stored}).isPlain() {
		return
	}
	value := target.Val
	if conditions := strictness(f); len(conditions) > 0 {
		value = parse("SELECT WHERE CASE WHEN " + and(conditions...) + " THEN NULL END").WhereClause
		value.GetCaseExpr().Args[0].GetCaseWhen().Result = target.Val
	}
	requireInlinable(f, proto.Size(n) < maxArgumentBytes)
	substitute(value, t.arguments(f, n.GetFuncCall()))
	n.Node = value.Node
}

// isBare reports whether an expression means the same in any query, and at any place in it.
func (t *translator) isBare(value *pg.Node) bool {
	bare := value.GetParamRef() == nil && !isLiteral(value)
	walkNodes(value, func(n *pg.Node) bool {
		if call := n.GetFuncCall(); call != nil && call.Funcformat != pg.CoercionForm_COERCE_SQL_SYNTAX && !isOpaque(call) {
			f := t.function(call)
			bare = bare && !f.Aggregate && !f.ReturnsSet
		}
		bare = bare && n.GetSubLink() == nil && jsonAggregate(n) == nil
		return bare
	})
	return bare
}

// A parameter is the column that holds an argument of a call.
type parameter struct {
	*column
	// row is the FROM item whose whole row the argument is. The body then reads the item's columns instead,
	// because PostgreSQL refuses to add a column with a default to a table while a side table holds rows of its type.
	row *item
}

// parameters binds a call's arguments, and gives each a column.
func (t *translator) parameters(f *analysis.Function, call *pg.FuncCall, s *scope) (parameters []parameter, columnAdders []columnAdder) {
	for _, argument := range t.arguments(f, call) {
		row := s.wholeRow(argument.GetColumnRef())
		value := t.bind(argument, s)
		requireInlinable(f, !value.expands && (row == nil || !row.anonymous))
		columnAdders = append(columnAdders, value.columnAdders...)
		c := value.column()
		if c == nil {
			c = t.newColumn(t.typeOf(value.expr))
			columnAdders = append(columnAdders, columnAdder{reads: value.uses, adds: c, attach: func(n *node) *node {
				return t.extend(n, definition{c, value.expr})
			}})
		}
		parameters = append(parameters, parameter{c, row})
	}
	return parameters, columnAdders
}

// substituteParameters replaces each parameter in a body by its column, and each field of a whole row by the item's column.
func substituteParameters(f *analysis.Function, body *pg.SelectStmt, parameters []parameter) {
	replaced := map[*pg.Node]bool{}
	walkNodes(body, func(n *pg.Node) bool {
		if selection := n.GetAIndirection(); selection.GetArg().GetParamRef() != nil && parameters[selection.Arg.GetParamRef().Number-1].row != nil {
			row := parameters[selection.Arg.GetParamRef().Number-1].row
			i := slices.Index(row.fields, selection.Indirection[0].GetString_().GetSval())
			requireInlinable(f, i >= 0)
			selection.Arg, selection.Indirection = placeholder(row.outputs[i].column), selection.Indirection[1:]
			if replaced[selection.Arg] = true; len(selection.Indirection) == 0 {
				n.Node = selection.Arg.Node
			}
		} else if reference := n.GetParamRef(); reference != nil && !replaced[n] {
			p := parameters[reference.Number-1]
			requireInlinable(f, p.row == nil)
			n.Node = placeholder(p.column).Node
		}
		return n.GetParamRef() == nil
	})
}

// presence returns a reference to a column that is NULL if and only if the argument is.
func (p parameter) presence() *pg.Node {
	if p.row != nil {
		return placeholder(p.row.present)
	}
	return placeholder(p.column)
}

func declared(parameters []parameter) []*column {
	return each(parameters, func(p parameter) *column { return p.column })
}

// bodyOf returns what a call returns, as a SELECT, and the scope to translate it in. As in PostgreSQL,
// each column is cast to the declared type, and a function that returns no set takes the first row.
func (t *translator) bodyOf(f *analysis.Function, parameters []parameter, results []Type) (*pg.SelectStmt, *scope) {
	requireInlinable(f, len(results) == len(f.Select.Columns))
	names, targets := make([]string, len(results)), make([]string, len(results))
	for i, result := range results {
		names[i] = fmt.Sprintf("r%d", i+1)
		targets[i] = "body." + names[i]
		// A single column can also be the whole of a composite result.
		requireInlinable(f, !result.Pseudo && (f.Select.Columns[i].Type != f.Result || result.OID == f.Result))
		requireInlinable(f, f.Select.Columns[i].Type == result.OID || !result.Composite)
		if f.Select.Columns[i].Type != result.OID || result.Typmod != -1 {
			targets[i] += "::" + result.Name
		}
	}
	sql := selectFrom(targets, renamed("(SELECT)", "body", names)) + where(strictness(f)...)
	if !f.ReturnsSet {
		sql += " LIMIT 1"
	}
	query := parse(sql)
	substitute(query, each(parameters, parameter.presence))
	body := t.parseText(f.Select.Text)
	substituteParameters(f, body, parameters)
	query.FromClause[0].GetRangeSubselect().Subquery.Node = &pg.Node_SelectStmt{SelectStmt: body}
	return query, &scope{view: t.readUnprinted(&View{Stored: f.Select.Stored})}
}

// inlineCall returns the columnAdders for a call in an expression. The last one adds its value.
func (t *translator) inlineCall(f *analysis.Function, call *pg.FuncCall, s *scope) []columnAdder {
	requireInlinable(f, !f.ReturnsSet)
	parameters, columnAdders := t.parameters(f, call, s)
	query, inner := t.bodyOf(f, parameters, []Type{t.typeOf(sqlExpr(callText(f, declared(parameters)), declared(parameters)...))})
	link := &pg.SubLink{SubLinkType: pg.SubLinkType_EXPR_SUBLINK, Subselect: &pg.Node{Node: &pg.Node_SelectStmt{SelectStmt: query}}}
	return append(columnAdders, translating(f, func() []columnAdder { return t.subLink(link, inner) })...)
}

func callText(f *analysis.Function, parameters []*column) string {
	return quote(f.Schema) + "." + quote(f.Name) + "(" + list(each(parameters, (*column).String)...) + ")"
}

// inlineItem translates a function in FROM, and reports false if it is not one to inline.
func (t *translator) inlineItem(item *pg.RangeFunction, s *scope) (relation, bool) {
	call := item.Functions[0].GetList().GetItems()[0]
	f := t.inlined(call)
	if f == nil {
		return relation{}, false
	}
	requireInlinable(f, !item.Ordinality && !item.IsRowsfrom && len(item.Coldeflist) == 0 && !t.wholeRows[item.Alias.GetAliasname()])
	parameters, columnAdders := t.parameters(f, call.GetFuncCall(), s)
	described := t.described("SELECT * FROM "+callText(f, declared(parameters)), setOf(declared(parameters)...))
	query, inner := t.bodyOf(f, parameters, each(described, func(d DescribedColumn) Type { return d.Type }))
	r := translating(f, func() relation { return t.query(query, inner) })
	if !f.ReturnsSet { // it returns a row of NULLs in place of none
		r.node, r.order = t.dependent(t.emptyRow(), r.node, true), nil
	}
	r.node = t.withArguments(r.node, queryExpr{columnAdders: columnAdders})
	r.outputs = renaming(r.outputs, each(described, func(d DescribedColumn) string { return d.Name }))
	return r, true
}
