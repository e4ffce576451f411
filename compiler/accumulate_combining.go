package compiler

import (
	"fmt"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"
)

// CombinableAggregate describes an aggregate that has a combine function.
type CombinableAggregate struct {
	OID uint32 `json:"oid"`
	// Arguments has the declared types of its arguments, and Polymorphic says that one is a pseudo-type.
	Arguments   []uint32 `json:"arguments"`
	Polymorphic bool     `json:"polymorphic"`
	// State names the type of its state. It is "internal", or else empty for a pseudo-type.
	State string `json:"state"`
	// Initial is its initial condition, or empty.
	Initial      string `json:"initial"`
	HasFinal     bool   `json:"has_final"`
	ParallelSafe bool   `json:"parallel_safe"`
}

// combining maintains an aggregate that has a combine function. Its author thereby says that the
// rows may be divided in any way, and the parts' states combined in any order.
//
// A group's state takes new rows by being combined with their state. It cannot give rows back, so the
// rows are also copied to a side table and divided into parts by the hash of their values, and each part's
// state is kept. When a row leaves, its part is aggregated again, and the group's parts are combined.
type combining struct {
	CombinableAggregate
	state Type
}

const (
	combinesStates strategy = "combines each group's state with that of its new rows, or its parts' states if a row has left"
	keepsParts     strategy = "keeps a copy of the rows, and aggregates again only the part of a group that a row has left"
)

// A delete reads one part's rows and the state of every part. Without GROUP BY the one group is
// the whole input, so more parts pay.
const (
	partsOfGroup = 64
	partsOfInput = 512
)

// statesWithEveryRow lists PostGIS's aggregates that have a combine function, but whose state holds all the
// rows. Combining such states saves nothing.
var statesWithEveryRow = []string{"st_union", "st_memcollect", "st_asmvt"}

// combiningMethod returns the method for a call whose columns have the given types, or nil.
func (t *translator) combiningMethod(v *valueCall, types []Type) valueMethod {
	const defaultCollation = 100
	call := aggregateIn(v.tree)
	schema, name := splitName(call.Funcname)
	// Some built-in aggregates have a combine function and yet depend on order, as array_agg does.
	builtinIgnoresOrder := name == "range_intersect_agg"
	// A state that is not collatable could not pass a collation on to the combine function.
	hasCollation := slices.ContainsFunc(types, func(typ Type) bool { return typ.Collation != 0 && typ.Collation != defaultCollation })
	if schema == "pg_catalog" && !builtinIgnoresOrder || slices.Contains(statesWithEveryRow, name) || hasCollation {
		return nil
	}
	stubs := each(types, t.newColumn)
	tree := v.over(stubs)
	found := t.overload(call, t.typesOf(each(aggregateIn(tree).Args, func(n *pg.Node) expr { return sqlExpr(deparseExpr(n), stubs...) })...))
	// Every part starts from the initial condition, which must therefore add nothing. Parallel query needs the same.
	if found == nil || !found.ParallelSafe && strings.Trim(found.Initial, "{}(),0. ") != "" {
		return nil
	}
	method := combining{CombinableAggregate: *found}
	switch result := t.typeOf(sqlExpr(deparseExpr(tree), stubs...)); {
	case result.Pseudo || result.Base != "" || found.Polymorphic && found.HasFinal:
		return nil
	case !found.HasFinal:
		method.state = result
	case found.State == "":
		return nil
	case found.State == "internal":
		method.state = t.typeOf(sqlExpr("NULL::pgtrickle_store.internal_state"))
	default:
		method.state = t.typeOf(sqlExpr("NULL::" + found.State))
	}
	if method.state.Base != "" {
		return nil
	}
	return method
}

