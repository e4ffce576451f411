package analysis

import (
	"path"
	"slices"
	"strings"
)

// patterns holds shell patterns for the names of functions.
type patterns []string

func (p patterns) match(name string) bool {
	return slices.ContainsFunc(p, func(pattern string) bool {
		matched, _ := path.Match(pattern, name)
		return matched
	})
}

var (
	// These are STABLE only because they read a setting that is saved with every query, the
	// database's encoding, or the definition of a type.
	readSavedSettings = patterns{
		"date", "date_*", "time", "time_in", "timestamp", "timestamp_*", "timestamptz", "timestamptz_*",
		"timetz_in", "timezone", "interval_*", "make_timestamptz", "extract", "overlaps", "in_range",
		"generate_series", "to_char", "to_date", "to_number", "to_timestamp",
		"cash_*", "money", "numeric",
		"anytextcat", "textanycat", "concat", "concat_ws", "format", "quote_literal", "quote_nullable",
		"array_to_string", "convert", "convert_from", "convert_to", "length", "textsend", "getdatabaseencoding",
		"array_in", "array_out", "record_in", "record_out", "range_in", "range_out",
		"multirange_in", "multirange_out", "enum_in", "enum_out", "domain_in", "pg_typeof",
		"json_*", "jsonb_*", "to_json", "to_jsonb", "row_to_json", "array_to_json",
		"to_tsvector", "*to_tsquery", "ts_headline", "ts_match_*",
		"xml", "xml_in", "xml_is_well_formed",
	}
	// The trait convertsName is reported for each call of these, and is judged in their place.
	convertNames = patterns{"reg*in", "reg*out", "regclass", "aclitemin", "aclitemout"}
	// These can make a function wait, and leave its result alone.
	wait = patterns{"pg_sleep*", "pg_advisory_*"}
	// These read the clock, and not as of the start of the transaction.
	otherClocks = patterns{"statement_timestamp", "clock_timestamp", "timeofday"}
)

const (
	oidInterval = 1186
	oidTimetz   = 1266
)

// IsClock reports whether the compiler can treat a call of the function as a reading of the clock.
// With one argument, age() subtracts it from today's date.
func (b Builtin) IsClock() bool {
	return b.Name == "now" || b.Name == "transaction_timestamp" || b.Name == "age" && b.Result == oidInterval
}

func (j *judge) checkBuiltin(at reachedUnit, b Builtin) {
	u := &j.Units[at.unit]
	unseen := func(remedy, what string) {
		j.dependent = append(j.dependent, at.unit)
		if u.Kind == QueryUnit {
			j.unseen(remedy, "function %s %s", b.Signature, what)
		} else {
			j.unseen(remedy, "%s calls %s, which %s", j.subject(at), b.Signature, what)
		}
	}
	switch {
	case b.IsClock():
		j.readsClock(at)
	case b.Name == "current_setting" && b.Setting != "":
		j.readsSetting(at, Setting{Name: b.Setting})
	case b.Name == "current_setting":
		unseen("Name the setting with a constant.", "reads a setting whose name is computed")
	case otherClocks.match(b.Name):
		unseen("Use now().", "is volatile, as it reads the clock anew in each call or statement")
	case b.Name == "timezone" && b.Result == oidTimetz:
		unseen("Convert a timestamp instead.", "takes the time zone's offset as of today")
	case b.Label != Volatile && (readSavedSettings.match(b.Name) || convertNames.match(b.Name)):
	case u.Function != nil && wait.match(b.Name):
	case u.Function != nil && u.Function.Label == Immutable && strings.HasPrefix(b.Name, "pg_try_advisory_"):
		// Whether it only waits, as a loop around it does, cannot be seen. So the label decides.
	case b.Label == Volatile:
		unseen("Store its result in a column of the source, or call it when the stream table is read.", "is volatile")
	case !at.assumed && !slices.Contains(j.Assumed, b.Signature):
		unseen(assumption(b.Signature), "is not immutable, and may read tables or other state")
	}
}
