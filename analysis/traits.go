package analysis

import (
	"regexp"
	"slices"
	"strings"
)

// TraitKind is a thing that code can do, other than call a function or read a table.
type TraitKind string

const (
	clock TraitKind = "clock" // CURRENT_DATE and its like
	// A word such as 'now' is read as a time. The detail is the word, if it is cast straight from text.
	clockWord          TraitKind = "clock_word"
	currentUser        TraitKind = "current_user"
	session            TraitKind = "session"
	writes             TraitKind = "writes"
	locksRows          TraitKind = "locks_rows"
	skipsLocked        TraitKind = "skips_locked"
	sample             TraitKind = "sample"
	timeLiteral        TraitKind = "time_literal"        // the detail is a constant date or time in a body that is a string
	zonedLiteral       TraitKind = "zoned_literal"       // the same, of a type with a time zone
	clientEncoding     TraitKind = "client_encoding"     // the detail is the function that uses it
	convertsName       TraitKind = "converts_name"       // the detail is a type such as regclass
	namesRelation      TraitKind = "names_relation"      // the detail of this and of the next three is the relation
	missingRelation    TraitKind = "missing_relation"    // it is not found, or it is temporary
	shadowableRelation TraitKind = "shadowable_relation" // a temporary table of its name would be found first
	otherPolicies      TraitKind = "other_policies"      // it is read under other policies than the owner's
)

func (u *CodeUnit) has(kinds ...TraitKind) bool {
	return slices.ContainsFunc(u.Traits, func(t Trait) bool { return slices.Contains(kinds, t.Kind) })
}

// ClockWordDays gives the days from today that each word for a date stands for. The word "now" is not among them.
var ClockWordDays = map[string]int{"yesterday": -1, "today": 0, "tomorrow": 1}

// unambiguous matches the usual ways to write a constant that means the same under all settings.
var unambiguous = map[TraitKind]*regexp.Regexp{
	timeLiteral:  regexp.MustCompile(`^(-?infinity|epoch|\d{4}-\d\d-\d\d.*|\d+:[\d:.]+)$`),
	zonedLiteral: regexp.MustCompile(`^(-?infinity|epoch|(\d{4}-\d\d-\d\d[ T])?\d+:[\d:.]+ ?(Z|UTC|[+-][\d:]+))$`),
}

func (j *judge) checkTrait(at reachedUnit, t Trait) {
	subject := j.subject(at)
	unseen := func(remedy, what string) {
		j.dependent = append(j.dependent, at.unit)
		j.unseen(remedy, "%s %s", subject, what)
	}
	switch t.Kind {
	case clock:
		j.readsClock(at)
	case clockWord:
		j.checkClockWord(at, strings.ToLower(t.Detail))
	case timeLiteral, zonedLiteral:
		j.TimeLiterals = j.TimeLiterals || !unambiguous[t.Kind].MatchString(t.Detail)
	case currentUser: // a refresh always runs as the owner
	case session:
		unseen("Write the value in its place, or use CURRENT_USER, which is the owner.", "reads the session's user, schema or database")
	case writes:
		unseen("Move that command out of the function.", "writes, locks rows or runs a command other than SELECT")
	case locksRows:
		j.cause(false, "Remove FOR UPDATE or FOR SHARE.", "%s locks rows", subject)
	case skipsLocked:
		unseen("Remove the locking clause.", "locks rows, and skips those that are locked")
	case sample:
		j.dependent = append(j.dependent, at.unit)
		j.unseen("Filter on a hash of the key instead.", "TABLESAMPLE picks other rows each time")
	case clientEncoding:
		unseen("Use convert_to() with a named encoding.", "calls "+t.Detail+", whose result depends on the client's encoding")
	case convertsName:
		// DDL on a text search object refills the tables that may use it.
		if t.Detail != "regconfig" && t.Detail != "regdictionary" {
			unseen("Keep the value as "+t.Detail+", and convert it when the stream table is read.",
				"converts "+t.Detail+" to or from text, which changes when an object is renamed")
		}
	case namesRelation:
		j.Names = added(j.Names, t.Detail)
	case missingRelation:
		unseen("Have it read an ordinary table.", "reads "+t.Detail+", which is temporary or is not found")
	case shadowableRelation:
		unseen("Qualify the table's name with its schema, or end the search_path in the function's SET clause with pg_temp.",
			"names table "+t.Detail+", which a temporary table could shadow")
	case otherPolicies:
		if at.visible || j.Units[at.unit].Kind == PolicyUnit {
			j.cause(false, "Make the view security_invoker, or give the stream table to the view's owner.",
				"row-level security on %s treats the owner and a view's owner differently", t.Detail)
		}
	}
}

func (j *judge) checkClockWord(at reachedUnit, word string) {
	if _, isDate := ClockWordDays[word]; isDate || word == "now" {
		j.ClockWords = j.ClockWords || at.visible
		j.readsClock(at)
		return
	}
	j.ReadsClock = true
	j.dependent = append(j.dependent, at.unit)
	j.unseen("Write now() or CURRENT_DATE.", "%s reads a word such as 'now' as a time", j.subject(at))
}
