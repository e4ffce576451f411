package compiler

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	pg "github.com/pganalyze/pg_query_go/v5"
	"github.com/stretchr/testify/require"

	"github.com/pg-trickle/pg_trickle/compiler/plan"
)

// These tests need no server, and so know nothing of types: every value is an
// integer. Whether plans give the right rows is tested in regress/.

var integerType = Type{OID: oidInt4, Typmod: -1, Name: "integer", Equals: "=", Hashable: true, Sortable: true, FixedWidth: true}

// describeAsIntegers counts the targets of the subquery that translator.described asks about.
func describeAsIntegers(sql string) ([]DescribedColumn, error) {
	tree, err := pg.Parse(sql)
	if err != nil {
		return nil, err
	}
	q := tree.Stmts[0].Stmt.GetSelectStmt().FromClause[1].GetRangeSubselect().Subquery.GetSelectStmt()
	for q.Larg != nil {
		q = q.Larg
	}
	targets := q.TargetList
	if len(q.ValuesLists) > 0 {
		targets = q.ValuesLists[0].GetList().Items
	}
	return each(targets, func(*pg.Node) DescribedColumn { return DescribedColumn{Name: "a", Type: integerType} }), nil
}

// request is for a query of one column over the tables s.t and s.u, and further views.
func request(definition string, views ...View) Request {
	attributes := []Attribute{
		{Name: "a", Quoted: "a", Type: integerType, NotNull: true, Primary: true},
		{Name: "b", Quoted: "b", Type: integerType},
	}
	r := Request{
		Version:   plan.Version,
		Views:     append([]View{{Schema: "s", Name: "v", Definition: definition}}, views...),
		Relations: []Relation{{OID: 1, Schema: "s", Name: "t", Columns: attributes}, {OID: 2, Schema: "s", Name: "u", Columns: attributes}},
		Functions: []Function{{Schema: "pg_catalog", Name: "generate_series", ReturnsSet: true}},
		Output:    []Type{integerType},
		Prefix:    "side",
	}
	for _, name := range []string{"count", "sum", "max", "bit_or", "rank", "row_number", "lag", "ntile"} {
		r.Functions = append(r.Functions, Function{Schema: "pg_catalog", Name: name, Aggregate: true})
	}
	return r
}

var seeds = []string{
	"SELECT t.a + 1 FROM s.t WHERE (t.a > 1 OR t.b IS NULL) IS TRUE",
	"SELECT sum(t.b) FROM s.t JOIN s.u USING (a) GROUP BY ROLLUP (u.b, t.a) HAVING count(DISTINCT u.a) > 1",
	"SELECT u.b FROM s.t FULL JOIN s.u ON t.b = u.b AND t.a < u.a",
	"SELECT t.a FROM s.t WHERE NOT t.b IN (SELECT u.b FROM s.u) AND EXISTS (SELECT FROM s.u WHERE u.a > t.a)",
	"SELECT (SELECT bit_or(u.b) FROM s.u WHERE u.b = t.b) FROM s.t WHERE t.a > now() - 1",
	"SELECT DISTINCT ON (t.b) rank() OVER w FROM s.t WINDOW w AS (PARTITION BY t.b ORDER BY t.a) ORDER BY t.b LIMIT 3",
	"WITH c AS (SELECT t.b FROM s.t) SELECT c.b FROM c EXCEPT ALL SELECT g.a FROM c, LATERAL generate_series(1, c.b) g(a)",
}

// invalidSeeds parse, but PostgreSQL would not accept them.
var invalidSeeds = []string{
	"SELECT t.a FROM s.t JOIN s.u USING (z)",
	"SELECT t.a FROM s.t ORDER BY 9",
	"SELECT 1 UNION SELECT 2 ORDER BY 9",
	"SELECT (SELECT FROM s.t)",
	"SELECT 1 UNION SELECT 1, 2",
	"SELECT 1, 2 UNION SELECT 1",
	"SELECT rank() OVER w FROM s.t",
	"SELECT count() FROM s.t",
	"SELECT sum(*) FROM s.t",
	"SELECT max(*) FILTER (WHERE true) FROM s.t",
	"SELECT * FROM s.t",
	"SELECT g.* FROM generate_series(1, 2) g",
	"SELECT t.a FROM s.t WHERE t.a IN (SELECT FROM s.u)",
	"SELECT t.a FROM s.t WHERE (t.a, t.b) = (SELECT FROM s.u)",
	"SELECT t.a FROM s.t WHERE - t.a < now() - 1",
	"SELECT t.a FROM s.t WHERE - now() < '01:00:00'::interval",
	"SELECT GROUPING(t.a) FROM s.t",
	"SELECT t.a FROM s.t FETCH FIRST ROW ONLY",
}

