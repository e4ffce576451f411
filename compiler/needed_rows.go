package compiler

import (
	"maps"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"
)

// neededRows says which rows of a node can affect the query's result. The condition in
// "WHERE place <= 3" may stand far above the window that defines place, behind views and joins.
// This file carries it down, so that the window can keep only its first rows.
type neededRows struct {
	// limits says that a row matters only if each of these columns is at most its limit, and so
	// not NULL. A boolean column with a limit must be true.
	limits map[*column]int64
	// once says that a second copy of a row does not matter.
	once bool
}

// findFirstRows tells each window of which only the first rows matter. The graph is already pruned.
func (t *translator) findFirstRows(root *node) {
	needs := map[*node]neededRows{root: {}}
	for _, n := range graph(root) {
		// A node that is no operand has no entry. It only derives changes from the operands, whatever rows they have.
		d, isOperand := needs[n]
		if !isOperand {
			continue
		}
		if w, ok := n.op.(*window); ok {
			w.first = t.firstRowsFor(w, n, d)
		}
		for i, input := range n.operands() {
			wanted := d.through(n, i)
			for _, condition := range n.op.restricts(i) {
				wanted.restrict(condition)
			}
			if other, shared := needs[input]; shared {
				wanted = wanted.or(other)
			}
			needs[input] = wanted
		}
	}
}

// through returns the rows needed of an input, given those needed of its node.
func (d neededRows) through(n *node, input int) neededRows {
	passed := neededRows{limits: map[*column]int64{}}
	switch op := n.op.(type) {
	case *project:
		passed.once = d.once
		for c, limit := range d.limits {
			value := op.valueOf(c)
			if same := columnIn(value.tree, value.uses); same != nil && same.typ.OID != oidBool {
				passed.limit(same, limit)
			} else if c.typ.OID == oidBool {
				passed.restrict(value)
			}
		}
	case *aggregate:
		passed.once = len(op.keptCalls(n)) == 0
	case *filter:
		passed.once = d.once
		maps.Copy(passed.limits, d.limits)
	case *join, *outerjoin, *union:
		// Where an outer join pads a row in place of one that does not matter, the column is NULL.
		maps.Copy(passed.limits, d.limits)
	case *semijoin, *antijoin, *threshold, *groupThreshold:
		if input == 0 {
			maps.Copy(passed.limits, d.limits)
		}
	case *window:
		if len(op.keptCalls(n)) == 0 {
			passed.once = d.once
			maps.Copy(passed.limits, d.limits)
		}
	}
	maps.DeleteFunc(passed.limits, func(c *column, _ int64) bool { return !n.inputs[input].columns.has(c) })
	return passed
}

func (d neededRows) limit(c *column, limit int64) {
	if known, ok := d.limits[c]; !ok || limit < known {
		d.limits[c] = limit
	}
}

// or returns the rows that either of two consumers needs.
func (d neededRows) or(other neededRows) neededRows {
	both := neededRows{limits: map[*column]int64{}, once: d.once && other.once}
	for c, limit := range d.limits {
		if theirs, ok := other.limits[c]; ok {
			both.limits[c] = max(limit, theirs)
		}
	}
	return both
}

// restrict adds the limits that hold wherever a condition does.
func (d neededRows) restrict(condition expr) {
	for _, c := range condition.uses {
		limit, ok := limitIn(condition.tree, c)
		if sides := condition.compares; sides != nil {
			limit, ok = limitOfComparison(sides.left.tree, sides.op, sides.right.tree, c)
		}
		if ok {
			d.limit(c, limit)
		}
	}
}

// columnIn returns the one of some columns that an expression consists of, but for casts between numbers.
func columnIn(n *pg.Node, cols columns) *column {
	if fields := stringsOf(underCasts(n).GetColumnRef().GetFields()); len(fields) == 1 {
		if i := slices.Index(cols.names(), fields[0]); i >= 0 {
			return cols[i]
		}
	}
	return nil
}

