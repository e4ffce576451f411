package compiler

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/pg-trickle/pg_trickle/compiler/plan"
)

// byValues is the function of an aggregateCall that has a valueCall.
const byValues = "by values"

// A valueCall is an aggregate call whose result does not follow from a running state alone.
// A side table keeps the values in each group, arranged so that a refresh reads few of them.
type valueCall struct {
	method valueMethod
	// tree is the call without its FILTER. The argument at position i is a parameter numbered i + 1,
	// except that a constant stays as it is.
	tree      *pg.Node
	arguments []*column
	// filter, if set, is true in the rows that the call aggregates. Its arguments are NULL in the others.
	filter    *column
	hasFilter bool
}

// A valueMethod adds to a state the fields and side tables that a call needs, and returns the
// call's result as SQL over the fields.
type valueMethod interface {
	accumulate(s *groupState, c aggregateCall) string
}

// valueCall returns nil unless some method suits a call. Otherwise it also returns the expressions
// whose columns take must be given. The tree is left as it is.
func (t *translator) valueCall(tree *pg.Node, s *scope, order []sortKey) (*valueCall, []queryExpr) {
	if call := aggregateIn(tree); !t.hasAggregateStates() || call == nil || isSimpleCall(call) || !hasPlainArguments(call) {
		return nil, nil
	}
	v := &valueCall{tree: clone(tree)}
	call := aggregateIn(v.tree)
	filter := call.AggFilter
	call.AggFilter, v.hasFilter = nil, filter != nil
	arguments := takeArguments(call)
	if len(arguments) == 0 {
		return nil, nil
	}
	if bound := t.bind(clone(tree), s); len(bound.columnAdders) > 0 {
		return nil, nil
	}
	types := t.typesOf(each(arguments, func(argument *pg.Node) expr { return t.bind(clone(argument), s).expr })...)
	// A NULL of a domain may break its constraints, and CASE would give it the base type.
	if slices.ContainsFunc(types, func(typ Type) bool { return typ.Pseudo || typ.Base != "" || typ.conflicted }) {
		return nil, nil
	}
	switch {
	case call.AggWithinGroup:
		v.method = orderedSetMethod(call, types)
	case call.AggDistinct:
		v.method = distinctMethod(types)
	case len(call.AggOrder) == 0 && len(order) == 0:
		v.method = t.combiningMethod(v, types)
	}
	if v.method == nil {
		return nil, nil
	}
	operands := each(arguments, func(argument *pg.Node) queryExpr { return t.bind(filtered(argument, filter), s) })
	if filter != nil {
		operands = append(operands, t.bind(filter, s))
	}
	return v, operands
}

// hasPlainArguments reports whether a call means the same when its arguments are computed beforehand.
// An explicit collation would become an implicit one, and a subquery would be translated several times.
func hasPlainArguments(call *pg.FuncCall) bool {
	plain := !call.FuncVariadic
	walkNodes(call, func(n *pg.Node) bool {
		plain = plain && n.GetSubLink() == nil && n.GetCollateClause() == nil && n.GetNamedArgExpr() == nil
		return plain
	})
	return plain
}

// takeArguments replaces what a call aggregates by parameters, and returns what they stand for.
// With DISTINCT, ORDER BY repeats some of the arguments.
func takeArguments(call *pg.FuncCall) []*pg.Node {
	places := each(call.AggOrder, func(by *pg.Node) *pg.Node { return by.GetSortBy().Node })
	if !call.AggWithinGroup {
		places = slices.Concat(call.Args, places)
	}
	places = slices.DeleteFunc(places, isLiteral)
	arguments, positions := withoutRepeats(each(places, clone), sameTree)
	for i, place := range places {
		place.Node = pg.MakeParamRefNode(int32(positions[i]+1), 0).Node
	}
	return arguments
}

// take gives the call the columns for the expressions that valueCall returned.
func (v *valueCall) take(cols []*column) {
	if v.hasFilter {
		cols, v.filter = cols[:len(cols)-1], cols[len(cols)-1]
	}
	v.arguments = cols
}

// over returns the call's tree with the names of some columns as its arguments.
func (v *valueCall) over(arguments []*column) *pg.Node {
	tree := clone(v.tree)
	walkNodes(tree, func(n *pg.Node) bool {
		if parameter := n.GetParamRef(); parameter != nil {
			n.Node = columnRef(arguments[parameter.Number-1].String()).Node
		}
		return true
	})
	return tree
}

// filtered returns the whole call.
func (v *valueCall) filtered() expr {
	tree, uses := v.over(v.arguments), v.arguments
	if v.filter != nil {
		aggregateIn(tree).AggFilter, uses = columnRef(v.filter.String()), append(slices.Clone(uses), v.filter)
	}
	return sqlExpr(deparseExpr(tree), uses...)
}

// A valueTable is a side table that serves one or more valueCalls with the same arguments.
type valueTable struct {
	*sideTable
	// count is the column that says how many rows have the values, and changes holds the table's own changes.
	count   *column
	changes store
}

// aggregated returns a node with the group's keys and a call's arguments, for the rows that pass its filter.
func (s *groupState) aggregated(v *valueCall) *node {
	// The input's changes are read more than once, so they must not hold a join.
	s.b.realChanges(s.input)
	s.needsRealChanges = true
	rows := s.input
	if v.filter != nil {
		rows = s.b.filter(rows, v.filter.expr())
		rows.kept = s.keys.with(v.arguments...)
	}
	return s.b.only(rows, s.keys.with(v.arguments...))
}

const countedValues strategy = "counts the rows that have each value in each group"

// countedValues returns a side table with a row for each value of a call's arguments in each group.
// index lists what a B-tree of it should hold after the group.
func (s *groupState) countedValues(v *valueCall, index func(*valueTable) []string) *valueTable {
	name := list(setOf(v.arguments...).names()...)
	if v.filter != nil {
		name += " where " + v.filter.String()
	}
	if s.valueTables[name] == nil {
		rows := s.aggregated(v)
		counts := newGroupState(s.b, rows, rows.columns)
		label := s.b.explain(s.node, "aggregated values", countedValues)
		if nearlyUnique := v.arguments[0].typ.is(oidFloat4, oidFloat8, oidTimestamp, oidTimestamptz); nearlyUnique {
			s.b.note(plan.StoresRows, s.node, label, nil)
		}
		table, changes := counts.maintain(label)
		s.valueTables[name] = &valueTable{table, counts.rows, changes}
	}
	table := s.valueTables[name]
	s.indexByGroup(table.sideTable, index(table)...)
	return table
}

// indexByGroup gives a side table a B-tree for the conditions of groupRow.rowsOf. It holds the hash of
// the keys, which may themselves be NULL or too wide for it.
func (s *groupState) indexByGroup(table *sideTable, elements ...string) {
	if hashed := hashedPart(s.keys); len(hashed) > 0 {
		elements = slices.Insert(elements, 0, call("key_hash", each(hashed, table.storedName)...))
	}
	indexes := &s.b.plan.Tables[table.position].Indexes
	index := "USING btree (" + list(elements...) + ")"
	startsWith := func(long, short string) bool {
		return long == short || strings.HasPrefix(long, strings.TrimSuffix(short, ")")+", ")
	}
	if len(elements) > 0 && !slices.ContainsFunc(*indexes, func(known string) bool { return startsWith(known, index) }) {
		*indexes = append(slices.DeleteFunc(*indexes, func(known string) bool { return startsWith(index, known) }), index)
	}
}
