package faults_test

// shortcutGuards are what makes each shortcut of docs/performance.md safe.
var shortcutGuards = []guard{
	{
		name: "the rows that a set statement made", shape: "cluster", faults: "drop", breaks: once,
		file: "internal/database/sets.go", old: "changed[i] = returned[row[0]]", new: "changed[i] = row != nil",
	},
	{
		name: "the ending of invokes that a crash left open", shape: "single", faults: "kill", breaks: audited,
		file: "services/surface/internal/cluster/lease.go", old: "if err != nil || len(rows) == 0 {", new: "if err != nil || len(rows) >= 0 {",
	},
}
