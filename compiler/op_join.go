package compiler

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pg-trickle/pg_trickle/compiler/plan"
)

// join is an inner join of any number of inputs. It is linear in each, so
//
//	Δ(A ⋈ B) = ΔA ⋈ B + A ⋈ ΔB − ΔA ⋈ ΔB
//
// over the new A and B, and likewise for more. The executor expands the terms,
// and skips those of the inputs that did not change. When several did, a term may
// pair an old row with a new one. Such pairs cancel when the changes are netted.
type join struct {
	defaults
	conditions []expr
	// implied holds conditions that follow from the others, in a form that an index can serve.
	implied []expr
}

const bilinear strategy = "joins each input's changes to the other inputs"

func (t *translator) join(inputs []*node, conditions ...expr) *node {
	inputs = slices.DeleteFunc(slices.Clone(inputs), isEmptyRow)
	switch len(inputs) {
	case 0:
		return t.filter(t.emptyRow(), conditions...)
	case 1:
		return t.filter(inputs[0], conditions...)
	}
	return t.node(&join{conditions: conditions}, columnsOf(inputs...), inputs...)
}

func (j *join) reads(*node) columns { return usesOf(j.conditions) }

func (j *join) query(n *node, input func(int) string) string {
	items := make([]string, len(n.inputs))
	for i := range items {
		items[i] = sub(input(i), fmt.Sprintf("t%d", i+1))
	}
	return selectFrom(n.kept.names(), list(items...)) + where(texts(j.conditions)...)
}

func (j *join) maintain(b *builder, n *node) maintained {
	conditions := slices.Concat(j.conditions, j.implied)
	conditions = append(conditions, b.lookupAcross(n.inputs, conditions)...)
	p := &product{}
	var weights []string
	for i, input := range n.inputs {
		alias, separator := fmt.Sprintf("t%d", i+1), ", "
		if i == 0 {
			separator = ""
		}
		changes := b.changesInOneStore(input)
		if changes.none() {
			p.fragments = append(p.fragments, plan.Fragment{Text: separator + sub(b.now(input), alias)})
			continue
		}
		now := selectFrom(input.kept.names("1::bigint AS w"), sub(b.now(input), "t"))
		undo := changes.reweigh(input.kept.names("-w AS w")).sql
		p.inputs = append(p.inputs, changes.when[0])
		p.fragments = append(p.fragments, plan.Fragment{
			Input: len(p.inputs),
			Text:  separator + sub(now, alias),
			Undo:  separator + sub(undo, alias),
			Old:   separator + sub(unionAll(now, undo), alias),
		})
		weights = append(weights, alias+".w")
	}
	p.label = b.explain(n, "join", bilinear)

	sql := selectFrom(n.kept.names("-("+strings.Join(weights, " * ")+") AS w"), productMark) + where(texts(conditions)...)
	return maintained{changes: delta{sql: sql, product: p}}
}

func (j *join) restricts(int) []expr { return j.conditions }

func (j *join) identifies(s *keySearch, n *node, known columns) bool {
	return s.identifiesJoin(n.inputs, slices.Concat(j.conditions, j.implied), known)
}

func (*join) index(b *builder, n *node, elements []indexElement) int {
	return b.indexAcross(n, elements)
}
