package compiler

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"
)

// A fromClause is inner joins, flattened: some inputs and the conditions on them.
type fromClause struct {
	inputs     []*node
	conditions []term
	outputs    []output
	// order is that of its one input.
	order []sortKey
}

func (f fromClause) and(other fromClause) fromClause {
	return fromClause{
		inputs:     slices.Concat(f.inputs, other.inputs),
		conditions: slices.Concat(f.conditions, other.conditions),
		outputs:    slices.Concat(f.outputs, other.outputs),
	}
}

func (t *translator) collapse(f fromClause) *node { return t.conjoin(f.inputs, f.conditions) }

func (t *translator) from(items []*pg.Node, s *scope) fromClause {
	if len(items) == 1 {
		return t.fromItem(items[0], s)
	}
	var all fromClause
	for _, item := range items {
		all = all.and(t.fromItem(item, s))
	}
	return all
}

func (t *translator) fromItem(n *pg.Node, s *scope) fromClause {
	star := pg.MakeColumnRefNode([]*pg.Node{pg.MakeAStarNode()}, 0)
	switch item := n.Node.(type) {
	case *pg.Node_RangeVar:
		return t.named(item.RangeVar, s)
	case *pg.Node_JoinExpr:
		return t.joinExpr(item.JoinExpr, s)
	case *pg.Node_RangeSubselect:
		return t.enter(t.query(item.RangeSubselect.Subquery.GetSelectStmt(), s), item.RangeSubselect.Alias, "", s)
	case *pg.Node_RangeFunction:
		return t.enter(t.rows(selectOf(star, n), s), item.RangeFunction.Alias, "", s)
	case *pg.Node_RangeTableFunc:
		return t.enter(t.rows(selectOf(star, n), s), item.RangeTableFunc.Alias, "", s)
	}
	refuse("TABLESAMPLE")
	return fromClause{}
}

// named reads a CTE, a view or a table.
func (t *translator) named(name *pg.RangeVar, s *scope) fromClause {
	alias, rowType := name.Alias, quote(schemaOf(name))+"."+quote(name.Relname)
	if alias == nil {
		alias = &pg.Alias{Aliasname: name.Relname}
	}
	if c := s.findCTE(name); c != nil {
		return t.enter(t.reference(t.cte(c)), alias, "", s)
	}
	if view := t.findView(name); view != nil {
		return t.enter(t.reference(t.view(view)), alias, rowType, s)
	}
	table := t.findTable(name)
	if table == nil {
		refuse("the relation %s, whose changes are not captured", name.Relname)
	}
	r := relation{node: t.scan(table, name.Inh)}
	for i, attribute := range table.Columns {
		r.outputs = append(r.outputs, output{attribute.Name, r.node.columns[i]})
	}
	return t.enter(r, alias, rowType, s)
}

// enter makes a relation known in a scope. rowType is its named row type, if it has one.
func (t *translator) enter(r relation, alias *pg.Alias, rowType string, s *scope) fromClause {
	it := item{name: alias.GetAliasname(), outputs: renaming(r.outputs, stringsOf(alias.GetColnames()))}
	if table, ok := r.node.op.(*scan); ok && rowType != "" {
		it.key = table.primaryKey(r.node)
	}
	if t.wholeRows[it.name] {
		var row []*column
		r.node, row = t.compute(r.node, wholeRow(it.outputs, rowType))
		it.row = row[0]
	}
	s.items = append(s.items, it)
	return fromClause{inputs: []*node{r.node}, outputs: it.outputs, order: r.order}
}

func wholeRow(outputs []output, rowType string) expr {
	cols := columns(relation{outputs: outputs}.columns())
	if rowType != "" {
		return sqlExpr("(ROW("+list(cols.names()...)+")::"+rowType+")", cols...)
	}
	fields := each(outputs, func(o output) string { return o.column.String() + " AS " + quote(o.name) })
	return sqlExpr("(SELECT r.*::record FROM (SELECT "+list(fields...)+") r)", cols...)
}

