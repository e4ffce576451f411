package analysis

import "slices"

// chooseInlined returns the units of the functions whose bodies can take the place of their calls,
// and that gain by it, because the compiler then sees the tables or the clock that they read.
func chooseInlined(facts *Facts, mayInline func(*Function) bool) map[int]bool {
	c := &chooser{Facts: facts, chosen: map[int]bool{}}
	for i := range facts.Units {
		if f := facts.Units[i].Function; f != nil && mayInline(f) && c.keepsMeaning(i) && c.isRecognizable(i) && !c.reaches(i, i, map[int]bool{}) {
			c.possible = append(c.possible, i)
		}
	}
	for more := true; more; {
		more = false
		for _, i := range c.possible {
			if !c.chosen[i] && c.gains(i) {
				c.chosen[i], more = true, true
			}
		}
	}
	// The compiler inlines by name, so a function's units are chosen together or not at all.
	for i := range c.chosen {
		if slices.ContainsFunc(c.namesakes(i), func(other int) bool { return !c.chosen[other] }) {
			c.possible = slices.DeleteFunc(c.possible, func(unit int) bool { return unit == i })
		}
	}
	for i := range c.chosen {
		c.chosen[i] = slices.Contains(c.possible, i)
	}
	return c.chosen
}

type chooser struct {
	*Facts
	possible []int
	chosen   map[int]bool
}

const defaultCollation = 100

// keepsMeaning reports whether the body would do the same as a part of its caller's statement.
func (c *chooser) keepsMeaning(unit int) bool {
	u := &c.Units[unit]
	f := u.Function
	if _, known := wellKnown(f); known || f.Select == nil || !f.MayCall || f.Variadic || u.has(otherPolicies) {
		return false
	}
	otherCollation := func(column Column) bool { return column.Collation != 0 && column.Collation != defaultCollation }
	if slices.ContainsFunc(f.Select.Columns, otherCollation) || slices.ContainsFunc(u.Reads, func(r Read) bool { return !r.MayName }) {
		return false
	}
	// The body's names are resolved already, so of its SET clauses only search_path can be left out.
	if slices.ContainsFunc(f.Sets, func(name string) bool { return name != "search_path" }) {
		return false
	}
	changesContext := f.OtherRole || len(f.Sets) > 0
	readsSetting := slices.ContainsFunc(u.Builtins, func(b Builtin) bool { return b.Setting == "search_path" })
	if changesContext && (u.has(convertsName) || readsSetting) || f.OtherRole && u.has(currentUser) {
		return false
	}
	return !slices.ContainsFunc(u.Calls, func(call Call) bool {
		callee := c.Units[call.Unit].Function
		if callee == nil {
			return changesContext
		}
		// Code that is called from the body inherits the role and the search_path.
		return !callee.MayCall || changesContext && (!callee.OtherLanguage || len(c.Units[call.Unit].Calls) > 0 || callee.Label != Immutable)
	})
}

// namesakes returns the other units whose calls are printed like those of this one.
func (c *chooser) namesakes(unit int) (found []int) {
	f := c.Units[unit].Function
	for i, u := range c.Units {
		if g := u.Function; i != unit && g != nil && g.Schema == f.Schema && g.Name == f.Name &&
			(g.Variadic || g.Arguments >= f.Arguments-f.Defaults) && f.Arguments >= g.Arguments-g.Defaults {
			found = append(found, i)
		}
	}
	return found
}

// isRecognizable reports whether the compiler can find every call of the function, and no other's, in the printed text.
func (c *chooser) isRecognizable(unit int) bool {
	f := c.Units[unit].Function
	for _, i := range c.namesakes(unit) {
		if g := c.Units[i].Function; g.OID != f.OID || g.Select == nil || g.Select.Text != f.Select.Text {
			return false
		}
	}
	return f.Schema != "pg_catalog" && !slices.ContainsFunc(c.Units, func(u CodeUnit) bool {
		printed := u.Kind != PolicyUnit && (u.Function == nil || u.Function.Select != nil)
		return printed && slices.Contains(u.Calls, Call{Unit: unit, Plain: false})
	})
}

func (c *chooser) reaches(from, to int, seen map[int]bool) bool {
	if seen[from] {
		return false
	}
	seen[from] = true
	return slices.ContainsFunc(c.Units[from].Calls, func(call Call) bool { return call.Unit == to || c.reaches(call.Unit, to, seen) })
}

func (c *chooser) gains(unit int) bool {
	u := &c.Units[unit]
	if len(u.Reads) > 0 || u.has(clock, clockWord) || slices.ContainsFunc(u.Builtins, Builtin.IsClock) ||
		slices.ContainsFunc(u.Calls, func(call Call) bool { return c.chosen[call.Unit] }) {
		return true
	}
	for i, defaults := range c.Units {
		if defaults.Kind == DefaultsUnit && defaults.Of == unit && c.isCalled(i) && c.gains(i) {
			return true
		}
	}
	return false
}

func (c *chooser) isCalled(unit int) bool {
	return slices.ContainsFunc(c.Units, func(u CodeUnit) bool {
		return slices.ContainsFunc(u.Calls, func(call Call) bool { return call.Unit == unit })
	})
}
