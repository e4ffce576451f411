package random

import (
	"fmt"
	"strings"

	"pgregory.net/rapid"

	"github.com/pg-trickle/pg_trickle/regress/cases"
)

// FrozenTrials generates trials whose stream tables have frozen rows, over partitions that come and go.
func FrozenTrials() *rapid.Generator[Trial] {
	return rapid.Custom(func(t *rapid.T) Trial {
		g := &generator{t: t, joined: map[string]int{}, setup: []string{prelude}, partitions: true}
		g.mode = pick(g, cases.Manual, cases.OnCommit)
		several(g, 1, 2, g.table)
		queries := several(g, 1, 2, g.frozenTable)
		steps := several(g, 1, 8, func() string {
			if t := pick(g, g.tables...); t.partitioned && g.oneIn(3) {
				return pick(g, g.partitionDDL(t)...)
			}
			// A new field would change how the frozen rows print.
			if step := g.step(queries); !strings.Contains(step, "ADD ATTRIBUTE") {
				return step
			}
			return g.write()
		})
		return Trial{cases.Case{Setup: strings.Join(g.setup, "\n"), Queries: queries, Steps: steps}, g.mode}
	})
}

// frozenTable is a roll-up of a query or of a table, or else any query, with a condition on its first column.
func (g *generator) frozenTable() cases.Query {
	kinds := append([]kind{pick(g, integer, integer, date, text)}, g.kinds()...)
	g.reads, g.usings = maxReads, nil
	q := cases.Query{FrozenGroups: !g.oneIn(3)}
	if g.oneIn(2) {
		q.SQL = g.query(kinds, scope{}, g.between(0, 2))
	} else {
		kinds = []kind{integer, integer}
		g.reads--
		q.SQL = fmt.Sprintf("SELECT %s FROM %s", pick(g, "id AS c1, a AS c2", "a AS c1, id AS c2"), pick(g, g.tables...).name)
	}
	if q.FrozenGroups {
		aggregate := pick(g, "count(c2)", "count(DISTINCT c2::text IS NULL)", "max((c2 IS NULL)::int)", "cardinality(array_agg(1))")
		q.SQL, kinds = fmt.Sprintf("SELECT c1, count(*) AS c2, %s AS c3 FROM (%s) q GROUP BY c1", aggregate, q.SQL), []kind{kinds[0], integer, integer}
	}
	q.Frozen = pick(g, map[kind][]string{
		integer: {"c1 < 2", "c1 IN (0, 3)", "c1 IS NULL OR c1 = 1", "c1 * 1e10 < extract(epoch FROM now())"},
		date:    {"c1 < CURRENT_DATE - 7", "c1 <= '2001-01-01'", "date_trunc('month', c1) < now() - interval '1 year'"},
		text:    {"c1 = 'a'", "c1 < 'b'"},
	}[kinds[0]]...)
	return g.offer(q, kinds)
}

// partitionDDL has ways for a partition to go and come back. Some write to the table while it is away.
func (g *generator) partitionDDL(t table) []string {
	named := strings.NewReplacer("$T", t.name).Replace
	const detach, attach = "ALTER TABLE $T DETACH PARTITION $T_low;\n", "ALTER TABLE $T ATTACH PARTITION $T_low FOR VALUES IN (0, 1);"
	return []string{
		named(detach + attach),
		named(detach + "UPDATE $T_low SET a = (a + 1) % 4;\n" + attach),
		named("TRUNCATE " + pick(g, "$T_low;", "$T_rest;")),
		named("DROP TABLE $T_low;\nCREATE TABLE public.$T_low PARTITION OF $T FOR VALUES IN (0, 1);"),
	}
}
