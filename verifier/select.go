package verifier

import (
	"cmp"
	"fmt"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/pg-trickle/pg_trickle/compiler"
)

// analyseSelect goes through a query's clauses in the order in which they take effect.
func (a *analysis) analyseSelect(query *pg.SelectStmt, parent *scope) relation {
	a.scopes++
	s := &scope{
		id: a.scopes, query: query, parent: parent,
		items: map[string]relation{}, windows: map[string]*choice{}, groupKeys: map[string][]edit{},
	}
	var result relation
	switch {
	case query.Op != pg.SetOperation_SETOP_NONE:
		result = a.setOperation(s)
	case query.ValuesLists != nil:
		for i := range query.ValuesLists[0].GetList().Items {
			name := fmt.Sprint("column", i+1)
			result.names, result.values = append(result.names, name), append(result.values, s.columnOf("", name))
		}
	default:
		result = a.plainSelect(s)
	}

	if (query.LimitCount != nil || query.LimitOffset != nil) && query.LimitOption == pg.LimitOption_LIMIT_OPTION_WITH_TIES {
		a.decide(a.outputsOrInputs(s, result, sortKeys(query.SortClause))...)
		spoil(s.choices)
	} else if query.LimitCount != nil || query.LimitOffset != nil {
		a.keepSome(s, &result, "LIMIT or OFFSET", sortKeys(query.SortClause), assign(&query.LimitCount, nil),
			assign(&query.LimitOffset, nil), assign(&query.LimitOption, pg.LimitOption_LIMIT_OPTION_DEFAULT))
	}
	result.choices = s.choices
	return result
}

func (a *analysis) plainSelect(s *scope) (result relation) {
	query := s.query
	for _, item := range query.FromClause {
		a.from(s, item)
	}
	for _, condition := range conjuncts(query.WhereClause) {
		a.filter(s, condition)
	}
	below := s.choices
	a.groupBy(s)
	if query.HavingClause != nil {
		a.decide(a.evaluate(s, query.HavingClause))
	}
	for _, target := range query.TargetList {
		result.names = append(result.names, nameOf(target.GetResTarget()))
		result.values = append(result.values, a.evaluate(s, target.GetResTarget().Val))
	}
	if s.grouped {
		spoil(below)
	}
	for _, c := range s.windows {
		c.mark(result.values)
	}

	switch distinct := query.DistinctClause; {
	case distinct == nil:
	case distinct[0].Node == nil:
		a.decide(result.values...)
		spoil(s.choices)
		for i, target := range targets(query) {
			if !isConstant(target) && a.hasManyRepresentations(s, target) {
				result.values[i].addRepresentations(assign(&query.DistinctClause, nil))
			}
		}
	default:
		a.keepSome(s, &result, "DISTINCT ON", slices.Concat(distinct, sortKeys(query.SortClause)), assign(&query.DistinctClause, nil))
	}
	return result
}

// nameOf relies on pg_get_viewdef, which leaves out AS only where the name is that of the column.
func nameOf(target *pg.ResTarget) string {
	fields := target.Val.GetColumnRef().GetFields()
	if target.Name != "" || fields == nil {
		return cmp.Or(target.Name, "?column?")
	}
	return fields[len(fields)-1].GetString_().GetSval()
}

func (v *value) addRepresentations(edits ...edit) {
	v.representations = slices.Concat(v.representations, edits)
}

func (a *analysis) from(s *scope, item *pg.Node) {
	switch {
	case item.GetRangeVar() != nil:
		s.items[cmp.Or(item.GetRangeVar().Alias.GetAliasname(), item.GetRangeVar().Relname)] = relation{}
	case item.GetRangeSubselect() != nil:
		subquery := item.GetRangeSubselect()
		result := a.analyseSelect(subquery.Subquery.GetSelectStmt(), s)
		copy(result.names, names(subquery.Alias.GetColnames()))
		s.items[subquery.Alias.GetAliasname()] = result
		s.choices = slices.Concat(s.choices, result.choices)
	case item.GetJoinExpr() != nil:
		a.join(s, item.GetJoinExpr())
	default:
		// A function's rows depend on its arguments.
		compiler.Walk(item, func(n *pg.Node) bool {
			isOperand := n.GetColumnRef() != nil || n.GetSubLink() != nil
			if isOperand {
				a.decide(a.evaluate(s, n))
			}
			return !isOperand
		})
		s.items[item.GetRangeFunction().GetAlias().GetAliasname()] = relation{}
	}
}