// overload finds which of the query's aggregates a call is of. pg_get_viewdef prints the casts of
// arguments, so their types are the declared ones, unless those are polymorphic.
func (t *translator) overload(call *pg.FuncCall, arguments []Type) *CombinableAggregate {
	schema, name := splitName(call.Funcname)
	named, _ := split(t.request.Functions, func(f Function) bool { return f.Schema == schema && f.Name == name })
	oids := each(arguments, func(typ Type) uint32 { return typ.OID })
	for _, f := range named {
		if c := f.Combining; c != nil && (slices.Equal(c.Arguments, oids) || len(named) == 1 && c.Polymorphic) {
			return c
		}
	}
	return nil
}

// call calls one of the aggregates in ext/aggregates/partial.c.
func (m combining) call(aggregate, first string, more ...string) string {
	return call(aggregate, slices.Concat([]string{first, fmt.Sprintf("'%d'::oid", m.OID)}, more)...)
}

// stateOf returns an aggregate for the state of some rows, each taken so many times.
func (m combining) stateOf(v *valueCall, times string) string {
	arguments := each(aggregateIn(v.over(v.arguments)).Args, deparseExpr)
	return m.call("partial_state", m.state.null(), slices.Insert(arguments, 0, times)...)
}

// withNewRows returns SQL for the old state of a group, if it had one, combined with that of its new rows.
func (m combining) withNewRows(s *groupState, old, newRows string) string {
	both := fmt.Sprintf("SELECT %s FROM (VALUES (%s), (%s)) t(state)", m.call("combined_state", "state"), old, newRows)
	return fmt.Sprintf("CASE WHEN o.%s IS NULL THEN %s ELSE (%s) END", s.rows, newRows, both)
}

// parts returns a side table with a state for each part of each group, and the column for that state.
func (m combining) parts(s *groupState, v *valueCall) (*sideTable, *column) {
	b, rows, count := s.b, s.aggregated(v), partsOfGroup
	if len(s.keys) == 0 {
		count = partsOfInput
	}
	part := b.newColumn(bigintType)
	hash := call("row_hash", each(v.arguments, (*column).String)...)
	rows = b.extend(rows, definition{part, sqlExpr(fmt.Sprintf("(%s & %d)", hash, count-1), v.arguments...)})
	label := b.explain(s.node, "parts of groups", keepsParts)

	parts := newGroupState(b, rows, s.keys.with(part))
	parts.copied, parts.needsRealChanges = b.copyRows(label, rows, parts.keys), true
	// Reading the copy spares a fill from evaluating the input again.
	b.maintained(rows).now = selectFrom(rows.kept.names(), parts.copied.from("t"))
	parts.stale = append(parts.stale, parts.total("bool_or(w < 0)"))
	state := parts.field(m.state, m.stateOf(v, "1"), func(old string) string {
		return m.withNewRows(parts, old, parts.total(m.stateOf(v, "w")))
	})
	table, _ := parts.maintain(label)
	s.indexByGroup(table)
	return table, state
}

func (m combining) accumulate(s *groupState, c aggregateCall) string {
	v := c.values
	parts, partState := m.parts(s, v)
	s.b.explain(s.node, "combined aggregate", combinesStates)

	state := s.subquery(func(r groupRow, fields columns) string {
		from, conditions := r.rowsOf(parts)
		combined := selectFrom([]string{m.call("combined_state", "v."+partState.String())}, from) + where(conditions...)
		if !r.merging {
			return combined
		}
		passes := ""
		if v.filter != nil {
			passes = " FILTER (WHERE " + v.filter.String() + ")"
		}
		grown := m.withNewRows(s, "o."+fields[0].String(), s.total(m.stateOf(v, "w")+passes))
		return fmt.Sprintf("SELECT CASE WHEN %s THEN (%s) ELSE %s END", s.total("bool_or(w < 0)"+passes), combined, grown)
	}, m.state)[0]
	if !m.HasFinal {
		return state.String()
	}
	return s.subquery(func(r groupRow, _ columns) string {
		final := m.call("final_value", c.column.typ.null(), "state")
		return fmt.Sprintf("SELECT CASE WHEN %s THEN (SELECT %s FROM (VALUES (%s)) t(state)) END", s.staysInResult(r), final, r.now(state))
	}, c.column.typ)[0].String()
}
