package compiler

import (
	"slices"
	"strconv"

	pg "github.com/pganalyze/pg_query_go/v5"
	"google.golang.org/protobuf/proto"
)

// A grouping is one query level's GROUP BY, and the places that read its results.
type grouping struct {
	*translator
	query *pg.SelectStmt
	scope *scope

	keys []*pg.Node
	// sets holds the grouping sets, as positions in keys.
	sets [][]int

	// keyUses maps the expressions that repeat a key to its position.
	keyUses    map[*pg.Node]int
	aggregates []*pg.Node
	// levels are the calls of GROUPING().
	levels []*pg.Node
	// ungrouped are the other references to this level's columns.
	ungrouped []*pg.ColumnRef
}

func (t *translator) newGrouping(q *pg.SelectStmt, s *scope, targets []*pg.Node) *grouping {
	g := &grouping{translator: t, query: q, scope: s, keyUses: map[*pg.Node]int{}}
	g.sets = g.product(q.GroupClause)
	if q.GroupDistinct {
		g.sets = distinctSets(g.sets)
	}
	for i, key := range g.keys {
		// Such a constant is NULL only in the target that GROUP BY named, and the printed query
		// does not say which target that is.
		if isLiteral(key) && slices.ContainsFunc(g.sets, func(set []int) bool { return !slices.Contains(set, i) }) {
			refuse("a constant that only some grouping sets have")
		}
	}
	for _, n := range append(slices.Clone(targets), q.HavingClause) {
		walkNodes(n, g.collect)
	}
	return g
}

func isLiteral(n *pg.Node) bool {
	return n.GetAConst() != nil || n.GetTypeCast().GetArg().GetAConst() != nil
}

func (g *grouping) needed() bool {
	return len(g.query.GroupClause) > 0 || len(g.aggregates) > 0 || g.query.HavingClause != nil
}

func (g *grouping) keyPosition(n *pg.Node) int {
	return slices.IndexFunc(g.keys, func(key *pg.Node) bool { return proto.Equal(key, n) })
}

func (g *grouping) collect(n *pg.Node) bool {
	switch position := g.keyPosition(n); {
	case position >= 0:
		g.keyUses[n] = position
	case g.isAggregate(n):
		g.aggregates = append(g.aggregates, n)
	case n.GetGroupingFunc() != nil:
		g.levels = append(g.levels, n)
	case n.GetColumnRef() != nil:
		g.ungrouped = append(g.ungrouped, n.GetColumnRef())
	case n.GetSubLink() != nil:
		walkNodes(n.GetSubLink().Testexpr, g.collect)
		walkNodes(n.GetSubLink().Subselect, g.collectInSubquery)
	case isLiteral(n):
	default:
		return true
	}
	return false
}

// collectInSubquery finds what a subquery reads of this query level. An aggregate over
// only this level's columns belongs to this level, as in ARRAY(SELECT
// unnest(array_agg(x))).
func (g *grouping) collectInSubquery(n *pg.Node) bool {
	if g.readsOnlyThisLevel(n) && g.isAggregate(n) && !aggregateIn(n).GetAggWithinGroup() {
		g.aggregates = append(g.aggregates, n)
		return false
	}
	if ref := n.GetColumnRef(); len(ref.GetFields()) > 1 {
		g.ungrouped = append(g.ungrouped, ref)
	}
	return true
}

func (g *grouping) readsOnlyThisLevel(call *pg.Node) bool {
	if aggregateIn(call) == nil && jsonAggregate(call) == nil {
		return false
	}
	ours, others := false, false
	walkNodes(call, func(n *pg.Node) bool {
		if ref := n.GetColumnRef(); ref != nil {
			c, _ := g.scope.local(ref)
			ours, others = true, others || c == nil || len(ref.Fields) == 1
		}
		return !others
	})
	return ours && !others
}