func (a *analysis) join(s *scope, join *pg.JoinExpr) {
	a.from(s, join.Larg)
	a.from(s, join.Rarg)
	spoilNeighbours(s.choices)
	if join.Quals != nil {
		a.decide(a.evaluate(s, join.Quals))
	}
	using := names(join.UsingClause)
	for _, item := range s.items {
		for i, v := range item.values {
			// The columns behind a join's alias are not followed.
			if join.Alias != nil || slices.Contains(using, item.names[i]) {
				a.decide(v)
			}
		}
	}
	if join.Alias != nil {
		s.items[join.Alias.Aliasname] = relation{}
	}
}

// filter takes one condition of WHERE. One on a row number keeps the first rows of each partition, as LIMIT would.
func (a *analysis) filter(s *scope, condition *pg.Node) {
	spoilNeighbours(s.choices)
	v := a.evaluate(s, condition)
	for _, c := range v.positions {
		c.keepAll = append(c.keepAll, replace(condition, expression("true")))
	}
	v.positions = nil
	a.decide(v)
}

func (a *analysis) groupBy(s *scope) {
	var visit func(keys []*pg.Node)
	visit = func(keys []*pg.Node) {
		for _, key := range keys {
			s.grouped = true
			if key.GetGroupingSet() != nil || key.GetRowExpr().GetRowFormat() == pg.CoercionForm_COERCE_IMPLICIT_CAST {
				visit(slices.Concat(key.GetGroupingSet().GetContent(), key.GetRowExpr().GetArgs()))
				continue
			}
			v := a.evaluate(s, key)
			a.decide(v)
			if a.hasManyRepresentations(s, key) {
				s.groupKeys[v.id] = splitGroups(s.query, key)
			}
		}
	}
	visit(s.query.GroupClause)
}

// splitGroups makes a query return a row for each representation of an expression in each group.
func splitGroups(query *pg.SelectStmt, expr *pg.Node) []edit {
	return []edit{extend(&query.GroupClause, imageOf(expr)), assign(&query.HavingClause, nil)}
}

func (a *analysis) setOperation(s *scope) relation {
	query := s.query
	left, right := a.analyseSelect(query.Larg, s), a.analyseSelect(query.Rarg, s)
	s.choices = slices.Concat(left.choices, right.choices)
	spoil(s.choices)
	compares := query.Op != pg.SetOperation_SETOP_UNION || !query.All
	if compares {
		a.decide(slices.Concat(left.values, right.values)...)
	}
	result := relation{names: left.names}
	for i := range left.values {
		v := s.columnOf("", fmt.Sprint(i))
		for _, side := range []value{left.values[i], right.values[i]} {
			v.absorb(side)
			v.addRepresentations(side.representations...)
		}
		if compares && a.columnHasManyRepresentations(s, i) {
			v.addRepresentations(assign(&query.Op, pg.SetOperation_SETOP_UNION), assign(&query.All, true))
		}
		result.values = append(result.values, v)
	}
	return result
}

func (a *analysis) columnHasManyRepresentations(s *scope, column int) bool {
	around := mustParse("SELECT FROM (SELECT) operation")
	subquery := around.FromClause[0].GetRangeSubselect()
	subquery.Subquery = selectNode(s.query)
	for i := range column + 1 {
		subquery.Alias.Colnames = append(subquery.Alias.Colnames, pg.MakeStrNode(fmt.Sprint("set column ", i)))
	}
	return a.hasManyRepresentations(&scope{query: around, parent: s.parent}, expression(quote(fmt.Sprint("set column ", column))))
}

// outputsOrInputs evaluates the keys of ORDER BY or DISTINCT ON, where a bare name or a number means an output column.
func (a *analysis) outputsOrInputs(s *scope, result relation, keys []*pg.Node) []value {
	return each(keys, func(key *pg.Node) value {
		i := int(key.GetAConst().GetIval().GetIval()) - 1
		if path := names(key.GetColumnRef().GetFields()); len(path) == 1 {
			i = slices.Index(result.names, path[0])
		}
		if i < 0 {
			i = slices.IndexFunc(targets(s.query), func(target *pg.Node) bool { return s.identify(target) == s.identify(key) })
		}
		if i >= 0 && i < len(result.values) {
			return result.values[i]
		}
		v := a.evaluate(s, key)
		a.decide(v)
		return v
	})
}
