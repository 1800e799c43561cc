package continuity_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	v1 "github.com/postern/postern/gen/postern/continuity/v1"
	. "github.com/postern/postern/internal/node/backendtest" //nolint:revive // a test's vocabulary
	"github.com/postern/postern/internal/node/nodetest"
)

func TestOnlyTheHolderOfALiveLeaseWrites(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r rig) {
		former := r.create("t")
		holder := Must(r.claim("t", "laptop", 1, false))(t).GetGrant() // the same owner, with a new lease
		refused := func(g *v1.Grant, code string) {
			t.Helper()
			before := r.get("t")
			Equal(t, Code(r.save(g, 99, "active")), code)
			Equal(t, Code(r.renew(g, minute)), code)
			Equal(t, r.get("t"), before)
		}
		refused(&v1.Grant{SessionId: "none"}, "NOT_FOUND")
		refused(&v1.Grant{SessionId: "t", OwnerId: "phone", LeaseId: holder.GetLeaseId()}, "OWNER_MISMATCH")
		Equal(t, Code(r.save(holder, 1, "active")), "REVISION_CONFLICT")
		Equal(t, Must(r.save(holder, 2, "suspended"))(t).GetRevision(), 3)
		r.pass(10 * minute)
		refused(former, "OWNER_MISMATCH")
		refused(holder, "LEASE_EXPIRED")
		Equal(t, r.release(former), false)
		Equal(t, r.release(holder), true)
		nobody := &v1.Grant{SessionId: "t"}
		refused(nobody, "OWNER_MISMATCH")
		Equal(t, r.release(nobody), false)
		Equal(t, Code(r.remove(holder)), "OWNER_MISMATCH")
		Equal(t, r.OK("DELETE", base+"/t", ""), `{"ok":true,"removed":true}`)
		Equal(t, r.release(holder), false)
	})
}

func TestClaimChecksInOrder(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r rig) {
		Equal(t, Code(r.claim("t", "phone", 1, true)), "NOT_FOUND")
		r.create("t")
		Equal(t, Code(r.claim("t", "phone", 2, false)), "REVISION_CONFLICT")
		Equal(t, Code(r.claim("t", "phone", 1, false)), "LEASE_HELD")
		Equal(t, Code(r.remove(&v1.Grant{SessionId: "t"})), "OWNER_MISMATCH")
		r.pass(10 * minute)
		phone := Must(r.claim("t", "phone", 1, false))(t).GetGrant()
		Must(r.save(phone, 2, "done"))(t)
		Equal(t, r.release(phone), true)
		Equal(t, Text(r.get("t"), "status")+Text(r.get("t"), "revision"), "done4")
		Equal(t, Code(r.claim("t", "phone", 99, true)), "LEASE_REVOKED")
	})
}

func TestRenewChangesOnlyTheExpiryWithinItsBounds(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r rig) {
		first := r.create("t")
		renewed := Must(r.renew(first, 20*minute))(t).GetGrant()
		Equal(t, r.get("t"), strings.Replace(first.GetEnvelopeJson(), fmt.Sprint(first.GetLeaseExpiresAt()), fmt.Sprint(renewed.GetLeaseExpiresAt()), 1))
		Equal(t, renewed.GetLeaseExpiresAt() >= first.GetLeaseExpiresAt()+10*minute, true)
		for ttl, want := range map[string]int64{"0.5": 1000, "1e300": hour} {
			task := Text(r.OK("POST", base, `{"ownerId":"a","ttlMs":`+ttl+`,"envelope":`+envelope(ttl, "active")+`}`), "grant", "envelope")
			Equal(t, Text(task, "leaseExpiresAt"), fmt.Sprint(Must(strconv.ParseInt(Text(task, "updatedAt"), 10, 64))(t)+want))
		}
	})
}

func TestTaskIsGoneTwoHoursAfterItsUpdateUnlessLeased(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r rig) {
		r.create("idle")
		r.create("reused")
		held := r.create("held")
		for range 2 {
			Must(r.renew(held, hour))(t)
			r.pass(55 * minute)
		}
		Equal(t, Text(r.get("idle"), "sessionId"), "idle")
		Must(r.renew(held, hour))(t)
		r.pass(10 * minute)
		Equal(t, r.get("idle"), "")
		Equal(t, Code(r.claim("idle", "a", 1, true)), "NOT_FOUND")
		Equal(t, len(Must(r.rpc().List(t.Context(), &v1.ListRequest{}))(t).GetTasks()), 1)
		Equal(t, r.create("reused").GetRevision(), 1)

		r.node.Stop()
		r = start(t, r.config)
		nodetest.Eventually(t, "the purge has run", func() bool { return Rows(t, r.db, "tasks") == 2 })
		Equal(t, Text(r.get("held"), "sessionId"), "held")
		r.pass(hour)
		Equal(t, r.get("held"), "")
	})
}