// limitIn returns a value that a column does not exceed where a condition holds.
func limitIn(n *pg.Node, c *column) (int64, bool) {
	if n.GetColumnRef() != nil {
		return 1, columnIn(n, columns{c}) != nil
	}
	var limits []int64
	add := func(limit int64, ok bool) {
		if ok {
			limits = append(limits, limit)
		}
	}
	e, parts := n.GetAExpr(), n.GetBoolExpr().GetArgs()
	switch {
	case e.GetKind() == pg.A_Expr_Kind_AEXPR_OP:
		return limitOfComparison(e.Lexpr, operatorName(e.Name), e.Rexpr, c)
	case e.GetKind() == pg.A_Expr_Kind_AEXPR_OP_ANY:
		parts = e.Rexpr.GetAArrayExpr().GetElements()
		for _, element := range parts {
			add(limitOfComparison(e.Lexpr, operatorName(e.Name), element, c))
		}
	case n.GetBoolExpr().GetBoolop() != pg.BoolExprType_NOT_EXPR:
		for _, part := range parts {
			add(limitIn(part, c))
		}
	}
	switch {
	case len(limits) == 0:
		return 0, false
	case n.GetBoolExpr().GetBoolop() == pg.BoolExprType_AND_EXPR:
		return slices.Min(limits), true
	}
	return slices.Max(limits), len(limits) == len(parts)
}

func limitOfComparison(left *pg.Node, op string, right *pg.Node, c *column) (int64, bool) {
	if columnIn(left, columns{c}) == nil {
		left, op, right = right, mirrored[op], left
	}
	limit, ok := integerIn(right)
	if op == "<" {
		op, limit = "<=", limit-1
	}
	// A cast rounds any other kind of number.
	return limit, ok && c.typ.integer() && columnIn(left, columns{c}) != nil && (op == "=" || op == "<=")
}

// firstRowsFor returns the first rows of each partition that decide all that is needed of a
// window, or nil if it needs them all.
func (t *translator) firstRowsFor(w *window, n *node, d neededRows) *firstRows {
	calls := w.keptCalls(n)
	if len(calls) == 0 || !storable(w.passed(n)) {
		return nil
	}
	for _, c := range calls {
		limit, limited := d.limits[c.column]
		if !limited || !c.ranks() {
			continue
		}
		f := &firstRows{keys: w.partition, order: c.order, ranking: c.name(), count: max(limit, 1)}
		if ahead, ok := t.lookahead(f, calls); ok && f.count+ahead <= maxFirstRows {
			if f.count += ahead; len(f.order) == 0 && c.is("row_number") {
				f.order = w.order
			}
			return f
		}
	}
	// Under DISTINCT, one row stands for its partition if all the partition's rows have the same bytes.
	passed := n.kept.shared(n.inputs[0].columns)
	if !d.once || !passed.within(w.partition) || len(passed.severalRepresentations()) > 0 {
		return nil
	}
	order := calls[0].endOrder()
	if order == nil || slices.ContainsFunc(calls, func(c windowCall) bool { return !sameOrder(c.endOrder(), order) }) {
		return nil
	}
	return &firstRows{keys: w.partition, order: order, ranking: "row_number", count: 1}
}

// endOrder returns an order such that the call's value in every row comes from the partition's first
// row in that order, or else nil.
func (c windowCall) endOrder() []sortKey {
	switch {
	case len(c.order) == 0:
	case c.is("first_value") && c.frame.hasFirstRow():
		return c.order
	case c.is("last_value") && c.frame.hasLastRow() && !slices.ContainsFunc(c.order, sortKey.usesOperator):
		return each(c.order, sortKey.reversed)
	}
	return nil
}

// lookahead returns how many rows after the first ones some calls read to give those their values.
func (t *translator) lookahead(f *firstRows, calls []windowCall) (rows int64, ok bool) {
	for _, c := range calls {
		ahead, known := c.distance()
		switch end := c.frame.end; {
		case !sameOrder(c.order, f.order):
			known = false
		case c.ranks() || c.is("first_value") && c.frame.hasFirstRow():
			known = true
		case !t.readsOnlyItsFrame(c):
		case c.frame.mode == "ROWS" && end.side == following:
			ahead, known = integerIn(end.offset)
		default:
			// Any frame but one of ROWS can have the peers of its row, and row_number may cut those off.
			known = c.frame.mode == "ROWS" || end.side == "" && f.ranking != "row_number"
		}
		if !known || ahead > 0 && f.ranking != "row_number" {
			return 0, false
		}
		rows = max(rows, ahead)
	}
	return rows, true
}