func (t *translator) joinExpr(j *pg.JoinExpr, s *scope) fromClause {
	left := t.fromItem(j.Larg, s)
	right := t.fromItem(j.Rarg, s)
	conditions := t.conditions(j.Quals, s)
	using := stringsOf(j.UsingClause)
	pairs := each(using, func(name string) [2]*column {
		named := func(o output) bool { return o.name == name }
		return [2]*column{find(left.outputs, named).column, find(right.outputs, named).column}
	})
	for _, pair := range pairs {
		if t.request.ForeignEquality && (pair[0].typ.Equals != "=" || pair[1].typ.Equals != "=") {
			refuse("JOIN USING with an = operator from outside pg_catalog")
		}
		conditions = append(conditions, term{expr: compare(pair[0].expr(), "=", pair[1].expr())})
	}

	joined := left.and(right)
	switch j.Jointype {
	case pg.JoinType_JOIN_LEFT:
		joined.become(t.leftJoin(t.collapse(left), t.collapse(right), conditions))
	case pg.JoinType_JOIN_RIGHT:
		joined.become(t.leftJoin(t.collapse(right), t.collapse(left), conditions))
	case pg.JoinType_JOIN_FULL:
		joined.become(t.fullJoin(t.collapse(left), t.collapse(right), conditions))
	default:
		joined.conditions = append(joined.conditions, conditions...)
	}

	merged := make([]output, len(using))
	for i, pair := range pairs {
		merged[i] = output{using[i], t.merge(&joined, j.Jointype, pair[0], pair[1])}
	}
	others := slices.DeleteFunc(joined.outputs, func(o output) bool { return slices.Contains(using, o.name) })
	joined.outputs = slices.Concat(merged, others)
	s.items = append(s.items, item{name: j.JoinUsingAlias.GetAliasname(), outputs: merged})
	if j.Alias != nil {
		return t.enter(relation{node: t.collapse(joined), outputs: joined.outputs}, j.Alias, "", s)
	}
	return joined
}

func (f *fromClause) become(n *node) { f.inputs, f.conditions = []*node{n}, nil }

// merge returns the column that JOIN USING makes of two.
func (t *translator) merge(joined *fromClause, kind pg.JoinType, left, right *column) *column {
	value := sqlExpr("COALESCE("+left.String()+", "+right.String()+")", left, right)
	typ := t.typeOf(value)
	if kind != pg.JoinType_JOIN_FULL {
		fits := func(c *column) bool { return c.typ.OID == typ.OID && c.typ.Typmod == typ.Typmod }
		chosen := left
		if kind == pg.JoinType_JOIN_RIGHT || kind == pg.JoinType_JOIN_INNER && !fits(left) && fits(right) {
			chosen = right
		}
		if value = converted(chosen, typ); value.column() != nil {
			return chosen
		}
	}
	n, cols := t.compute(t.collapse(*joined), value)
	joined.become(n)
	return cols[0]
}

func converted(c *column, to Type) expr {
	if c.typ.OID == to.OID && c.typ.Collation == to.Collation {
		return c.expr()
	}
	return sqlExpr(to.cast(c.String()), c)
}

func (t *translator) leftJoin(left, right *node, conditions []term) *node {
	own, links := split(conditions, func(c term) bool { return !c.reads().overlaps(left.columns) })
	right = t.conjoin([]*node{right}, own)
	if rest, lifted, ok := t.hoist(right, left.columns); ok {
		if l, r, ok := attachToSides(left, rest, links); ok {
			return t.outerjoin(l, r, append(lifted, exprsOf(links)...), false)
		}
	}
	return t.dependent(left, t.conjoin([]*node{right}, links), true)
}

func (t *translator) fullJoin(left, right *node, conditions []term) *node {
	left, right, ok := attachToSides(left, right, conditions)
	if !ok {
		refuse("a FULL JOIN whose condition has a subquery that reads both sides")
	}
	return t.outerjoin(left, right, exprsOf(conditions), true)
}

// attachToSides adds each subquery in a join's conditions to the side that it reads.
func attachToSides(left, right *node, conditions []term) (l, r *node, ok bool) {
	for _, c := range conditions {
		for _, a := range c.attachments {
			switch {
			case !a.reads.overlaps(right.columns):
				left = a.attach(left)
			case !a.reads.overlaps(left.columns):
				right = a.attach(right)
			default:
				return nil, nil, false
			}
		}
	}
	return left, right, true
}
