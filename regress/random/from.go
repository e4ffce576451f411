package random

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pg-trickle/pg_trickle/regress/cases"
)

// fromWhere returns FROM and WHERE, and the scope that they give.
func (g *generator) fromWhere(s scope, depth int) (string, scope) {
	var from string
	from, s.columns = g.joins(s, depth)

	var conditions []string
	if len(s.outer) > 0 && !g.oneIn(4) {
		conditions = append(conditions, g.link(s.columns, s.outer))
	}
	if g.oneIn(3) {
		conditions = append(conditions, g.condition(s, depth))
	}
	// Most kinds of function are refreshed in FULL if they read the clock.
	if g.mode.Target != cases.OnCommit.Target && !g.wraps && g.oneIn(40) {
		conditions = append(conditions, g.leaf(date, s.local())+pick(g, " > now() - interval '1 hour'", " <= CURRENT_DATE"))
	}
	if len(conditions) > 0 {
		from += " WHERE " + strings.Join(conditions, " AND ")
	}
	return " FROM " + from, s
}

func (g *generator) equality(left, right []column) string {
	k := pick(g, integer, integer, integer, text, numeric, integer)
	return g.leaf(k, scope{columns: left}) + " = " + g.leaf(k, scope{columns: right})
}

// link is a condition between two sets of columns.
func (g *generator) link(left, right []column) string {
	if !g.oneIn(4) {
		return g.equality(left, right)
	}
	return fmt.Sprintf("%s %s %s", g.leaf(integer, scope{columns: left}),
		pick(g, "<", ">=", "<>", "IS NOT DISTINCT FROM"), g.leaf(integer, scope{columns: right}))
}

// joins returns one or more FROM items, joined from the left.
func (g *generator) joins(s scope, depth int) (string, []column) {
	from, columns := g.item(s, depth)
	for g.reads > 0 && g.oneIn(3) {
		var clause string
		clause, columns = g.join(columns, s, depth)
		from += clause
	}
	return from, columns
}

func (g *generator) join(left []column, s scope, depth int) (string, []column) {
	var item, on string
	var right []column
	join := pick(g, "JOIN", "LEFT JOIN", "JOIN", "RIGHT JOIN", "FULL JOIN", "LATERAL", "function", "LEFT JOIN")
	switch join {
	case "LATERAL":
		lateral := scope{outer: slices.Concat(left, s.outer), ctes: s.ctes}
		item, right = g.subquery(lateral, max(depth-1, 0))
		join, on = pick(g, "JOIN LATERAL", "LEFT JOIN LATERAL"), "true"
	case "function":
		item, right = g.function(scope{columns: left})
		join, on = pick(g, "JOIN LATERAL", "LEFT JOIN LATERAL"), "true"
	case "FULL JOIN": // PostgreSQL wants an equality here
		item, right = g.item(s, depth)
		on = g.equality(left, right)
	default:
		item, right = g.item(s, depth)
		on = g.link(left, right)
	}
	s.columns = slices.Concat(left, right)
	on += g.maybe(4, func() string { return pick(g, " AND ", " AND ", orUnlessFull(join)) + g.condition(s, depth) })
	return fmt.Sprintf(" %s %s ON %s", join, item, on), s.columns
}

func orUnlessFull(join string) string {
	if join == "FULL JOIN" {
		return " AND "
	}
	return " OR "
}

func (g *generator) item(s scope, depth int) (string, []column) {
	if depth == 0 || g.reads <= 0 {
		return g.named(s)
	}
	switch g.between(0, 11) {
	case 0, 1, 2, 3:
		return g.named(s)
	case 4:
		return g.view(depth - 1)
	case 5:
		left, columns := g.item(s, depth-1)
		clause, columns := g.join(columns, s, depth-1)
		return "(" + left + clause + ")", columns
	case 6:
		return g.using(s)
	default:
		if !g.oneIn(4) {
			s.outer = nil
		}
		return g.subquery(s, depth-1)
	}
}

// alias qualifies a FROM item's columns with a new name.
func (g *generator) alias(item string, columns []column) (string, []column) {
	alias := g.name("r")
	qualified := slices.Clone(columns)
	for i := range qualified {
		qualified[i].sql = alias + "." + columns[i].sql
	}
	return item + " " + alias, qualified
}

func (g *generator) named(s scope) (string, []column) {
	r := pick(g, g.readable...)
	if g.baseOnly || g.joined[r.name] > g.reads+1 {
		r = pick(g, g.tables...).relation
	}
	if len(s.ctes) > 0 && !g.oneIn(3) {
		r = pick(g, s.ctes...)
	}
	g.reads -= max(1, g.joined[r.name])
	return g.alias(r.name, r.columns)
}

func (g *generator) subquery(s scope, depth int) (string, []column) {
	kinds := g.kinds()
	return g.alias("("+g.query(kinds, s, depth)+")", outputs(kinds))
}

// view creates a view in the setup, where no stream table exists yet.
func (g *generator) view(depth int) (string, []column) {
	defer func(was bool) { g.baseOnly = was }(g.baseOnly)
	g.baseOnly = true
	name, kinds := g.name("v"), g.kinds()
	query := g.query(kinds, scope{}, depth)
	g.setup = append(g.setup, fmt.Sprintf("CREATE VIEW %s AS %s;", name, query))
	return g.alias(name, outputs(kinds))
}

// using joins two base tables on the column that all have. A FULL JOIN is its query's
// only one: beside another it may be refreshed in FULL, as docs/SQL_SUPPORT.md says.
func (g *generator) using(s scope) (string, []column) {
	if slices.Contains(g.usings, "FULL JOIN") {
		return g.named(s)
	}
	kind := pick(g, "JOIN", "LEFT JOIN")
	if len(g.usings) == 0 && g.oneIn(3) {
		kind = "FULL JOIN"
	}
	g.usings = append(g.usings, kind)
	g.reads -= 2
	first, second := pick(g, g.tables...), pick(g, g.tables...)
	left, leftColumns := g.alias(first.name, first.columns)
	right, rightColumns := g.alias(second.name, second.columns)
	merged := g.name("u")
	join := fmt.Sprintf("(%s %s %s USING (a) AS %s)", left, kind, right, merged)
	return join, slices.Concat([]column{{merged + ".a", integer}}, leftColumns, rightColumns)
}

// function is a set-returning function of the columns to its left, or a VALUES list.
func (g *generator) function(s scope) (string, []column) {
	f := pick(g,
		relation{"unnest({int[]})", outputs([]kind{integer})},
		relation{"generate_series(1, least({int}, 3))", outputs([]kind{integer})},
		relation{"unnest({int[]}) WITH ORDINALITY", outputs([]kind{integer, integer})},
		relation{"jsonb_array_elements_text({jsonb})", outputs([]kind{text})},
		relation{"(VALUES ({int}, 'a'), (1, {text}))", outputs([]kind{integer, text})})
	item, columns := g.alias(fill(f.name, func(k kind) string { return g.leaf(k, s) }), f.columns)
	return item + "(" + list(texts(f.columns)) + ")", columns
}
