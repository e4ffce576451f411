package compiler

import (
	"fmt"
	"strings"
)

// hasRunningState reports whether a built-in aggregate can be kept up to date from the
// changes alone. It must be able to take a value back out, or to tell when it cannot.
func (t *translator) hasRunningState(function string, argument Type) bool {
	if isFloatAggregate(function, argument) {
		return t.hasAggregateStates()
	}
	switch function {
	case "bit_and", "bit_or", "bit_xor":
		return argument.integer() && t.hasAggregateStates()
	case "count", "min", "max", "bool_and", "bool_or", "every":
		return true
	case "sum", "avg":
		return argument.integer() || argument.is(oidNumeric, oidInterval, oidMoney)
	case "variance", "var_samp", "var_pop", "stddev", "stddev_samp", "stddev_pop":
		return argument.integer() || argument.is(oidNumeric)
	}
	return false
}

// hasAggregateStates reports whether the functions of sql/plan/aggregates.sql exist. They
// do not while the extension's SQL is still that of release 0.1.0.
func (t *translator) hasAggregateStates() bool { return t.request.Version >= 2 }

// accumulate adds to the state the fields that a call needs, and returns the call's result
// as SQL over those fields.
func (s *groupState) accumulate(c aggregateCall) string {
	x := c.argument
	switch c.function {
	case "count":
		count := s.rows
		if x != nil {
			count = s.count(x.expr())
		}
		s.aliases[c.column] = count
		return count.String()
	case anyValue:
		return s.determined(c)
	case "min":
		return s.extreme(c, "<=")
	case "max":
		return s.extreme(c, ">=")
	case byValues:
		return c.values.method.accumulate(s, c)
	}
	if isFloatAggregate(c.function, x.typ) {
		return s.floatAggregate(c)
	}
	n := s.count(x.expr())
	switch c.function {
	case "bool_and", "every":
		return fmt.Sprintf("CASE WHEN %s > 0 THEN %s = %[1]s END", n, s.count(x.expr().around("nullif(", ", false)")))
	case "bool_or":
		return fmt.Sprintf("CASE WHEN %s > 0 THEN %s > 0 END", n, s.count(x.expr().around("nullif(", ", false)")))
	case "bit_and":
		return s.bits(x, n, call("tallied_bits", s.bitCounts(x), n.String()))
	case "bit_or":
		return s.bits(x, n, call("tallied_bits", s.bitCounts(x), "1"))
	case "bit_xor":
		return s.bits(x, n, s.oddBits(x))
	case "sum":
		return fmt.Sprintf("CASE WHEN %s > 0 THEN %s END", n, s.sum(x))
	case "avg":
		if x.typ.is(oidInterval) {
			return fmt.Sprintf("CASE WHEN %s > 0 THEN %s / %[1]s::float8 END", n, s.sum(x))
		}
		return fmt.Sprintf("CASE WHEN %s > 0 THEN %s::numeric / %[1]s END", n, s.sum(x))
	}
	variance := s.variance(x, n, !strings.HasSuffix(c.function, "_pop"))
	if strings.HasPrefix(c.function, "stddev") {
		// The root at the variance's scale. With these extra digits, rounding twice does no harm.
		return fmt.Sprintf("(SELECT round(sqrt(round(v, 2 * length(v::text) + 10)), coalesce(scale(v), 0)) FROM (SELECT %s) t(v))", variance)
	}
	return variance
}

// additive adds a field whose new value is its old value plus a total of the changes.
func (s *groupState) additive(typ Type, direct, total string) *column {
	return s.field(typ, direct, func(old string) string { return fmt.Sprintf("coalesce(%s + %s, %[1]s, %[2]s)", old, total) })
}

// count adds a field that counts the rows in which a value is not NULL.
func (s *groupState) count(value expr) *column {
	if c := value.column(); c != nil && s.input.notNull.has(c) {
		return s.rows
	}
	return s.additive(bigintType, "count("+value.text+")", s.total(call("total", "w")+" FILTER (WHERE NOT "+isNull(value.text)+")"))
}

// weightedSum adds the total of a value times its weight. Multiplying a numeric or an
// interval is slow, and most weights are 1 or -1, so those skip the multiplication.
func (s *groupState) weightedSum(value string) string {
	return s.total(fmt.Sprintf("sum(CASE w WHEN 1 THEN %s WHEN -1 THEN -%[1]s ELSE %[1]s * w END)", value))
}

func (s *groupState) sum(x *column) string {
	var total string
	switch {
	case x.typ.is(oidInt2, oidInt4):
		total = s.total(call("total", x.String()+" * w"))
	case x.typ.is(oidMoney):
		total = s.total("sum(" + x.String() + " * w)")
	case x.typ.is(oidInt8):
		total = s.weightedSum(x.String() + "::numeric")
	case x.typ.is(oidInterval):
		total = s.weightedSum(x.String())
		// Multiplying an interval goes through a float8, which is exact only up to 285 years of
		// microseconds.
		s.stale = append(s.stale, s.total(fmt.Sprintf("bool_or(abs(w) > 1 AND abs(extract(hour FROM %s) * w) > 2e6)", x)))
	default:
		total = s.weightedSum(x.String())
		// NaN and the infinities absorb what is added to them, so they cannot be taken back out.
		// They have no scale.
		s.stale = append(s.stale, fmt.Sprintf("%s AND %s IS NOT NULL AND scale(%[2]s) IS NULL", s.total("bool_or(w < 0)"), total))
	}
	direct := "sum(" + x.String() + ")"
	sum := s.additive(s.b.typeOf(sqlExpr(direct, x)), direct, total).String()
	if x.scaleVaries() {
		return "round(" + sum + ", " + s.largestScale(x) + ")"
	}
	return sum
}

