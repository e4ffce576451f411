package publisher

import (
	"slices"

	"github.com/pg-trickle/pg_trickle/report"
	"github.com/pg-trickle/pg_trickle/worker/catalog"
	"github.com/pg-trickle/pg_trickle/worker/link"
)

func names(tables []catalog.ReplicatedTable) (names []string) {
	for _, t := range tables {
		names = append(names, t.Name)
	}
	return names
}

// firstDifference finds a change to the publisher's schema that the subscriber has not followed, or returns nil.
// A subscriber may have more columns than the publisher, other types, and tables that it passes over.
func firstDifference(published, local []catalog.ReplicatedTable) *report.Difference {
	here := map[string]catalog.ReplicatedTable{}
	for _, t := range local {
		here[t.Name] = t
	}
	for _, there := range published {
		t, exists := here[there.Name]
		if !exists {
			return &report.Difference{Kind: report.MissingTable, Table: link.Label(there.Name)}
		}
		for _, column := range there.Columns {
			if t.Subscribed && !slices.Contains(t.Columns, column) {
				return &report.Difference{Kind: report.MissingColumn, Table: link.Label(t.Name), Column: link.Label(column)}
			}
		}
		delete(here, there.Name)
	}
	for _, t := range local {
		if here[t.Name].Subscribed {
			return &report.Difference{Kind: report.UnpublishedTable, Table: link.Label(t.Name)}
		}
	}
	return nil
}
