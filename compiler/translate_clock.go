package compiler

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/pg-trickle/pg_trickle/analysis"
)

func readsClock(n *pg.Node) bool {
	if f := n.GetSqlvalueFunction(); f != nil {
		return f.Op >= pg.SQLValueFunctionOp_SVFOP_CURRENT_DATE && f.Op <= pg.SQLValueFunctionOp_SVFOP_LOCALTIMESTAMP_N
	}
	return isBuiltin(n.GetFuncCall(), "now", "transaction_timestamp")
}

// spellOutClock rewrites the other ways to read the clock:
//
//	age(at)                 becomes  age(CURRENT_DATE, at)
//	('now'::text)::date     becomes  CURRENT_DATE
//	('today'::text)::type   becomes  CURRENT_DATE::type
func (t *translator) spellOutClock(n *pg.Node) {
	if call := n.GetFuncCall(); isBuiltin(call, "age") && len(call.Args) == 1 && t.request.verdict.ReadsClock {
		call.Args = []*pg.Node{parse("SELECT WHERE CURRENT_DATE").WhereClause, call.Args[0]}
	}
	cast := n.GetTypeCast()
	word := strings.ToLower(cast.GetArg().GetTypeCast().GetArg().GetAConst().GetSval().GetSval())
	days, isDate := analysis.ClockWordDays[word]
	if !t.request.verdict.ClockWords || !isDate && word != "now" {
		return
	}
	isOneOf := func(names ...string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return castsTo(cast, name) })
	}
	today := "CURRENT_DATE"
	if days != 0 {
		today += fmt.Sprintf(" + (%d)", days)
	}
	switch {
	case isOneOf("date"):
		n.Node = parse("SELECT WHERE " + today).WhereClause.Node
	case isDate && isOneOf("timestamp", "timestamptz"):
		cast.Arg = parse("SELECT WHERE " + today).WhereClause
	case !isDate && isOneOf("timestamp", "timestamptz", "time", "timetz"):
		cast.Arg = parse("SELECT WHERE CURRENT_TIMESTAMP").WhereClause
	case !isOneOf("text", "varchar", "bpchar", "name"):
		refuse("the word '%s', cast from text to a type that may be a time", word)
	}
}

// clockColumn attaches the value of an expression for which readsClock holds.
func (t *translator) clockColumn(n *pg.Node) columnAdder {
	text := deparseExpr(n)
	if t.clocks[text] == nil {
		t.clocks[text] = t.clock(text)
	}
	clock, _ := t.copyOf(t.clocks[text], t.clocks[text].columns)
	a := t.oneRow(clock)
	a.clock = text
	return a
}

// These match intervals as pg_get_viewdef prints them. The length of a day depends on the
// time zone when it is added to a time, but is 24 hours when intervals are compared.
var (
	hoursOnly    = regexp.MustCompile(`^-?\d{2,6}:\d\d:[\d.]+$`)
	daysAndHours = regexp.MustCompile(`^(?:(-?\d{1,5}) days? ?)?([-+]?\d{2,6}:\d\d:[\d.]+)?$`)
)

// isolateTime rewrites other forms of a time window so that the column
// stands alone, where that gives the same answer for every row:
//
//	now() − at < '1 day'     becomes  at > now() − '24 hours'
//	at + '1 hour' > now()    becomes  at > now() − '1 hour'
func (t *translator) isolateTime(n *pg.Node, s *scope) *pg.Node {
	e := n.GetAExpr()
	if e.GetKind() != pg.A_Expr_Kind_AEXPR_OP || negated[operatorName(e.Name)] == "" {
		return n
	}
	op, sum, other := operatorName(e.Name), e.Lexpr.GetAExpr(), e.Rexpr
	if sum == nil {
		op, sum, other = mirrored[op], e.Rexpr.GetAExpr(), e.Lexpr
	}
	if sum.GetKind() != pg.A_Expr_Kind_AEXPR_OP {
		return n
	}
	var at, clock *pg.Node
	var span string
	switch operatorName(sum.Name) {
	case "-":
		if daysAndHours.MatchString(intervalText(other)) {
			at, clock, op = sum.Rexpr, sum.Lexpr, mirrored[op]
			span = inHours(intervalText(other))
		}
	case "+":
		if hoursOnly.MatchString(intervalText(sum.Rexpr)) {
			at, clock, span = sum.Lexpr, other, deparseExpr(sum.Rexpr)
		}
	}
	if at.GetColumnRef() == nil || !readsClock(clock) {
		return n
	}
	typ := s.resolve(at.GetColumnRef()).typ
	if !typ.is(oidTimestamp, oidTimestamptz) || typ.OID != t.typeOf(sqlExpr(deparseExpr(clock))).OID {
		return n
	}
	return parse(fmt.Sprintf("SELECT WHERE %s %s %s - %s", deparseExpr(at), op, deparseExpr(clock), span)).WhereClause
}

// inHours spells an interval that matches daysAndHours without days.
func inHours(text string) string {
	parts := daysAndHours.FindStringSubmatch(text)
	return fmt.Sprintf("(%s * '24 hours'::interval + '%s'::interval)", cmp.Or(parts[1], "0"), cmp.Or(parts[2], "0"))
}

// intervalText returns the text of an interval constant, or else "?".
func intervalText(n *pg.Node) string {
	cast := n.GetTypeCast()
	if literal := cast.GetArg().GetAConst().GetSval(); literal != nil && castsTo(cast, "interval") && len(cast.TypeName.Typmods) == 0 {
		return literal.Sval
	}
	return "?"
}