// largestScale returns the scale of the sum of a group's present values, which is the
// largest of their scales. It adds a field that counts the values of each scale.
func (s *groupState) largestScale(x *column) string {
	scale := "scale(" + x.String() + ")"
	tally := s.field(tallyType, call("tally", scale, "1"), func(old string) string {
		return call("add_tallies", "coalesce("+old+", '{}')", s.total(call("tally", scale, "w")))
	})
	return "coalesce(array_upper(" + tally.String() + ", 1), 0)"
}

// variance is computed as in PostgreSQL's numeric_stddev_internal.
func (s *groupState) variance(x, n *column, sample bool) string {
	square := fmt.Sprintf("(%s::numeric * %[1]s)", x)
	squares := s.additive(numericType, "sum"+square, s.weightedSum(square)).String()
	if x.scaleVaries() {
		squares = "round(" + squares + ", 2 * " + s.largestScale(x) + ")"
	}
	numerator := fmt.Sprintf("(%s * %s - %s::numeric * %[3]s)", n, squares, s.sum(x))
	lost := 0
	if sample {
		lost = 1
	}
	return fmt.Sprintf("CASE WHEN %s <= %d THEN NULL WHEN %s = 0 THEN 0 ELSE %[3]s / (%[1]s::numeric * (%[1]s - %[2]d)) END", n, lost, numerator)
}

// bits returns a bitwise aggregate of n integers, in their own type.
func (s *groupState) bits(x, n *column, value string) string {
	return fmt.Sprintf("CASE WHEN %s > 0 THEN %s END", n, x.typ.cast(value))
}

// bitCounts adds a field that counts, for each bit, the values in which it is set.
func (s *groupState) bitCounts(x *column) string {
	return s.field(tallyType, call("tally_bits", x.String(), "1"), func(old string) string {
		return call("add_tallies", "coalesce("+old+", '{}')", s.total(call("tally_bits", x.String(), "w")))
	}).String()
}

// oddBits adds the field for bit_xor, which takes a value out in the same way that it adds one. An
// even number of copies changes nothing, so the field of a new group that has only those is NULL.
func (s *groupState) oddBits(x *column) string {
	xor := "bit_xor(" + x.String() + ")"
	field := s.field(x.typ, xor, func(old string) string {
		return fmt.Sprintf("coalesce(%s # %s, %[1]s, %[2]s)", old, s.total(xor+" FILTER (WHERE w % 2 <> 0)"))
	})
	return "coalesce(" + field.String() + ", 0)"
}

// extreme adds the field for min or max. If a row with the extreme value leaves, and no
// row as extreme arrives, the state cannot tell the new value and the group is read again.
func (s *groupState) extreme(c aggregateCall, atLeast string) string {
	s.needsRealChanges = true
	came := s.total(c.value.text + " FILTER (WHERE w > 0)")
	left := s.total(c.value.text + " FILTER (WHERE w < 0)")
	extreme := s.field(c.column.typ, c.value.text, func(old string) string {
		lost := fmt.Sprintf("%s %s %s AND (%s %[2]s %[3]s) IS NOT TRUE", left, atLeast, old, came)
		merged := fmt.Sprintf("WHEN %s IS NULL OR %s %s %[1]s THEN %[2]s ELSE %[1]s END", old, came, atLeast)
		if len(s.keys) > 0 {
			s.stale = append(s.stale, lost)
			s.b.lookupGroups(s.input, s.keys)
			return "CASE " + merged
		}
		// Without GROUP BY, a subquery lets the planner read the value from the end of an index.
		s.b.lookupRange(s.input, c.argument.expr())
		return "CASE WHEN " + lost + " THEN (SELECT " + c.value.text + " FROM " + sub(s.b.now(s.input), "t") + ") " + merged
	})
	s.aliases[c.column] = extreme
	return extreme.String()
}

// anyValue is the function for a value on which all of a group's rows agree.
const anyValue = "any_value"

func anyOf(value, filter string) string { return "(array_agg(" + value + ")" + filter + ")[1]" }

// determined adds the field for anyValue. It takes the value of an arriving row, or else
// keeps its own.
func (s *groupState) determined(c aggregateCall) string {
	s.needsRealChanges = true
	came := s.total(anyOf(c.argument.String(), " FILTER (WHERE w > 0)"))
	return s.field(c.column.typ, c.value.text, func(old string) string {
		return fmt.Sprintf("CASE WHEN %s THEN %s ELSE %s END", s.total("bool_or(w > 0)"), came, old)
	}).String()
}

// trackRepresentation is for keys that can be equal yet print differently, such as 1.0 and 1.00.
// A group must show its keys as one of its present rows has them. The field holds the hash
// of the keys' bytes while all the rows agree on those, and NULL afterwards. While it is
// NULL, a row that leaves may have been the last with the representation shown, so the group is
// read again.
func (s *groupState) trackRepresentation(severalRepresentations columns) {
	s.needsRealChanges = true
	hash := call("row_hash", severalRepresentations.names()...)
	agreed := func(low, high string) string { return fmt.Sprintf("CASE WHEN %s = %s THEN %[1]s END", low, high) }
	low, high := "min("+hash+")", "max("+hash+")"
	changed := agreed(s.total(low), s.total(high))
	s.field(bigintType, agreed(low, high), func(old string) string {
		merged := fmt.Sprintf("CASE WHEN o.%s IS NULL OR %s = %s THEN %[3]s END", s.rows, old, changed)
		s.stale = append(s.stale, s.total("bool_or(w < 0)")+" AND "+merged+" IS NULL")
		return merged
	})
}
