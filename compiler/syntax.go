package compiler

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// parse returns the tree of one SELECT, without positions, so that equal
// expressions have equal trees.
func parse(sql string) *pg.SelectStmt {
	checkParentheses(sql)
	sql, names := forLibrary(hideNewSyntax(sql))
	tree, err := pg.Parse(sql)
	if err != nil {
		refuse("syntax newer than PostgreSQL 16's (%v)", err)
	}
	if len(tree.Stmts) != 1 || tree.Stmts[0].Stmt.GetSelectStmt() == nil {
		refuse("a statement other than one SELECT")
	}
	walk(tree, func(m proto.Message) bool {
		if location := m.ProtoReflect().Descriptor().Fields().ByName("location"); location != nil {
			m.ProtoReflect().Clear(location)
		}
		names.restore(m)
		return true
	})
	return tree.Stmts[0].Stmt.GetSelectStmt()
}

// checkParentheses refuses deep nesting, because the parser's C code recurses without
// checking its stack. pg_get_viewdef puts every operator in parentheses, so counting those
// measures the depth.
func checkParentheses(sql string) {
	depth, inQuotes := 0, rune(0)
	for _, r := range sql {
		switch {
		case inQuotes != 0:
			if r == inQuotes {
				inQuotes = 0
			}
		case r == '\'' || r == '"':
			inQuotes = r
		case r == '(':
			if depth++; depth > maxParentheses {
				refuse("an expression nested more than %d deep", maxParentheses)
			}
		case r == ')':
			depth--
		}
	}
}

// walk visits a tree from the top, in a fixed order. It skips what is under a
// message for which visit returns false.
func walk(m proto.Message, visit func(proto.Message) bool) {
	message := m.ProtoReflect()
	if !message.IsValid() || !visit(m) {
		return
	}
	if _, isNode := m.(*pg.Node); isNode {
		if kind := message.WhichOneof(message.Descriptor().Oneofs().Get(0)); kind != nil {
			walkField(message, kind, visit)
		}
		return
	}
	fields := message.Descriptor().Fields()
	for i := range fields.Len() {
		walkField(message, fields.Get(i), visit)
	}
}

func walkField(m protoreflect.Message, field protoreflect.FieldDescriptor, visit func(proto.Message) bool) {
	switch {
	case field.Message() == nil || !m.Has(field):
	case field.IsList():
		list := m.Get(field).List()
		for i := range list.Len() {
			walk(list.Get(i).Message().Interface(), visit)
		}
	default:
		walk(m.Get(field).Message().Interface(), visit)
	}
}

// walkNodes is walk, but visits only the Nodes. visit may change a Node in place.
func walkNodes(m proto.Message, visit func(*pg.Node) bool) {
	walk(m, func(m proto.Message) bool {
		n, isNode := m.(*pg.Node)
		return !isNode || visit(n)
	})
}

// forEachFromBelow visits each Node after all those under it, so visit may replace it by a tree that holds copies of them.
func forEachFromBelow(m proto.Message, visit func(*pg.Node)) {
	var nodes []*pg.Node
	walkNodes(m, func(n *pg.Node) bool { nodes = append(nodes, n); return true })
	for _, n := range slices.Backward(nodes) {
		visit(n)
	}
}

func clone[M proto.Message](m M) M { return proto.Clone(m).(M) }

// deparse prints a SELECT. The library's printer drops parentheses that matter, and the
// quotes of an argument's name. So operators are wrapped in what prints as parentheses,
// those names are quoted beforehand, and the text must parse back to the same tree.
func deparse(query *pg.SelectStmt) string {
	wrapped := clone(query)
	var operators []*pg.Node
	walkNodes(wrapped, func(n *pg.Node) bool {
		if needsParentheses(n) {
			operators = append(operators, n)
		}
		if subscripted := n.GetAIndirection().GetArg(); subscripted != nil && subscripted.GetColumnRef() == nil {
			operators = append(operators, subscripted)
		}
		if argument := n.GetNamedArgExpr(); argument != nil {
			argument.Name = quote(argument.Name)
		}
		return true
	})
	for _, n := range operators {
		row := &pg.RowExpr{Args: []*pg.Node{{Node: n.Node}}, RowFormat: pg.CoercionForm_COERCE_IMPLICIT_CAST}
		n.Node = &pg.Node_RowExpr{RowExpr: row}
	}
	statement := &pg.Node{Node: &pg.Node_SelectStmt{SelectStmt: wrapped}}
	sql, err := pg.Deparse(&pg.ParseResult{Stmts: []*pg.RawStmt{{Stmt: statement}}})
	if err != nil || !proto.Equal(parse(sql), query) {
		refuse("an expression that cannot be printed faithfully (%.200s)", sql)
	}
	return showNewSyntax(sql)
}

func sameTree(a, b *pg.Node) bool { return proto.Equal(a, b) }

func needsParentheses(n *pg.Node) bool {
	switch n.Node.(type) {
	case *pg.Node_AExpr, *pg.Node_BoolExpr, *pg.Node_NullTest, *pg.Node_BooleanTest, *pg.Node_CollateClause:
		return true
	}
	if n.GetFuncCall().GetFuncformat() == pg.CoercionForm_COERCE_SQL_SYNTAX {
		_, name := splitName(n.GetFuncCall().Funcname)
		return name == "timezone" || name == "overlaps" || name == "is_normalized"
	}
	return n.GetXmlExpr().GetOp() == pg.XmlExprOp_IS_DOCUMENT
}

func selectOf(target *pg.Node, from ...*pg.Node) *pg.SelectStmt {
	return &pg.SelectStmt{
		TargetList:  []*pg.Node{pg.MakeResTargetNodeWithVal(target, 0)},
		FromClause:  from,
		LimitOption: pg.LimitOption_LIMIT_OPTION_DEFAULT,
		Op:          pg.SetOperation_SETOP_NONE,
	}
}

// deparseExpr prints an expression, in a form that can be any operator's operand.
func deparseExpr(n *pg.Node) string {
	text := strings.TrimPrefix(deparse(selectOf(n)), "SELECT ")
	if needsParentheses(n) || n.GetFuncCall() != nil {
		return text
	}
	return "(" + text + ")"
}

func columnRef(name string) *pg.Node {
	return pg.MakeColumnRefNode([]*pg.Node{pg.MakeStrNode(name)}, 0)
}

func stringsOf(nodes []*pg.Node) []string {
	return each(nodes, func(n *pg.Node) string { return n.GetString_().GetSval() })
}

// splitName splits a name that pg_get_viewdef qualified unless it is built in.
func splitName(parts []*pg.Node) (schema, name string) {
	names := stringsOf(parts)
	if len(names) == 1 {
		return "pg_catalog", names[0]
	}
	return names[len(names)-2], names[len(names)-1]
}

func operatorName(parts []*pg.Node) string {
	schema, name := splitName(parts)
	if schema == "pg_catalog" {
		return name
	}
	return "OPERATOR(" + quote(schema) + "." + name + ")"
}

// conjuncts splits a condition at its ANDs.
func conjuncts(n *pg.Node) []*pg.Node {
	if n == nil {
		return nil
	}
	if n.GetBoolExpr().GetBoolop() != pg.BoolExprType_AND_EXPR {
		return []*pg.Node{n}
	}
	var all []*pg.Node
	for _, arg := range n.GetBoolExpr().Args {
		all = append(all, conjuncts(arg)...)
	}
	return all
}
