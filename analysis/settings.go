package analysis

import (
	"fmt"
	"slices"
	"strings"
)

// canBeSaved must agree with is_custom_setting in ext/common/role.c, which puts the saved values in force.
func canBeSaved(name string) bool {
	ours := strings.HasPrefix(name, "pg_trickle.") || strings.HasPrefix(name, "pgtrickle_")
	return name == "application_name" || strings.Contains(name, ".") && !ours
}

// readsSetting notes that a unit reads a setting. The result may not depend on the session that refreshes.
func (j *judge) readsSetting(at reachedUnit, s Setting) {
	if s.Name == "" {
		return
	}
	s.Name = asciiLower(s.Name)
	i := slices.IndexFunc(j.Saved, func(saved SavedSetting) bool { return asciiLower(saved.Name) == s.Name })
	if canBeSaved(s.Name) && (s.Default != "" || !slices.ContainsFunc(j.Settings, func(other Setting) bool { return other.Name == s.Name })) {
		j.Settings = added(j.Settings, s)
	}
	// A side table's indexes are also built outside a refresh, as by REINDEX, without the saved settings.
	j.dependent = append(j.dependent, at.unit)
	again := fmt.Sprintf("Set %s, if only to '', and pass the query to pgtrickle.alter_stream_table() again.", s.Name)
	switch subject := j.subject(at); {
	case i < 0 && !canBeSaved(s.Name):
		j.unseen("Write its value in its place.", "%s reads the setting %s, which cannot be saved with the query", subject, s.Name)
	case i < 0:
		j.unseen(again, "%s reads the setting %s, which is not saved with the query", subject, s.Name)
	case j.Saved[i].Unset && !at.inQuery:
		// PostgreSQL cannot take a setting from a session that has it. The executor hides it from
		// the query's own statement, but a function sees '' in such a session, and NULL in others.
		j.unseen(again, "%s reads the setting %s, which was not set at creation", subject, s.Name)
	}
}

// asciiLower folds a name as PostgreSQL does when it looks up a setting.
func asciiLower(name string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r - 'A' + 'a'
		}
		return r
	}, name)
}
