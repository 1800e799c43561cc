package faults_test

var callGuards = []guard{
	{
		name: "the replay reservation", shape: "single", breaks: once,
		file: "services/surface/internal/store/migrations/0001_surface.sql", old: "CREATE UNIQUE INDEX invokes_once", new: "CREATE INDEX invokes_once",
	},
	{
		name: "the fresh revocation check", shape: "single", breaks: revoked,
		file: "services/surface/internal/delegationclient/client.go", old: "c.questions.Do(", new: "c.cached(",
		added: `package delegationclient
			import ("context"; "sync"; "time")
			var cache sync.Map
			func (c *Client) cached(ctx context.Context, q question) (Session, error) {
				if known, ok := cache.Load(q); ok { return known.(Session), nil }
				session, err := c.questions.Do(ctx, q)
				if err == nil { cache.Store(q, session); time.AfterFunc(time.Second, func() { cache.Delete(q) }) }
				return session, err
			}`,
	},
	{
		name: "the page's epoch", shape: "cluster", faults: "move pages", breaks: fenced,
		file: "services/surface/internal/store/changes.go", old: "AND epoch = ` +", new: "AND epoch >= ` +",
	},
	{
		name: "the outbox", shape: "single", faults: "kill", breaks: audited,
		file: "internal/outbox/outbox.go", old: "o.add(tx, o.audit, rows...)", new: "o.publishOnce(tx, rows)",
		added: `package outbox
			import ("github.com/postern/postern/internal/bus"; "github.com/postern/postern/internal/database")
			func (o *Outbox) publishOnce(tx *database.Tx, rows []row) error {
				tx.AfterCommit(func() { for _, r := range rows { _ = o.env.Bus.Publish(bus.AuditSubject, r.Body) } })
				return nil
			}`,
	},
	{
		name: `"unknown" for a lost answer`, shape: "single", faults: "drop", breaks: notRun,
		file: "services/surface/internal/pages/effects.go", old: "envelope.Lost(e.Why)", new: "envelope.NotSent(e.Why)",
	},
	{
		name: "the end of a refreshed token", shape: "single", breaks: credentials,
		file: "services/delegation/internal/authority/authority.go", old: "case record.GetStanding() == delegationv1.Standing_STANDING_REVOKED:",
		new: "case record.GetStanding() == delegationv1.Standing_STANDING_REVOKED && record.Now-record.GetCredential().GetRevokedAt() < 1000:\nreturn nil\n" +
			"case record.GetStanding() == delegationv1.Standing_STANDING_REVOKED:",
	},
	{
		name: "the lease's holder", shape: "single", breaks: leases,
		file: "services/continuity/internal/tasks/rules.go", old: `case task.Lease.ID == "" || !matches(task, h):`, new: `case task.Lease.ID == "":`,
	},
	{
		name: "the tenant of a token", shape: "single", breaks: isolated,
		file: "services/delegation/internal/authority/authority.go", old: "record.GetTenantId() != user.Tenant || ", new: "",
	},
	{
		name: "the person's yes that a rule asks for", shape: "single", breaks: approved,
		file: "services/surface/internal/pages/policy.go", old: "c.judgement.clearance == store.MayRun ||", new: `c.judgement.clearance != "" ||`,
	},
	{
		name: "a rule's denial", shape: "single", breaks: permitted,
		file: "services/surface/internal/pages/policy.go", old: "case verdict.Then == policy.Deny:", new: "case false:",
	},
	{
		name: "a reviewer's rejection", shape: "single", breaks: permitted,
		file: "services/surface/internal/pages/review.go", old: "s.forbid(c, envelope.ReviewDenied, row.Reason)", new: "s.machine.Release(&c.life)",
	},
	{
		name: "a cancel's look at whether the action has begun", shape: "single", breaks: cancelled,
		file: "services/surface/internal/calls/ending.go", old: "c.stage == Reviewing || m.unbegun(c):\n\t\tm.abandon(c,", new: "c.stage == Reviewing || m.Gated:\n\t\tm.withdraw(c,",
	},
	{
		name: "the deadline of a call in the page", shape: "single", breaks: timely,
		file: "services/surface/internal/calls/queue.go", old: "m.Now, m.Now.Add(c.Limits.Request)", new: "m.Now, m.Now.Add(c.Limits.Longest())",
	},
}
