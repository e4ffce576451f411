package compiler

import (
	"cmp"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"
)

func (t *translator) isAggregate(n *pg.Node) bool {
	if json := jsonAggregate(n); json != nil {
		return json.Over == nil
	}
	call := aggregateIn(n)
	return call != nil && call.Over == nil && t.function(call).Aggregate
}

func jsonAggregate(n *pg.Node) *pg.JsonAggConstructor {
	return cmp.Or(n.GetJsonArrayAgg().GetConstructor(), n.GetJsonObjectAgg().GetConstructor())
}

// aggregateIn returns the call that n is. An array of anonymous records cannot be stored,
// so array_agg together with a conversion to JSON or text counts as one call.
func aggregateIn(n *pg.Node) *pg.FuncCall {
	var inner *pg.FuncCall
	call := n.GetFuncCall()
	if isBuiltin(call, "to_json", "to_jsonb", "array_to_json") && len(call.Args) == 1 {
		inner = call.Args[0].GetFuncCall()
	} else if cast := n.GetTypeCast(); cast != nil && castsTo(cast, "text") {
		inner = cast.Arg.GetFuncCall()
	}
	if isBuiltin(inner, "array_agg") {
		return inner
	}
	return call
}

// aggregateCalls translates the aggregate calls at some places in a tree. It adds their
// arguments to the node, and replaces each call by its result's column.
func (t *translator) aggregateCalls(n *node, places []*pg.Node, s *scope, order []sortKey) (*node, []aggregateCall) {
	trees, positions := withoutRepeats(places, sameTree)

	own := n.columns
	calls := make([]aggregateCall, len(trees))
	// A call's collation comes from the whole call, or from the argument of a simple one.
	collating := make([]expr, len(trees))
	var arguments []queryExpr
	// counts says how many of the arguments belong to each call.
	counts := make([]int, len(trees))
	for i, tree := range trees {
		call, bound, before := aggregateIn(tree), queryExpr{}, len(arguments)
		switch values, operands := t.valueCall(tree, s, order); {
		case values != nil:
			calls[i].function, calls[i].values = byValues, values
			bound, arguments = t.bind(tree, s), append(arguments, operands...)
		case !isSimpleCall(call):
			if call.GetAggWithinGroup() && slices.ContainsFunc(call.Args, readsColumns) {
				refuse("a column among the direct arguments of an ordered-set aggregate")
			}
			inheritOrder(tree, order)
			bound = t.bind(tree, s)
			n, calls[i].value = attach(n, bound), bound.expr
		case call.AggStar && call.AggFilter == nil:
			calls[i] = running(nil, "count", nil)
		default:
			for _, argument := range filteredArguments(call) {
				bound = t.bind(argument, s)
				arguments = append(arguments, bound)
			}
			_, calls[i].function = splitName(call.Funcname)
			calls[i].distinct = call.AggDistinct
		}
		collating[i], counts[i] = bound.expr, len(arguments)-before
		reads := bound.reads().with(slices.Concat(each(arguments[before:], queryExpr.reads)...)...)
		if len(reads) > 0 && !reads.overlaps(own) {
			refuse("an aggregate over the columns of an enclosing query")
		}
	}
	n, cols := t.attachAndCompute(n, arguments...)
	for i, count := range counts {
		if count > 0 {
			t.giveArguments(&calls[i], cols[:count])
		}
		cols = cols[count:]
	}
	for i, typ := range t.typesOf(each(calls, func(c aggregateCall) expr { return c.value })...) {
		calls[i].column = t.newColumn(typ)
	}
	for i, place := range places {
		t.replace(place, collating[positions[i]], calls[positions[i]].column)
	}
	return n, calls
}

func readsColumns(n *pg.Node) (found bool) {
	walkNodes(n, func(n *pg.Node) bool {
		found = found || n.GetColumnRef() != nil || n.GetSubLink() != nil
		return !found
	})
	return found
}

// isSimpleCall reports whether a call is of an aggregate that may have a running state.
// All such aggregates ignore NULLs.
func isSimpleCall(call *pg.FuncCall) bool {
	if len(call.GetAggOrder()) > 0 {
		return false
	}
	return isBuiltin(call, twoVariableStatistics...) && !call.AggDistinct ||
		isBuiltin(call, "count", "sum", "avg", "min", "max", "bool_and", "bool_or", "every", "bit_and", "bit_or", "bit_xor",
			"variance", "var_samp", "var_pop", "stddev", "stddev_samp", "stddev_pop")
}

