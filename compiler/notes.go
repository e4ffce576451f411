package compiler

import (
	"slices"
	"strings"

	"github.com/pg-trickle/pg_trickle/compiler/plan"
)

// note adds a plan.Note about an operator, which groups its input by the keys. The label is the one that explain returned.
func (b *builder) note(kind plan.NoteKind, n *node, label string, keys columns) {
	note := plan.Note{Kind: kind, Label: label}
	nodes := graph(n)
	for _, under := range nodes {
		if s, ok := under.op.(*scan); ok && !slices.Contains(note.Relations, s.table.OID) {
			note.Relations = append(note.Relations, s.table.OID)
		}
	}
	note.Keys = sourcesOf(keys, nodes)
	if slices.Contains(note.Keys, plan.SourceColumn{}) {
		return // nothing is known of the groups
	}
	if !slices.ContainsFunc(b.plan.Notes, func(known plan.Note) bool { return known.Kind == kind && known.Label == label }) {
		b.plan.Notes = append(b.plan.Notes, note)
	}
}

// noteRecomputed adds the notes for an operator that recomputes the groups that a change touches.
func (b *builder) noteRecomputed(n *node, label string, keys columns) {
	_, isWindow := n.op.(*window)
	grouped := hasGroups(n, keys)
	switch ownSQL := n.op.query(n, func(int) string { return "" }); {
	case identifies(n.inputs[0], keys): // each group is one row
	case grouped && isWindow:
		b.note(plan.RecomputesPartitions, n, label, keys)
	case grouped:
		b.note(plan.RecomputesGroups, n, label, keys)
	case strings.Contains(ownSQL, "row_number() OVER"):
		b.note(plan.NumbersRows, n, label, nil)
	default:
		b.note(plan.RecomputesAll, n, label, nil)
	}
	if !identifies(n, keys) {
		b.note(plan.StoresRows, n, label, nil)
	}
}

// hasGroups is false if all of an operator's keys are constants, as in PARTITION BY true.
func hasGroups(n *node, keys columns) bool { return len(sourcesOf(keys, graph(n))) > 0 }

// sourcesOf follows keys down through projections, to the columns of sources that they are computed
// from. The keys' groups are at least as large as those of these columns. The nodes are listed each
// before its inputs. A zero value stands for a key of another origin, such as an aggregate's result.
func sourcesOf(keys columns, nodes []*node) []plan.SourceColumn {
	var sources []plan.SourceColumn
	merged := false // below a union or an outer join, a constant is only one of the key's values
	for _, n := range nodes {
		merged = merged || len(n.inputs) > 1
		var below columns
		for _, key := range keys {
			from := columns{key}
			switch op := n.op.(type) {
			case *project:
				if value := op.valueOf(key); !value.expands && (len(value.uses) > 0 || !merged) {
					from = value.uses
				}
			case *scan:
				if n.columns.has(key) {
					from, sources = nil, append(sources, plan.SourceColumn{Relation: op.table.OID, Column: op.attribute(n, key).Name})
				}
			}
			below = below.with(from...)
		}
		keys = below
	}
	if len(keys) > 0 {
		sources = append(sources, plan.SourceColumn{})
	}
	return sources
}
