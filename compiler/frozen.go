package compiler

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/pg-trickle/pg_trickle/compiler/plan"
)

// A freezing is a table's frozen_where, traced from the output down to the one source whose
// rows decide it. It can be traced through an operator f if, with σ keeping the rows that are not frozen,
//
//	σ(f(x)) = f(σ(x)).
//
// That holds for a condition on the keys of an aggregate, or on one side of a join. The plan then
// reads only the source's rows that are not frozen, and deletes a group's state once it has frozen.
type freezing struct {
	// conditions has the condition at each node on the way, over that node's columns.
	conditions map[*node]expr
	scanned    *node
	// rowWise says that each output row comes from one source row and nothing else.
	rowWise bool
}

// traceFrozen returns nil if the condition cannot be traced to a source, or if that would not help.
// It also adds to frozen what only the operators show, as when a view does the grouping.
func (t *translator) traceFrozen(result relation, frozen *plan.Frozen) *freezing {
	nodes := graph(result.node)
	f := &freezing{conditions: map[*node]expr{result.node: overOutputs(t.request.Frozen.Printed, result)}, rowWise: true}
	reached, aggregated := map[*node]int{}, false
	for _, n := range nodes {
		condition, ok := f.conditions[n]
		if !ok {
			continue
		}
		switch op := n.op.(type) {
		case *scan:
			// The executor judges changes by their captured columns, and tableoid is not one.
			if f.scanned != nil || slices.Contains(op.table.Columns, tableOIDColumn) {
				return nil
			}
			f.scanned = n
		case *aggregate:
			frozen.Grouped, aggregated = frozen.Grouped || f.rowWise, true
			if f.rowWise && !condition.uses.within(op.keys) {
				frozen.Refusal = notGroupKey()
			}
		}
		below, inputs := passCondition(n, condition)
		if reached[n] != n.consumers || len(inputs) == 0 && n != f.scanned {
			return nil
		}
		f.rowWise = f.rowWise && len(n.inputs) <= 1 && !aggregated
		for _, input := range inputs {
			if known, ok := f.conditions[input]; ok && known.text != below.text {
				return nil
			}
			f.conditions[input] = below
			reached[input]++
		}
	}
	// A source has one store of changes, however often it is read. And in a join
	// of single rows, the update that freezes a row must still find its matches.
	if f.scanned == nil || readsAgain(nodes, f.scanned) || !aggregated && !f.rowWise {
		return nil
	}
	if s := f.scanned.op.(*scan); aggregated {
		s.unfrozen = s.withTableNames(f.scanned, t.unfrozen(f.scanned, f.conditions[f.scanned]), "t.")
	}
	return f
}

func readsAgain(nodes []*node, scanned *node) bool {
	return slices.ContainsFunc(nodes, func(n *node) bool {
		s, ok := n.op.(*scan)
		return ok && n != scanned && s.table == scanned.op.(*scan).table
	})
}

// overOutputs turns a condition on the query's output names into an expression over its columns.
func overOutputs(printed string, result relation) expr {
	tree := parseCondition(printed)
	var uses columns
	walkNodes(tree, func(n *pg.Node) bool {
		if !isColumn(n) {
			return true
		}
		c := find(result.outputs, func(o output) bool { return o.name == stringsOf(n.GetColumnRef().Fields)[0] }).column
		n.Node, uses = columnRef(c.String()).Node, uses.with(c)
		return false
	})
	return sqlExpr(deparseExpr(tree), uses...)
}

// passCondition returns the inputs to which a condition on a node's rows can be applied instead, and its form there.
func passCondition(n *node, condition expr) (expr, []*node) {
	switch op := n.op.(type) {
	case *project:
		if condition.uses.overlaps(op.expanding()) {
			return condition, nil
		}
		return substituted(condition, op.valueOf), n.inputs
	case *filter:
		return condition, n.inputs
	case *aggregate:
		// A condition could tell apart equal keys with different representations, and so split a group.
		if len(op.keys) > 0 && condition.uses.within(op.keys) && len(condition.uses.severalRepresentations()) == 0 {
			return condition, n.inputs
		}
	case *join:
		return condition, inputsWith(n, condition.uses)
	case *outerjoin:
		if !op.full && condition.uses.within(n.inputs[0].columns) {
			return condition, inputsWith(n, condition.uses)
		}
	case *semijoin, *antijoin:
		return condition, inputsWith(n, condition.uses)
	}
	return condition, nil
}

func inputsWith(n *node, uses columns) []*node {
	inputs, _ := split(n.inputs, func(input *node) bool { return len(uses) > 0 && uses.within(input.columns) })
	return inputs
}

const (
	frozenAtSource      strategy = "leaves out each change that reaches only rows which were frozen when it committed"
	frozenAtTheEnd      strategy = "are passed over as the stream table is written, so the side tables still hold their state"
	deletingFrozenLabel          = "deleting frozen groups"
)

// describeFrozen completes a plan whose other steps have been added.
func (b *builder) describeFrozen(f *freezing, frozen *plan.Frozen) {
	if f == nil {
		b.plan.Explain = append(b.plan.Explain, "frozen rows: "+string(frozenAtTheEnd))
		return
	}
	n, s, condition := f.scanned, f.scanned.op.(*scan), f.conditions[f.scanned]
	source := b.sources[sourceKey{s.table, s.inherit}]
	b.explain(n, "frozen rows", frozenAtSource)
	frozen.Store, frozen.RowWise = source.name, f.rowWise
	frozen.Condition = substituted(condition, func(c *column) expr {
		return sqlExpr(storedName(slices.Index(source.positions, s.position(n, c))))
	}).text
	withTableNames := func(text string) string { return s.withTableNames(n, sqlExpr(text, condition.uses...), "") }
	tree := parseCondition(condition.text)
	find(b.plan.Sources, func(s plan.Source) bool { return s.Store == source.name }).FrozenIf = withTableNames(b.sufficient(tree, condition.uses))
	if bounds := b.bounds(n, tree); len(bounds) > 0 && !f.rowWise {
		frozen.Relation, frozen.Bound = s.table.OID, withTableNames(and(bounds...))
	}
	if contains(tree, isFrozenClock) {
		frozen.Purge = b.purge(f)
	}
}

// purge returns steps that delete the frozen groups from each side table that has the columns to tell them by.
func (b *builder) purge(f *freezing) (steps []plan.Step) {
	nodes := make([]*node, 0, len(f.conditions))
	for n := range f.conditions {
		nodes = append(nodes, n)
	}
	slices.SortFunc(nodes, func(a, b *node) int { return b.id - a.id })
	delta := b.plan.Delta
	b.plan.Delta = nil
	for _, table := range b.sideTables {
		n := find(nodes, func(n *node) bool { uses := f.conditions[n].uses; return len(uses) > 0 && uses.within(table.columns) })
		if n == nil {
			continue
		}
		condition, gone := f.conditions[*n], b.newStore(table.columns)
		if c := condition.uses[0]; len(condition.uses) == 1 && c.typ.Sortable && c.typ.FixedWidth {
			declared, index := &b.plan.Tables[table.position], "USING btree ("+table.storedName(c)+")"
			if !slices.Contains(declared.Indexes, index) {
				declared.Indexes = append(declared.Indexes, index)
			}
		}
		b.selectInto(deletingFrozenLabel, gone, nil, selectFrom(table.columns.names("-1::bigint"), table.from("t"))+where(condition.text))
		b.apply(deletingFrozenLabel, gone, table)
	}
	steps, b.plan.Delta = b.plan.Delta, delta
	return steps
}