func TestSeedsAreIncremental(t *testing.T) {
	for _, seed := range seeds {
		compiled, err := Compile(request(seed), describeAsIntegers)
		require.NoError(t, err, seed)
		require.True(t, compiled.Incremental, "%s: %s", seed, compiled.Reason)
	}
}

func TestAFailureIsToldFromARefusal(t *testing.T) {
	refused, err := Compile(request("SELECT t.a FROM s.t FOR UPDATE"), describeAsIntegers)
	require.NoError(t, err)
	require.Equal(t, plan.Plan{Version: plan.Version, Reason: "a query that locks or changes rows"}, refused)

	for _, describe := range []Describer{
		func(string) ([]DescribedColumn, error) { return nil, errors.New("syntax error") },
		func(string) ([]DescribedColumn, error) { panic("index out of range") },
	} {
		failed, err := Compile(request(seeds[0]), describe)
		require.NoError(t, err)
		require.Equal(t, plan.Plan{Version: plan.Version, Failed: true, Reason: failed.Reason}, failed)
		require.Contains(t, failed.Reason, internalError)
	}
}

// FuzzCompile checks that any text gives a limit's error, a reason, or a well-formed plan,
// and never a panic. No server has analyzed the text, so it may fail the final check.
func FuzzCompile(f *testing.F) {
	for _, seed := range slices.Concat(seeds, invalidSeeds) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, definition string) {
		compiled, err := Compile(request(definition), describeAsIntegers)
		switch {
		case err != nil:
			require.ErrorAs(t, err, new(*LimitError))
		case compiled.Incremental:
			requireWellFormed(t, compiled)
		case compiled.Failed:
			require.Contains(t, []string{wrongOutput, outOfScope}, strings.TrimPrefix(compiled.Reason, internalError+": "))
		default:
			require.NotEmpty(t, compiled.Reason)
			require.Empty(t, compiled.Delta)
		}
	})
}

// requireWellFormed checks that every statement parses, and that no store is
// waited for before something can have filled it.
func requireWellFormed(t *testing.T, compiled plan.Plan) {
	filled := each(compiled.Sources, func(s plan.Source) string { return s.Store })
	for _, step := range plan.Flatten(append(compiled.Fill, compiled.Delta...)) {
		// A round of a loop reads what the round before it wrote.
		filled = append(filled, each(step.Steps, func(s plan.Step) string { return s.Store })...)
		require.Subset(t, filled, append(step.When, step.Inputs...))
		filled = append(filled, step.Store)
		if len(step.SQL) > 0 {
			sql := strings.Join(each(step.SQL, func(f plan.Fragment) string { return f.Text }), "")
			_, err := pg.Parse(sql)
			require.NoError(t, err, sql)
		}
	}
	last := compiled.Delta[len(compiled.Delta)-1]
	require.Equal(t, plan.Apply, last.Op)
	require.Empty(t, last.Table)
}

func unionOf(arms int) string {
	return strings.Repeat("SELECT t.a FROM s.t UNION ALL ", arms-1) + "SELECT t.a FROM s.t"
}

func nested(levels int) string {
	return strings.Repeat("SELECT t.a FROM (", levels-1) + "SELECT t.a FROM s.t" + strings.Repeat(") t", levels-1)
}

// doublingViews returns views, each of which reads the one before it twice.
func doublingViews(count int, first string) []View {
	views := []View{{Schema: "s", Name: "v0", Definition: first}}
	for i := 1; i <= count; i++ {
		definition := fmt.Sprintf("SELECT x.a FROM s.v%d x, s.v%[1]d y", i-1)
		views = append(views, View{Schema: "s", Name: fmt.Sprintf("v%d", i), Definition: definition})
	}
	return views
}

func TestLimits(t *testing.T) {
	for name, c := range map[string]struct {
		request      Request
		code, reason string
	}{
		"64 references":      {request: request(unionOf(64))},
		"65 references":      {request: request(unionOf(65)), code: "54000"},
		"100 levels":         {request: request(nested(100))},
		"101 levels":         {request: request(nested(101)), code: "54001"},
		"through views":      {request: request("SELECT a FROM s.v60", doublingViews(60, "SELECT a FROM s.t")...), code: "54000"},
		"doubling constants": {request: request("SELECT a FROM s.v60", doublingViews(60, "SELECT 1 AS a")...), reason: "a plan of more than 16 MB"},
		"deep expression": {
			request: request("SELECT " + strings.Repeat("(1 + ", 2000) + "1" + strings.Repeat(")", 2000)),
			reason:  "an expression nested more than 1000 deep",
		},
	} {
		t.Run(name, func(t *testing.T) {
			compiled, err := Compile(c.request, describeAsIntegers)
			if c.code != "" {
				var limit *LimitError
				require.ErrorAs(t, err, &limit)
				require.Equal(t, c.code, limit.Code)
				return
			}
			require.NoError(t, err)
			require.Equal(t, c.reason, compiled.Reason)
		})
	}
}
