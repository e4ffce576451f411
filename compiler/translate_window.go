package compiler

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"
)

// windowCalls returns the calls of window functions at the level of some expressions.
func windowCalls(roots []*pg.Node) []*pg.Node {
	var calls []*pg.Node
	for _, root := range roots {
		walkNodes(root, func(n *pg.Node) bool {
			if n.GetFuncCall().GetOver() != nil {
				calls = append(calls, n)
			}
			return n.GetSelectStmt() == nil
		})
	}
	return calls
}

// inlineWindows spells out the WINDOW clause's definitions where they are used.
func inlineWindows(q *pg.SelectStmt) {
	named := map[string]*pg.WindowDef{}
	inherit := func(w *pg.WindowDef) {
		if base := named[w.Refname]; base != nil {
			base = clone(base)
			w.PartitionClause = base.PartitionClause
			if len(w.OrderClause) == 0 {
				w.OrderClause = base.OrderClause
			}
		}
		w.Name, w.Refname = "", ""
	}
	for _, n := range q.WindowClause {
		w, name := n.GetWindowDef(), n.GetWindowDef().Name
		inherit(w)
		named[name] = w
	}
	for _, n := range windowCalls(slices.Concat(q.TargetList, q.SortClause, q.DistinctClause)) {
		if call := n.GetFuncCall(); call.Over.Name != "" {
			requireValid(named[call.Over.Name] != nil)
			call.Over = clone(named[call.Over.Name])
		} else {
			inherit(call.Over)
		}
	}
}

// windows adds to a node the window functions in some expressions, and puts their results in
// their places. distinct says that the expressions are those of a SELECT DISTINCT.
func (t *translator) windows(n *node, roots []*pg.Node, s *scope, order []sortKey, distinct bool) *node {
	places := windowCalls(roots)
	oneRowEach := distinct && onlyPartitionKeys(roots, places)
	n, columnOf := t.windowKeys(n, places, s)
	partitionOf := func(place *pg.Node) columns {
		return setOf(each(place.GetFuncCall().Over.PartitionClause, func(key *pg.Node) *column { return columnOf[key] })...)
	}

	var partitions []*window
	var joins []func(*node) *node
	for len(places) > 0 {
		w := &window{partition: partitionOf(places[0])}
		var own []*pg.Node
		own, places = split(places, func(place *pg.Node) bool { return slices.Equal(partitionOf(place), w.partition) })

		// Totals are joined to the ranked rows, so that a condition on the rank still narrows its window.
		totals, others := split(own, func(place *pg.Node) bool { return isTotal(place, s) })
		isRank := func(place *pg.Node) bool { return windowCall{function: place.GetFuncCall()}.ranks() }
		if len(totals) > 0 && slices.ContainsFunc(others, isRank) && len(w.partition) > 0 && groupable(n, w.partition) {
			var groups *node
			n, groups = t.totals(n, w.partition, totals, s)
			own, joins = others, append(joins, func(n *node) *node { return t.joinGroups(n, groups, w.partition) })
		}
		for _, place := range own {
			if len(place.GetFuncCall().Over.OrderClause) == 0 {
				w.order = order
			}
			var c windowCall
			n, c = t.windowCall(n, place, s, columnOf)
			w.calls = append(w.calls, c)
		}
		partitions = append(partitions, w)
	}
	if oneRowEach && len(partitions) == 1 {
		if ends := t.ends(n, partitions[0]); ends != nil {
			return t.window(ends, partitions[0])
		}
	}

	// A condition on a rank can narrow only the last operator, since the others must see every row.
	ranking, others := split(slices.Concat(each(partitions, t.byOrder)...), func(w *window) bool {
		return slices.ContainsFunc(w.calls, windowCall.ranks)
	})
	for _, w := range append(others, ranking...) {
		n = t.window(n, w)
	}
	for _, join := range joins {
		n = join(n)
	}
	return n
}

// windowKeys makes columns of what some calls partition and sort by, and puts those in their places.
// Calls over the same window must see tied rows in the same order, and so must end up in one operator. That
// takes the same columns, so a key is bound only once. Each binding of a subquery would give another column.
func (t *translator) windowKeys(n *node, places []*pg.Node, s *scope) (*node, map[*pg.Node]*column) {
	var keys []*pg.Node
	for _, place := range places {
		over := place.GetFuncCall().Over
		keys = slices.Concat(keys, over.PartitionClause, sortExpressions(over))
	}
	different, positions := withoutRepeats(keys, sameTree)
	n, cols := t.attachAndCompute(n, each(different, func(key *pg.Node) queryExpr { return t.bind(key, s) })...)
	columnOf := map[*pg.Node]*column{}
	for i, key := range keys {
		c := cols[positions[i]]
		key.Node, columnOf[key] = placeholder(c).Node, c
	}
	return n, columnOf
}

// windowCall translates a call whose keys are columns already, and puts its result in its place.
func (t *translator) windowCall(n *node, place *pg.Node, s *scope, columnOf map[*pg.Node]*column) (*node, windowCall) {
	over := place.GetFuncCall().Over
	c := windowCall{opaque: len(sortExpressions(over)) < len(over.OrderClause)}
	for i, key := range sortExpressions(over) {
		c.order = append(c.order, newSortKey(columnOf[key], over.OrderClause[i].GetSortBy()))
	}
	bound := t.bind(place, s)
	c.definition = definition{t.newColumn(t.typeOf(bound.expr)), sqlExpr(bound.text, bound.uses...)}
	c.function, c.frame = clone(place.GetFuncCall()), frameOf(over)
	c.function.Over = nil
	t.replace(place, bound.expr, c.column)
	return attach(n, bound), c
}

// sortExpressions returns what a window sorts by, to be made into columns. It returns nothing if one
// is a row, since a column of anonymous records could not be stored.
func sortExpressions(w *pg.WindowDef) []*pg.Node {
	keys := each(w.OrderClause, func(by *pg.Node) *pg.Node { return by.GetSortBy().Node })
	if slices.ContainsFunc(keys, func(key *pg.Node) bool { return key.GetRowExpr() != nil }) {
		return nil
	}
	return keys
}

// byOrder splits a window into one for each ORDER BY, so that each can find a row's neighbours. Each
// has a side table, so that is not worthwhile if some call needs its whole partition anyway.
func (t *translator) byOrder(w *window) []*window {
	var parts []*window
	for _, c := range w.calls {
		alone := &orderedWindow{translator: t, partition: w.partition, order: c.order}
		if c.opaque || alone.position() == "" || !alone.add(c) {
			return []*window{w}
		}
		i := slices.IndexFunc(parts, func(part *window) bool { return sameOrder(part.calls[0].order, c.order) })
		if i < 0 {
			i, parts = len(parts), append(parts, &window{partition: w.partition})
		}
		parts[i].calls = append(parts[i].calls, c)
	}
	return parts
}
