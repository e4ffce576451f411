package verifier

import (
	"fmt"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"
)

// noKey begins a PARTITION BY that may have nothing else in it.
const noKey = "NULL::integer"

// statement writes the comparison. It puts the rows of the table, of the query
// and of the query's variants in one pool, each with the name of its origin, and
// then counts over partitions of the pool. Sorts can spill, so memory stays bounded.
func (w *writer) statement() string {
	rounded := w.where(func(c column) bool { return c.rounded })
	anyRepresentation := w.where(func(c column) bool { return c.anyRepresentation })
	neighbours := w.where(func(c column) bool { return c.neighbour != nil })
	if w.judged == nil && len(rounded) == 0 && len(anyRepresentation) == 0 {
		return ""
	}

	var origins, steps, joins []string
	add := func(origin, query string) {
		origins = append(origins, fmt.Sprintf("SELECT '%s'::text, * FROM (%s) q", origin, query))
	}
	add("table", "SELECT * FROM stored")
	add("query", w.selectAll)
	if len(w.keepAll()) > 0 {
		add("candidate", w.variant(w.keepAll()))
	}
	var extremes [][]edit
	if len(rounded) > 0 {
		extremes = w.extremes(slices.ContainsFunc(rounded, func(c column) bool { return len(c.sums) > 1 }))
	}
	for i, edits := range extremes {
		add(fmt.Sprint("extreme ", i), w.variant(edits, w.keepAll()))
	}
	for _, c := range rounded {
		steps, joins = append(steps, c.ranges(len(extremes))), append(joins, fmt.Sprintf(" LEFT JOIN %s_ranges USING (id)", c.name))
	}
	checks := []string{"true"}
	for _, c := range anyRepresentation {
		everyRow := slices.Concat(each(w.choices, func(c *choice) []edit { return c.keepAll })...)
		add("representation "+c.name, w.variant(c.representations, everyRow))
		checks = append(checks, w.representationExists(c))
	}
	for _, c := range neighbours {
		add("own "+c.name, w.variant([]edit{c.neighbour.ownValue}))
		steps, joins = append(steps, w.neighbours(c)), append(joins, fmt.Sprintf(" LEFT JOIN %s_neighbours USING (id)", c.name))
		checks = append(checks, c.name+"_possible")
	}

	columns := each(w.columns, column.plain)
	pool := fmt.Sprintf(`pool AS MATERIALIZED (
		SELECT row_number() OVER () AS id, dense_rank() OVER (ORDER BY %s) AS exact_part, * FROM (%s) p (%s))`,
		list(noKey, each(w.where(func(c column) bool { return !c.rounded && !c.ordinal }), column.class)),
		strings.Join(origins, "\nUNION ALL "), list("origin", columns))
	return "WITH " + list(pool, steps) + ",\n" + strings.NewReplacer(
		"{joins}", strings.Join(joins, ""),
		"{checks}", strings.Join(checks, " AND "),
		"{whole}", list(noKey, each(w.columns, column.class)),
		"{row}", w.rowClass(),
		"{ties}", list(noKey, each(w.where(func(c column) bool { return !c.varies }), column.tieClass)),
		"{columns}", strings.Join(append(columns, ""), ", "),
	).Replace(verdict)
}

// rowClass is equal for the same row, wherever the order of ties puts it.
func (w *writer) rowClass() string {
	return list(noKey, each(w.where(func(c column) bool { return !c.ordinal }), column.class))
}