// apply groups a node. Several grouping sets are a union of aggregates.
func (g *grouping) apply(n *node, order []sortKey) *node {
	// Equal GROUPING() calls share a column, so that windows that sort by them are seen to be the same.
	levels, levelPositions := withoutRepeats(
		each(g.levels, func(level *pg.Node) []int { return each(level.GetGroupingFunc().Args, g.keyPosition) }), slices.Equal)
	values := each(g.keys, func(key *pg.Node) queryExpr { return g.bind(key, g.scope) })
	n, keys := g.attachAndCompute(n, values...)
	for use, position := range g.keyUses {
		g.replace(use, values[position].expr, keys[position])
	}
	n, firsts := g.takeFirstElements(n, setOf(keys...), order)
	n, calls := g.aggregateCalls(n, g.aggregates, g.scope, order)
	levelColumns := each(levels, func([]int) *column { return g.newColumn(g.typeOf(sqlExpr("0"))) })
	for i, call := range g.levels {
		call.Node = placeholder(levelColumns[levelPositions[i]]).Node
	}

	comparable, others := split(g.dependentColumns(setOf(keys...)), (*column).comparable)
	calls = append(calls, each(others, g.carried)...)
	return g.union(each(g.sets, func(set []int) *node {
		setKeys := setOf(each(set, func(i int) *column { return keys[i] })...)
		definitions := nulls(setOf(keys...).without(setKeys))
		for i, arguments := range levels {
			definitions = append(definitions, definition{levelColumns[i], sqlExpr(levelOf(arguments, set))})
		}
		var groups *node
		if len(calls) > 0 || len(firsts) == 0 {
			groups = g.aggregateDistinct(n, setKeys.with(comparable...), calls)
		}
		return g.extend(g.withFirstElements(groups, n, setKeys.with(comparable...), firsts), definitions...)
	})...)
}

// levelOf is the value of GROUPING(): a bit for each argument that is not in the set.
func levelOf(arguments, set []int) string {
	level := 0
	for _, position := range arguments {
		if position < 0 {
			refuse("GROUPING() of an enclosing query's keys")
		}
		if level *= 2; !slices.Contains(set, position) {
			level++
		}
	}
	return strconv.Itoa(level)
}

// dependentColumns returns the columns that may be read because their table's
// primary key is among the keys.
func (g *grouping) dependentColumns(keys columns) columns {
	var dependent columns
	for _, ref := range g.ungrouped {
		c, from := g.scope.local(ref)
		if c == nil || keys.has(c) {
			continue
		}
		if len(from.key) == 0 || !from.key.within(keys) {
			refuse("a column that is neither grouped nor determined by a primary key")
		}
		dependent = dependent.with(c)
	}
	return dependent
}

// product expands a GROUP BY list into grouping sets.
func (g *grouping) product(items []*pg.Node) [][]int {
	return crossSets(each(items, g.expand))
}

func crossSets(factors [][][]int) [][]int {
	sets := [][]int{nil}
	for _, factor := range factors {
		var next [][]int
		for _, a := range sets {
			for _, b := range factor {
				next = append(next, slices.Concat(a, b))
			}
		}
		if sets = next; len(sets) > maxGroupingSets {
			refuse("more than %d grouping sets", maxGroupingSets)
		}
	}
	return sets
}

func (g *grouping) expand(n *pg.Node) [][]int {
	if row := n.GetRowExpr(); row.GetRowFormat() == pg.CoercionForm_COERCE_IMPLICIT_CAST {
		return g.product(row.Args)
	}
	set := n.GetGroupingSet()
	switch set.GetKind() {
	case pg.GroupingSetKind_GROUPING_SET_EMPTY:
		return [][]int{nil}
	case pg.GroupingSetKind_GROUPING_SET_SETS:
		return slices.Concat(each(set.Content, g.expand)...)
	case pg.GroupingSetKind_GROUPING_SET_CUBE:
		return crossSets(each(set.Content, func(item *pg.Node) [][]int { return append(g.expand(item), nil) }))
	case pg.GroupingSetKind_GROUPING_SET_ROLLUP:
		var prefixes [][]int
		for length := range len(set.Content) + 1 {
			prefixes = append(prefixes, g.product(set.Content[:length])...)
		}
		return prefixes
	}
	if n.GetAConst().GetIval() != nil {
		refuse("GROUP BY a position")
	}
	if g.keyPosition(n) < 0 {
		g.keys = append(g.keys, n)
	}
	return [][]int{{g.keyPosition(n)}}
}

func distinctSets(sets [][]int) [][]int {
	sets = each(sets, func(set []int) []int { return slices.Compact(slices.Sorted(slices.Values(set))) })
	slices.SortFunc(sets, slices.Compare)
	return slices.CompactFunc(sets, slices.Equal)
}