// filteredArguments returns a simple call's arguments, as NULL where FILTER rejects the row.
func filteredArguments(call *pg.FuncCall) []*pg.Node {
	arguments, wanted := call.Args, 1
	if call.AggStar {
		arguments = []*pg.Node{pg.MakeAConstIntNode(1, 0)}
	}
	if isBuiltin(call, twoVariableStatistics...) {
		wanted = 2
	}
	requireValid(len(arguments) == wanted)
	return each(arguments, func(argument *pg.Node) *pg.Node { return filtered(argument, call.AggFilter) })
}

// filtered returns an expression that evaluates an argument only in the rows that pass a filter, if there is one.
func filtered(argument, filter *pg.Node) *pg.Node {
	if filter == nil {
		return argument
	}
	return pg.MakeCaseExprNode(nil, []*pg.Node{pg.MakeCaseWhenNode(clone(filter), argument, 0)}, 0)
}

// giveArguments completes a call, now that its arguments are columns.
func (t *translator) giveArguments(c *aggregateCall, arguments []*column) {
	if c.values != nil {
		c.values.take(arguments)
		c.value = c.values.filtered()
		return
	}
	open := c.function + "("
	if c.distinct {
		open += "DISTINCT "
	}
	c.argument, c.value = arguments[0], sqlExpr(open+list(each(arguments, (*column).String)...)+")", arguments...)
	if len(arguments) > 1 {
		c.second = arguments[1]
	}
	if !t.hasRunningState(c.function, c.argument.typ) || c.distinct && c.argument.typ.Pseudo {
		c.function = ""
	}
}

// inheritOrder gives the order of its input to an aggregate that has none of its own.
func inheritOrder(n *pg.Node, order []sortKey) {
	clause := each(order, func(key sortKey) *pg.Node {
		by := clone(key.by)
		by.Node = placeholder(key.column)
		return &pg.Node{Node: &pg.Node_SortBy{SortBy: by}}
	})
	if json := jsonAggregate(n); json != nil && len(json.AggOrder) == 0 {
		json.AggOrder = clause
	}
	if call := aggregateIn(n); call != nil && len(call.AggOrder) == 0 && !call.AggDistinct && !call.AggStar {
		call.AggOrder = clause
	}
}

// aggregateDistinct gives calls such as count(DISTINCT x) a running state. It turns them
// into plain calls over a UNION ALL. Each x has an arm with its distinct values in each
// group, and the calls without DISTINCT share an arm with all the rows.
func (t *translator) aggregateDistinct(n *node, keys columns, calls []aggregateCall) *node {
	isDistinct := func(c aggregateCall) bool { return c.distinct }
	if !slices.ContainsFunc(calls, isDistinct) {
		return t.aggregate(n, keys, calls...)
	}
	needsRows := func(c aggregateCall) bool { return c.function == "" || c.function == anyValue }
	if n.correlated() || slices.ContainsFunc(calls, needsRows) {
		return t.aggregate(n, keys, each(calls, func(c aggregateCall) aggregateCall { c.function = ""; return c })...)
	}

	// An arm is identified by its x, and the arm with all the rows by nil. Each argument is
	// copied to a column that is NULL in the other arms.
	var arms, armOf []*column
	var values []definition
	copyIn := func(arm, argument *column) *column {
		value := definition{value: sqlExpr("true")}
		typ := boolType
		if argument != nil {
			value.value, typ = argument.expr(), argument.typ
		}
		for i, known := range values {
			if armOf[i] == arm && known.value.text == value.value.text {
				return known.column
			}
		}
		if !slices.Contains(arms, arm) {
			arms = append(arms, arm)
		}
		value.column = t.newColumn(typ)
		armOf, values = append(armOf, arm), append(values, value)
		return value.column
	}
	ofEveryRow := func(argument *column) *column { return copyIn(nil, argument) }
	plain := each(calls, func(c aggregateCall) aggregateCall {
		switch {
		case c.distinct:
			return running(c.column, c.function, copyIn(c.argument, c.argument))
		case c.values != nil:
			copied := *c.values
			copied.arguments, copied.filter = each(copied.arguments, ofEveryRow), ofEveryRow(copied.filter)
			c.values, c.value = &copied, copied.filtered()
		case c.second != nil:
			t.giveArguments(&c, []*column{ofEveryRow(c.argument), ofEveryRow(c.second)})
		default:
			return running(c.column, c.function, ofEveryRow(c.argument))
		}
		return c
	})
	rows := t.union(each(arms, func(x *column) *node {
		input, definitions := n, slices.Clone(values)
		if x != nil {
			input = t.distinct(n, keys.with(x))
		}
		for i, d := range definitions {
			if armOf[i] != x {
				definitions[i].value = sqlExpr(d.column.typ.null())
			}
		}
		return t.only(input, keys, definitions...)
	})...)
	return t.aggregate(rows, keys, plain...)
}
