package analysis

import (
	"fmt"
	"slices"
	"strings"
)

// TableOID is the one system column that changes only when a row is deleted and inserted.
const TableOID = "tableoid"

const exemptOwner = "Give the stream table to a role that row-level security does not apply to, and put the policy on the stream table."

func (j *judge) checkRead(at reachedUnit, u *CodeUnit, r Read) {
	j.dependent = append(j.dependent, at.unit)
	by := ""
	if u.Kind != QueryUnit {
		by = ", which " + j.subject(at) + " reads"
	}
	guarded := false
	for _, c := range u.Calls {
		if p := j.Units[c.Unit].Policy; p != nil && p.Relation == r.Relation {
			guarded, r.Names = true, slices.Concat(r.Names, p.Names)
		}
	}
	if r.RowSecurity && !guarded {
		j.Exposed = added(j.Exposed, r.Name)
	}
	switch {
	case r.Foreign:
		j.unseen("Copy its rows to an ordinary table or a materialized view, and read that.", "%s is a foreign table%s", r.Uncaptured, by)
	case r.Uncaptured != "":
		j.unseen("Copy what is needed of it to an ordinary table, and read that.", "%s is not an ordinary table%s", r.Uncaptured, by)
	case !r.Permitted:
		if r.View != "" {
			by = ", behind view " + r.View
		}
		j.unseen(fmt.Sprintf("GRANT SELECT, TRIGGER ON %s TO %s;", r.Name, j.Owner), "the owner lacks SELECT or TRIGGER on %s%s", r.Name, by)
	case u.Kind != QueryUnit && slices.Contains(j.Cycles, r.Relation):
		j.unseen("Have it read the stream table's sources instead.", "%s reads %s, which is computed from this query", j.subject(at), r.Name)
	case j.checkColumns(r.Name, r.Columns):
		j.Reads = append(j.Reads, r)
		if !at.visible {
			j.captureLookups(at, r)
		}
	}
}

// checkColumns reports whether the columns can be captured.
func (j *judge) checkColumns(table string, c Columns) bool {
	unseen := slices.DeleteFunc(slices.Clone(c.System), func(name string) bool { return name == TableOID })
	for _, name := range unseen {
		j.unseen("Use an ordinary column in its place.", "system column %s changes unseen", name)
	}
	if c.Virtual {
		j.unseen("Write the column's expression in its place, or make it STORED.", "%s has a virtual generated column", table)
	}
	return len(unseen) == 0 && !c.Virtual
}

func (j *judge) captureLookups(at reachedUnit, r Read) {
	remedy := "To follow its changes incrementally, join it in the query, or write the function as one SQL SELECT."
	if j.Units[at.unit].Kind == PolicyUnit {
		remedy = exemptOwner
	}
	j.Lookups = append(j.Lookups, Lookup{Read: r, Reader: j.subject(at), Remedy: remedy})
}

// checkPolicy notes the policy on a table that a unit reads. PostgreSQL applies it to every read of
// the table, a plan's too, so no plan can find the rows that the policy has come to hide. A plan only
// applies it to the captured changes, which is right while all else that the policy reads is unchanged.
func (j *judge) checkPolicy(reader reachedUnit, p *Policy) {
	j.Filtered = added(j.Filtered, p.Name)
	j.checkColumns(p.Name, p.Columns)
	if !reader.visible {
		return
	}
	j.Policies = added(j.Policies, p)
	if p.WholeRow || len(p.System) > 0 {
		j.cause(false, "Have the policy name ordinary columns.", "a row-level security policy on %s reads the whole row or a system column", p.Name)
	}
}

func literal(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
