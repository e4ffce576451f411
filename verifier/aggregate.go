package verifier

import (
	"fmt"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"
	"google.golang.org/protobuf/proto"
)

// PostgreSQL's own aggregates, but for those in errorBounds.
var (
	exactAggregates = strings.Fields(`count regr_count bool_and bool_or every bit_and bit_or bit_xor
		range_agg range_intersect_agg percentile_cont rank dense_rank percent_rank cume_dist`)
	// These return one of their inputs.
	pickingAggregates = strings.Fields("min max mode percentile_disc")
	orderedAggregates = strings.Fields(`array_agg string_agg xmlagg any_value json_agg jsonb_agg json_agg_strict jsonb_agg_strict
		json_object_agg jsonb_object_agg json_object_agg_strict jsonb_object_agg_strict
		json_object_agg_unique jsonb_object_agg_unique json_object_agg_unique_strict jsonb_object_agg_unique_strict`)
)

// builtinName is empty for a user's function, which pg_get_viewdef qualifies.
func builtinName(call *pg.FuncCall) string {
	if path := names(call.GetFuncname()); len(path) == 1 {
		return path[0]
	}
	return ""
}

func ignoresOrder(name string) bool {
	return errorBounds[name] != "" || slices.Contains(exactAggregates, name) || slices.Contains(pickingAggregates, name)
}

func (a *analysis) isAggregate(expr *pg.Node) bool {
	call := expr.GetFuncCall()
	if call == nil {
		return expr.GetJsonArrayAgg() != nil || expr.GetJsonObjectAgg() != nil
	}
	name := builtinName(call)
	return ignoresOrder(name) || slices.Contains(orderedAggregates, name) ||
		slices.Contains(a.request.Aggregates, strings.Join(names(call.Funcname), "."))
}

func (a *analysis) evaluateAggregate(s *scope, expr *pg.Node) value {
	v := value{id: s.identify(expr), aggregated: true}
	call := expr.GetFuncCall()
	if call == nil {
		a.doubt("a JSON aggregate can take its rows in another order")
		return v
	}
	inputs := call.Args
	if call.AggWithinGroup {
		inputs = sortKeys(call.AggOrder)
	}
	var representations []edit
	for _, input := range inputs {
		operand := a.evaluate(s, input)
		v.absorb(operand)
		representations = slices.Concat(representations, operand.representations)
	}
	if call.AggFilter != nil {
		a.decide(a.evaluate(s, call.AggFilter))
	}

	switch name := builtinName(call); {
	case errorBounds[name] != "":
		if t, _ := a.typeOf(s, expr); t.OID == oidFloat4 || t.OID == oidFloat8 {
			sum := newFloatSum(expr, t.OID == oidFloat4)
			a.sums, v.sums = append(a.sums, sum), append(v.sums, sum)
		} else if representations != nil || call.AggDistinct && a.hasManyRepresentations(s, minOf(inputs[0])) {
			a.doubt(fmt.Sprintf("the input of %s has one of several equal values, such as 1.0 and 1.00, and could have had another", name))
		}
	case slices.Contains(pickingAggregates, name):
		if !a.hasManyRepresentations(s, expr) {
			break
		}
		if call.Over != nil {
			v.representations = append(representations, replace(expr, inputs[0]))
		} else {
			v.representations = slices.Concat(representations, splitGroups(s.query, inputs[0]))
		}
	case !ignoresOrder(name) && !call.AggWithinGroup && !sortsByAll(call):
		path := names(call.Funcname)
		c := a.choose(fmt.Sprintf("the result of %s can depend on the order of its rows, which the query leaves open", path[len(path)-1]), nil)
		c.spoiled = true
		if !call.AggDistinct && !call.AggStar {
			c.breakTies(nil, &call.AggOrder, call.Args)
		}
	}
	return v
}

// sortsByAll reports whether rows that tie in an aggregate's order give it the same arguments.
func sortsByAll(call *pg.FuncCall) bool {
	keys := sortKeys(call.AggOrder)
	return call.AggDistinct || !slices.ContainsFunc(call.Args, func(argument *pg.Node) bool {
		return !isConstant(argument) && !slices.ContainsFunc(keys, func(key *pg.Node) bool { return proto.Equal(key, argument) })
	})
}

// minOf is an aggregate that has its argument's type.
func minOf(argument *pg.Node) *pg.Node {
	return pg.MakeFuncCallNode([]*pg.Node{pg.MakeStrNode("min")}, []*pg.Node{argument}, 0)
}
