package controller

import "time"

// Node is a scheduled, unpaused stream table, and the stream tables that it reads.
type Node[ID comparable] struct {
	Target   time.Duration
	Upstream []ID
}

// Targets gives each table the tightest target among itself and all that read
// it, at any depth. A table that is not in nodes counts as a base table: a
// target does not pass through it.
func Targets[ID comparable](nodes map[ID]Node[ID]) map[ID]time.Duration {
	targets := make(map[ID]time.Duration, len(nodes))
	var tighten func(ID, time.Duration)
	tighten = func(id ID, target time.Duration) {
		node, scheduled := nodes[id]
		if known, seen := targets[id]; !scheduled || seen && known <= target {
			return
		}
		targets[id] = target
		for _, upstream := range node.Upstream {
			tighten(upstream, target)
		}
	}
	for id, node := range nodes {
		tighten(id, node.Target)
	}
	return targets
}
