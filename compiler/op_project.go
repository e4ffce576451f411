package compiler

import "slices"

// project adds computed columns to those of its input. It treats each row on its own, so
// its changes are its input's changes, projected. If an expression returns a set, each
// output row has the weight of the row that it came from.
type project struct {
	defaults
	definitions []definition
}

type definition struct {
	column *column
	value  expr
}

// extend adds columns to a node.
func (t *translator) extend(input *node, definitions ...definition) *node {
	if len(definitions) == 0 {
		return input
	}
	return t.node(&project{definitions: definitions}, input.columns.with(defined(definitions)...), input)
}

// only returns a node with just the passed columns and the newly defined ones.
func (t *translator) only(input *node, passed columns, definitions ...definition) *node {
	n := t.node(&project{definitions: definitions}, passed.with(defined(definitions)...), input)
	for _, d := range definitions {
		if c := d.value.column(); c != nil && input.notNull.has(c) {
			n.notNull = n.notNull.with(d.column)
		}
	}
	return n
}

// copyOf gives a node's columns other names, so that it can be read twice in one scope.
func (t *translator) copyOf(input *node, cols []*column) (*node, []*column) {
	definitions := each(cols, func(c *column) definition { return definition{t.newColumn(c.typ), c.expr()} })
	return t.only(input, nil, definitions...), defined(definitions)
}

// compute returns a column for each expression, adding to a node those it lacks.
func (t *translator) compute(input *node, values ...expr) (*node, []*column) {
	values = each(values, func(e expr) expr {
		if e.restates != nil {
			return e.restates.expr()
		}
		return e
	})
	isNew := func(e expr) bool { return e.column() == nil || !input.columns.has(e.column()) }
	missing, _ := split(values, isNew)
	types := t.typesOf(missing...)

	var definitions []definition
	byText := map[string]*column{}
	for i, e := range missing {
		if byText[e.text] == nil {
			byText[e.text] = t.newColumn(types[i])
			byText[e.text].oneScale = e.tree != nil && hasOneScale(e.tree, e.uses)
			value := e
			if types[i].conflicted {
				value.text = types[i].collated(e.text)
			}
			definitions = append(definitions, definition{byText[e.text], value})
		}
	}
	return t.extend(input, definitions...), each(values, func(e expr) *column {
		if isNew(e) {
			return byText[e.text]
		}
		return e.column()
	})
}

// nulls defines columns as NULL.
func nulls(cols columns) []definition {
	return each(cols, func(c *column) definition { return definition{c, sqlExpr(c.typ.null())} })
}

func defined(definitions []definition) []*column {
	return each(definitions, func(d definition) *column { return d.column })
}

// valueOf returns the expression that defines a column, or else the column.
func (p *project) valueOf(c *column) expr {
	if i := slices.IndexFunc(p.definitions, func(d definition) bool { return d.column == c }); i >= 0 {
		return p.definitions[i].value
	}
	return c.expr()
}

// expanding returns the columns whose expressions return sets. They change the number of
// rows, so they are computed even if nothing reads them.
func (p *project) expanding() []*column {
	sets, _ := split(p.definitions, func(d definition) bool { return d.value.expands })
	return defined(sets)
}

func (p *project) computed(n *node) columns { return n.kept.with(p.expanding()...) }

func (p *project) reads(n *node) columns { return usesOf(each(p.computed(n), p.valueOf)) }

func (p *project) over(n *node, input string, more ...string) string {
	targets := each(p.computed(n), func(c *column) string {
		if value := p.valueOf(c); value.column() != c {
			return value.text + " AS " + c.String()
		}
		return c.String()
	})
	return selectFrom(append(targets, more...), sub(input, "t"))
}

func (p *project) query(n *node, input func(int) string) string { return p.over(n, input(0)) }

func (p *project) maintain(b *builder, n *node) maintained {
	mayFail := anyMayFail(each(p.computed(n), p.valueOf))
	return b.linear(n, mayFail, func(input string) string { return p.over(n, input, "w") })
}

func (p *project) identifies(s *keySearch, n *node, known columns) bool {
	return len(p.expanding()) == 0 && s.identifies(n.inputs[0], sameColumns(each(known, p.valueOf)))
}

func (p *project) index(b *builder, n *node, elements []indexElement) int {
	// The planner does not push a join's condition below a function that returns a set.
	if len(p.expanding()) > 0 && !elements[0].ordered {
		return 0
	}
	return b.index(n.inputs[0], each(elements, func(e indexElement) indexElement {
		if e.value.same != nil {
			e.value = p.valueOf(e.value.same)
		}
		if renamed := each(e.hashed, func(c *column) *column { return p.valueOf(c).column() }); len(renamed) > 0 && !slices.Contains(renamed, nil) {
			return byHash(renamed)
		}
		return e
	}))
}

func (p *project) isPlainArm(b *builder, n *node) bool {
	return len(p.expanding()) == 0 && b.isPlainArm(n.inputs[0])
}

// hoist fails if an expression may fail, because it would then also see the rows that the conditions reject.
func (p *project) hoist(t *translator, n *node, outside columns) (*node, []expr, bool) {
	values := each(p.definitions, func(d definition) expr { return d.value })
	if anyMayFail(values) || usesOf(values).overlaps(outside) || !n.inputs[0].columns.within(n.columns) {
		return nil, nil, false
	}
	rest, conditions, ok := t.hoist(n.inputs[0], outside)
	if !ok {
		return nil, nil, false
	}
	return t.extend(rest, p.definitions...), conditions, true
}