func TestUsersAndTenantsHaveTasksOfTheirOwn(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r rig) {
		mine := r.create("t")
		for _, other := range r.Strangers() {
			u := user{other}
			Equal(t, u.get("t")+u.OK("GET", base, ""), `{"ok":true,"tasks":[]}`)
			Equal(t, Code(u.claim("t", "a", 1, true))+Code(u.renew(mine, 1))+Code(u.save(mine, 1, "done")), strings.Repeat("NOT_FOUND", 3))
			Equal(t, u.release(mine) || Must(u.remove(mine))(t).GetRemoved(), false)
			theirs := u.create("t")
			Must(u.renew(theirs, hour))(t)
			Must(u.remove(theirs))(t)
		}
		for _, key := range []string{"", "wrong", nodetest.AcmeOperator} {
			u := r.user
			u.Key = key
			u.Fails(401, "UNAUTHORIZED", "GET", base+"/t", "")
			u.Fails(401, "UNAUTHORIZED", "GET", "/pling/continuity/events", "")
			Equal(t, Code(u.remove(mine)), "UNAUTHORIZED")
		}
		Equal(t, r.get("t"), mine.GetEnvelopeJson())
	})
}

func TestListHasTheTwentyLatest(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r rig) {
		oldest := r.create("0")
		for i := range 20 {
			r.pass(1)
			r.create(fmt.Sprint(i + 1))
		}
		r.pass(1)
		r.release(oldest)
		tasks := Must(r.rpc().List(t.Context(), &v1.ListRequest{}))(t).GetTasks()
		Equal(t, fmt.Sprintln(len(tasks), tasks[0].GetSessionId(), tasks[0].GetOwnerActive(), tasks[1].GetOwnerActive(), tasks[19].GetSessionId()), "20 0 false true 2\n")
	})
}

func TestOfRacingCallsExactlyOneWins(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r rig) {
		oneWins := func(loser string, call func(int) string) {
			t.Helper()
			Equal(t, fmt.Sprint(Race(6, call)), fmt.Sprint(map[string]int{"": 1, loser: 5}))
		}
		for round := range 8 {
			id := fmt.Sprint(round)
			oneWins("TASK_EXISTS", func(int) string { return Code(r.tryCreate(id)) })
			oneWins("REVISION_CONFLICT", func(i int) string { return Code(r.claim(id, fmt.Sprint("tab", i), 1, true)) })
			holder := &v1.Grant{SessionId: id, OwnerId: Text(r.get(id), "ownerId"), LeaseId: Text(r.get(id), "leaseId")}
			oneWins("REVISION_CONFLICT", func(int) string { return Code(r.save(holder, 2, "active")) })

			// A takeover, a save and renewals: the former owner neither writes afterwards nor gets its lease back.
			got := Race(4, func(i int) string {
				switch i {
				case 0:
					return "claim" + Code(r.claim(id, "phone", 3, true))
				case 1:
					return "save" + Code(r.save(holder, 3, "suspended"))
				}
				return Code(r.renew(holder, minute))
			})
			want := holder.GetOwnerId() + " suspended 4"
			if got["claim"] == 1 {
				want = "phone active 4"
			}
			task := r.get(id)
			Equal(t, got["claim"]+got["save"], 1)
			Equal(t, Text(task, "ownerId")+" "+Text(task, "status")+" "+Text(task, "revision"), want)
		}
	})
}

func TestUserHoldsAThousandTasksEvenInARace(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r rig) {
		first := r.create("first")
		Must(r.db.Exec(t.Context(), `WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 997)
			INSERT INTO tasks SELECT tenant_id, user_id, 'copy' || i, revision, status, updated_at, owner_id, lease_id, lease_expires_at, gone_at, goal, checkpoint FROM tasks, n`))(t)
		Equal(t, fmt.Sprint(Race(8, func(i int) string { return Code(r.tryCreate(fmt.Sprint(i))) })), fmt.Sprint(map[string]int{"": 2, "INVALID_STATE": 6}))
		Equal(t, Code(r.tryCreate("first")), "TASK_EXISTS")
		user{r.Strangers()[0]}.create("t")
		Must(r.remove(first))(t)
		r.create("last")
	})
}
