package faults_test

var storageGuards = []guard{
	{
		name: "SQLite's sync", shape: "single", faults: powerCut, breaks: durable,
		file: "internal/database/sqlite.go", old: "synchronous(FULL)", new: "synchronous(NORMAL)",
	},
	{
		name: "the embedded stream's sync", shape: "single", faults: powerCut, breaks: kept,
		file: "internal/bus/embedded.go", old: "options.SyncAlways = true", new: "",
	},
	{
		name: "the standby's confirmation", shape: "cluster", faults: "losing unconfirmed", breaks: durable,
		file: "internal/database/confirm.go", old: "[warningKey]; warned {", new: "[warningKey]; warned && false {",
	},
}