// A row of the table is possible if it passes the checks, and the query could
// return that many copies of it. It is right if the query also returns that many
// rows that tie with it. The query's rows that are left over are missing. Where
// some of several rows must be blamed, those that both sides have are blamed last.
//
// A variant is made from the query as PostgreSQL prints it. Should that differ from
// the query, the query's own rows are not among the candidates, which then count for nothing.
const verdict = `counted AS (
	SELECT *, {checks} AS plausible,
	       row_number() OVER (PARTITION BY {whole}, origin) <= least(
	           count(*) FILTER (WHERE origin = 'table') OVER whole, count(*) FILTER (WHERE origin = 'query') OVER whole) AS in_both,
	       count(*) FILTER (WHERE origin = 'query') OVER same_row AS returned,
	       count(*) FILTER (WHERE origin = 'candidate') OVER same_row AS candidates
	FROM pool{joins} WINDOW whole AS (PARTITION BY {whole}), same_row AS (PARTITION BY {row})),
possible AS (
	SELECT *, origin = 'table' AND plausible AND
	          row_number() OVER (PARTITION BY {row}, origin ORDER BY plausible IS TRUE DESC, in_both DESC) <= greatest(returned,
	              CASE WHEN bool_and(origin = 'table' OR candidates > 0) OVER (PARTITION BY {ties}) THEN candidates END) AS possible
	FROM counted WHERE origin IN ('table', 'query')),
placed AS (
	SELECT *, possible AND row_number() OVER (PARTITION BY {ties}, possible ORDER BY in_both DESC) <=
	                       count(*) FILTER (WHERE origin = 'query') OVER (PARTITION BY {ties}) AS is_right,
	       bool_or(possible) OVER (PARTITION BY {row}) AS in_table
	FROM possible),
judged AS (
	SELECT *, row_number() OVER (PARTITION BY {ties}, origin ORDER BY in_table IS TRUE DESC, in_both DESC) <=
	          count(*) FILTER (WHERE is_right) OVER (PARTITION BY {ties}) AS is_matched
	FROM placed)
SELECT {columns}CASE origin WHEN 'query' THEN 1 ELSE -1 END::bigint
FROM judged WHERE CASE origin WHEN 'query' THEN is_matched ELSE is_right END IS NOT TRUE`

// ranges numbers the ranges in which a column's right values lie, and gives each
// row the number of its range, or else a number of its own. Among the rows that
// agree in their exact part, the nth smallest value lies between the nth smallest
// of the variants. Ranges that overlap count as one.
func (c column) ranges(variants int) string {
	return fmt.Sprintf(`%[1]s_bounds AS (
		SELECT exact_part, low, high
		FROM (SELECT exact_part, min(%[1]s) AS low, CASE WHEN count(%[1]s) = count(*) THEN max(%[1]s) END AS high,
		             bool_and(count(*) = %[2]d) OVER (PARTITION BY exact_part) AS aligned
		      FROM (SELECT exact_part, %[1]s, row_number() OVER (PARTITION BY exact_part, origin ORDER BY %[1]s) AS nth
		            FROM pool WHERE origin LIKE 'extreme %%') ranked
		      GROUP BY exact_part, nth) spread
		WHERE aligned
		UNION ALL SELECT exact_part, %[1]s, %[1]s FROM pool WHERE origin IN ('query', 'candidate')),
	%[1]s_ranges AS (
		SELECT id, CASE WHEN depth > 0 THEN count(*) FILTER (WHERE step = 1 AND depth = 1) OVER along ELSE -id END AS %[1]s_range
		FROM (SELECT *, sum(step) OVER along AS depth
		      FROM (SELECT id, exact_part, %[1]s, 0 FROM pool WHERE origin NOT LIKE 'extreme %%'
		            UNION ALL SELECT NULL, exact_part, low, 1 FROM %[1]s_bounds
		            UNION ALL SELECT NULL, exact_part, high, -1 FROM %[1]s_bounds) points (id, exact_part, point, step)
		      WINDOW along AS (ORDER BY exact_part, point, step DESC ROWS UNBOUNDED PRECEDING)) swept
		WINDOW along AS (ORDER BY exact_part, point, step DESC ROWS UNBOUNDED PRECEDING))`, c.name, variants)
}

