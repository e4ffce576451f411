package verifier

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/pg-trickle/pg_trickle/compiler"
)

// typeOf asks PostgreSQL for the type of an expression. The expression can read
// the rows of enclosing queries, or else their aggregates, and each needs another way of nesting.
func (a *analysis) typeOf(s *scope, expr *pg.Node) (compiler.Type, bool) {
	for _, nest := range []func(*pg.SelectStmt, *scope) *pg.SelectStmt{nestInFrom, nestInTargets} {
		query := s.selecting(expr)
		for outer := s.parent; outer != nil; outer = outer.parent {
			query = nest(query, outer)
		}
		if sql, err := compiler.Print(query); err == nil {
			if columns, err := a.describe(sql); err == nil {
				return columns[0].Type, true
			}
		}
	}
	a.doubt("a part of the query could not be examined for float sums and for equal values with different spellings")
	return compiler.Type{}, false
}

// selecting returns the scope's query with one other output column.
func (s *scope) selecting(expr *pg.Node) *pg.SelectStmt {
	query := mustParse("SELECT")
	query.TargetList = []*pg.Node{pg.MakeResTargetNodeWithVal(expr, 0)}
	query.FromClause, query.GroupClause = s.query.FromClause, s.query.GroupClause
	query.WindowClause, query.WithClause = s.query.WindowClause, s.query.WithClause
	return query
}

func nestInFrom(inner *pg.SelectStmt, outer *scope) *pg.SelectStmt {
	query := mustParse(`SELECT "of type".* FROM LATERAL (SELECT) "of type"`)
	query.FromClause[0].GetRangeSubselect().Subquery = selectNode(inner)
	query.FromClause = slices.Concat(outer.query.FromClause, query.FromClause)
	query.WithClause = outer.query.WithClause
	return query
}

func nestInTargets(inner *pg.SelectStmt, outer *scope) *pg.SelectStmt {
	subquery := expression("(SELECT)")
	subquery.GetSubLink().Subselect = selectNode(inner)
	return outer.selecting(subquery)
}

func (a *analysis) hasManyRepresentations(s *scope, expr *pg.Node) bool {
	t, known := a.typeOf(s, expr)
	return known && !t.HasOneRepresentation()
}
