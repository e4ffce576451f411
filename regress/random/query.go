package random

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// query is a SELECT whose columns c1, c2 … have the given kinds, and whose
// subqueries nest at most depth levels.
func (g *generator) query(kinds []kind, s scope, depth int) string {
	return part(g, func() string {
		nests := depth > 0 && g.reads > 1
		switch choice := g.between(0, 15); {
		case choice == 8 && allExact(kinds):
			return "SELECT DISTINCT" + strings.TrimPrefix(g.selection(kinds, s, depth), "SELECT")
		case choice == 9 && allExact(kinds):
			return "SELECT DISTINCT ON (1)" + strings.TrimPrefix(g.selection(kinds, s, depth), "SELECT") + g.orderByAll(kinds)
		case choice == 10 && allExact(kinds):
			return g.selection(kinds, s, depth) + g.limit(kinds)
		case choice >= 11 && choice <= 13 && nests:
			return g.setOperation(kinds, s, depth-1)
		case choice == 14 && nests:
			return g.with(kinds, s, depth-1)
		default:
			return g.selection(kinds, s, depth)
		}
	}).Draw(g.t, "query")
}

// selection is one SELECT, which may group and may call window functions.
func (g *generator) selection(kinds []kind, s scope, depth int) string {
	clauses, s := g.fromWhere(s, depth)
	if g.oneIn(3) {
		var grouping string
		grouping, s = g.grouping(kinds, s, depth)
		clauses += grouping
	}
	windowed := g.oneIn(8)
	if windowed {
		s = g.windows(kinds, s)
	}
	var targets []string
	for _, c := range outputs(kinds) {
		target := g.expr(c.kind, s, depth)
		if c.kind == integer && !windowed && g.oneIn(30) {
			target = "unnest(" + g.leaf(array, s) + ")"
		}
		targets = append(targets, target+" AS "+c.sql)
	}
	return "SELECT " + list(targets) + clauses
}

func (g *generator) orderByAll(kinds []kind) string {
	var order []string
	for i := range kinds {
		order = append(order, strconv.Itoa(i+1)+g.direction())
	}
	return " ORDER BY " + list(order)
}

func (g *generator) limit(kinds []kind) string {
	n := g.between(1, 3)
	switch g.between(0, 4) {
	case 2:
		return fmt.Sprintf("%s LIMIT %d OFFSET 1", g.orderByAll(kinds), n)
	case 3:
		return fmt.Sprintf("%s OFFSET %d", g.orderByAll(kinds), n)
	case 4:
		return fmt.Sprintf(" ORDER BY 1%s FETCH FIRST %d ROWS WITH TIES", g.direction(), n)
	default:
		return fmt.Sprintf("%s LIMIT %d", g.orderByAll(kinds), n)
	}
}

func (g *generator) setOperation(kinds []kind, s scope, depth int) string {
	operator, limit := "UNION ALL", ""
	if allExact(kinds) {
		operator = pick(g, "UNION ALL", "UNION", "EXCEPT", "EXCEPT ALL", "INTERSECT", "INTERSECT ALL")
		limit = g.maybe(8, func() string { return g.limit(kinds) })
	}
	return fmt.Sprintf("(%s) %s (%s)%s", g.query(kinds, s, depth), operator, g.query(kinds, s, depth), limit)
}

func (g *generator) with(kinds []kind, s scope, depth int) string {
	cteKinds := g.kinds()
	cte := relation{g.name("w"), outputs(cteKinds)}
	definition := g.query(cteKinds, scope{ctes: s.ctes}, depth)
	s.ctes = append(slices.Clone(s.ctes), cte)
	return fmt.Sprintf("WITH %s AS %s(%s) %s", cte.name, pick(g, "", "MATERIALIZED "), definition, g.selection(kinds, s, depth))
}