// representationExists is true if one of the rows behind the value really has that representation.
func (w *writer) representationExists(c column) string {
	group := w.where(func(other column) bool { return !other.aggregated && !other.rounded })
	return fmt.Sprintf("bool_or(origin IN ('query', 'representation %s')) OVER (PARTITION BY %s)", c.name, list(c.image(), each(group, column.class)))
}

// neighbours checks a result of lead or lag. However ties are broken, the row at
// a given position belongs to the same set of peers. So the result must be the
// value of another row in a set that lies at that offset from the row's own, and no
// row's value can be taken twice. That these steps join up in a single order is not checked.
func (w *writer) neighbours(c column) string {
	window := w.judged
	output := each(w.columns, func(c column) value { return c.value })
	keys := each(window.keys, func(key value) string { return w.columns[indexOf(output, key)].name })
	var order []string
	for i, by := range window.order {
		order = append(order, keys[window.partitionKeys+i]+
			map[pg.SortByDir]string{pg.SortByDir_SORTBY_DESC: " DESC"}[by.SortbyDir]+
			map[pg.SortByNulls]string{pg.SortByNulls_SORTBY_NULLS_FIRST: " NULLS FIRST", pg.SortByNulls_SORTBY_NULLS_LAST: " NULLS LAST"}[by.SortbyNulls])
	}
	partition := list(noKey, slices.Concat(keys[:window.partitionKeys], keys[window.partitionKeys+len(order):]))
	atEdge := mustParse("SELECT NULL")
	if c.neighbour.atEdge != nil {
		atEdge.TargetList[0].GetResTarget().Val = c.neighbour.atEdge
	}
	return strings.NewReplacer(
		"{c}", c.name, "{image}", c.image(), "{offset}", fmt.Sprint(c.neighbour.offset),
		"{partition}", partition, "{peers}", list(partition, order),
		"{row}", list(noKey, each(w.where(func(c column) bool { return !c.ordinal && !c.rounded }), column.class)),
		"{edge}", fmt.Sprintf("%s((%s)::%s)", rowImage, strings.TrimPrefix(w.print(atEdge), "SELECT "), c.typeName),
	).Replace(`{c}_rows AS MATERIALIZED (
		SELECT id, origin, {image} AS image, dense_rank() OVER (ORDER BY {partition}) AS part, dense_rank() OVER (ORDER BY {peers}) AS peers,
		       count(*) FILTER (WHERE origin = 'own {c}') OVER (PARTITION BY {row}, {image}) =
		           count(*) FILTER (WHERE origin = 'own {c}') OVER (PARTITION BY {row}) AS is_own,
		       bool_or(origin = 'query') OVER (PARTITION BY {row}, {image}) AS in_query
		FROM pool WHERE origin IN ('table', 'query', 'own {c}')),
	{c}_steps AS MATERIALIZED (
		SELECT part, peers, lead(peers, {offset}) OVER (PARTITION BY part ORDER BY peers) AS target FROM {c}_rows WHERE origin = 'own {c}'),
	{c}_values AS MATERIALIZED (
		SELECT part, peers AS target, image FROM {c}_rows WHERE origin = 'own {c}'
		UNION ALL SELECT part, -part, {edge} FROM {c}_steps WHERE target IS NULL),
	{c}_neighbours AS (
		SELECT id, reachable > (is_own AND reaches_peers)::integer AND
		           row_number() OVER (PARTITION BY part, image ORDER BY reachable IS NULL, in_query DESC) <= supply AS {c}_possible
		FROM {c}_rows
		LEFT JOIN (SELECT peers, image, count(*) AS reachable, bool_or(target = peers) AS reaches_peers
		           FROM (SELECT DISTINCT peers, coalesce(target, -part) AS target FROM {c}_steps) steps JOIN {c}_values USING (target)
		           GROUP BY 1, 2) reach USING (peers, image)
		LEFT JOIN (SELECT part, image, count(*) AS supply FROM {c}_values GROUP BY 1, 2) stock USING (part, image)
		WHERE origin = 'table')`)
}
