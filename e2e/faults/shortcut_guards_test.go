package faults_test

// shortcutGuards are what makes each shortcut of docs/performance.md safe.
var shortcutGuards = []guard{
	{
		name: "the news of a change to a token in memory", shape: "single", breaks: revoked,
		file: "internal/kept/kept.go", old: "Load() > e.read {", new: "Load() > e.read && false {",
	},
	{
		name: "the recall of a lent token", shape: "cluster", faults: "drop", breaks: credentials,
		file: "services/delegation/internal/authority/loans.go", old: "a.confirms(ctx, address, sessions)", new: "a.confirms(ctx, address, nil)",
	},
	{
		name: "the refusal to lend a token that is being changed", shape: "cluster", faults: "drop", breaks: credentials,
		file: "services/delegation/internal/store/migrations/0006_loans.postgres.sql", old: "LIMIT 1 FOR SHARE SKIP LOCKED", new: "LIMIT 1",
	},
	{
		name: "the wait for a replica that misses a recall", shape: "cluster", faults: "link to nats|has no NATS", breaks: credentials,
		file: "services/delegation/internal/store/migrations/0006_loans.postgres.sql", old: "last_end + 1 - {now}", new: "0",
	},
	{
		name: "the end of all loans at a gap between leases", shape: "cluster", faults: "link to nats|has no NATS", breaks: credentials,
		file: "services/surface/internal/delegationclient/loans.go", old: "c.loans.tokens.Clear()", new: "_ = c",
	},
	{
		name: "the redo log's sync", shape: "single", faults: powerCut, breaks: audited,
		file: "internal/database/ahead.go", old: "os.O_CREATE|syncedWrites", new: "os.O_CREATE",
	},
	{
		name: "the reading of the redo log after a crash", shape: "single", faults: "kill", breaks: audited,
		file: "internal/database/ahead.go", old: "return e.redo(log)", new: "return e.redo(log[:0])",
	},
	{
		name: "the reading of unanswered writes after a crash", shape: "single", faults: "kill", breaks: once,
		file: "services/surface/internal/store/unanswered.go", old: "range left {", new: "range left[:0] {",
	},
	{
		name: "the rows that a set statement made", shape: "cluster", faults: "drop", breaks: once,
		file: "internal/database/sets.go", old: "changed[i] = returned[row[0]]", new: "changed[i] = row != nil",
	},
	{
		name: "the confirmation of a reservation in one round trip", shape: "cluster", faults: "losing unconfirmed", breaks: once,
		file: "internal/database/confirm.go", old: "return native.SendBatch(ctx, tx.whole).Close()",
		new: "defer delete(native.PgConn().CustomData(), warningKey)\nreturn native.SendBatch(ctx, tx.whole).Close()",
	},
	{
		name: "the ending of invokes that a crash left open", shape: "single", faults: "kill", breaks: audited,
		file: "services/surface/internal/cluster/lease.go", old: "if err != nil || len(rows) == 0 {", new: "if err != nil || len(rows) >= 0 {",
	},
}
