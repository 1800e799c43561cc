package continuity_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	v1 "github.com/postern/postern/gen/postern/continuity/v1"
	. "github.com/postern/postern/internal/node/backendtest" //nolint:revive // a test's vocabulary
)

func TestCheckpointComesBackAsItWasStored(t *testing.T) {
	const (
		id   = "order/42 ü?#%"
		head = `{"z":123456789012345678901234567890,"version":2.0,"\u0061":[1.10,-0,1E400],"sessionId":"` + id + `",`
		tail = `"summary":"nul \u0000 half \ud83d <&> \/ ` + "\u2028" + `","goal":"g\u0000","messages":[{"b":1,"a":{"revision":9}}],"events":[],"Status":null,"":{}`
		sent = head + `"revision":7.5,"leaseId":"forged","status":"done",` + tail + `}`
	)
	onEachDatabase(t, func(t *testing.T, r rig) {
		path := base + "/" + url.PathEscape(id)
		verify := func(got string, revision int, lease string) {
			t.Helper()
			want := fmt.Sprintf(`%s"revision":%d,"leaseId":%q,"status":"active",%s,"updatedAt":%s,"ownerId":"tab","leaseExpiresAt":%s}`,
				head, revision, lease, tail, Text(got, "updatedAt"), Text(got, "leaseExpiresAt"))
			Equal(t, got, want)
			Equal(t, r.get(id), want)
			Equal(t, r.OK("GET", path, ""), `{"ok":true,"task":`+want+`}`)
		}
		grant := Text(r.OK("POST", base, `{"ownerId":"tab","ttlMs":600000.5,"envelope":`+sent+`}`), "grant")
		lease := Text(grant, "leaseId")
		verify(Text(grant, "envelope"), 1, lease)

		spaced := "\n " + strings.NewReplacer(`,"`, ",\r\n\t\"", `"done"`, `"active"`).Replace(sent) + "\n"
		saved := Must(r.rpc().Save(t.Context(), &v1.SaveRequest{SessionId: id, OwnerId: "tab", LeaseId: lease, ExpectedRevision: 1, EnvelopeJson: spaced}))(t)
		verify(saved.GetEnvelopeJson(), 2, lease)
		verify(Text(r.OK("PUT", path, fmt.Sprintf(`{"ownerId":"tab","leaseId":%q,"expectedRevision":2,"next":%s}`, lease, spaced)), "envelope"), 3, lease)
		Equal(t, Must(r.rpc().List(t.Context(), &v1.ListRequest{}))(t).GetTasks()[0].GetGoal(), "g\x00")

		r.OK("POST", path+"/release", fmt.Sprintf(`{"ownerId":"tab","leaseId":%q}`, lease))
		Equal(t, r.get(id), fmt.Sprintf(`%s"revision":4,"status":"suspended",%s,"updatedAt":%s}`, head, tail, Text(r.get(id), "updatedAt")))
	})
}

func TestBadInputIsRefusedAndChangesNothing(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r rig) {
		grant, good := r.create("t"), envelope("new", "active")
		holder := fmt.Sprintf(`{"ownerId":"laptop","leaseId":%q,`, grant.GetLeaseId())
		for _, edit := range [][2]string{
			{good, `null`}, {good, `[]`}, {`2`, `"2"`}, {`2`, `3`}, {`"new"`, `""`}, {`"new"`, `5`}, {`"new"`, `"a\u0000"`}, {`new`, strings.Repeat("x", 257)},
			{`7`, `"7"`}, {`active`, `Active`}, {`"private"`, `null`}, {`"messages"`, `"Messages"`}, {`"events":[]`, `"events":{}`}, {`{`, `{"status":"done",`},
			{`[]`, strings.Repeat("[", 65) + strings.Repeat("]", 65)}, {`private`, strings.Repeat("x", 256<<10)},
		} {
			bad := strings.Replace(good, edit[0], edit[1], 1)
			r.Fails(422, "INVALID_STATE", "POST", base, `{"ownerId":"a","ttlMs":1,"envelope":`+bad+`}`)
			r.Fails(422, "INVALID_STATE", "PUT", base+"/t", holder+`"expectedRevision":1,"next":`+bad+`}`)
			Equal(t, Code(r.rpc().Create(t.Context(), &v1.CreateRequest{EnvelopeJson: bad, OwnerId: "a", TtlMs: 1})), "INVALID_STATE")
		}
		for _, call := range [][3]string{
			{"POST", "", ``}, {"POST", "", `{"ownerId":"a","ttlMs":1,"envelope":` + envelope("..", "active") + `}`}, {"GET", "/a%00", ``}, {"GET", "/%FF", ``},
			{"POST", "/t/claim", `{"ownerId":"a","ttlMs":1,"preempt":true}`}, {"POST", "/t/claim", `{"ttlMs":1,"expectedRevision":1,"preempt":true}`},
			{"POST", "/t/claim", `{"ownerId":"a","ttlMs":1,"expectedRevision":1,"preempt":"no"}`}, {"POST", "/t/renew", holder + `"ttlMs":-1}`},
			{"POST", "/t/renew", holder + `"ttlMs":"1"}`}, {"POST", "/t/release", `{"ownerId":"a\n"}`}, {"DELETE", "/t", `{`},
		} {
			r.Fails(422, "INVALID_STATE", call[0], base+call[1], call[2])
		}
		r.Fails(404, "NOT_FOUND", "PATCH", base+"/t", "")
		Equal(t, r.get("t"), grant.GetEnvelopeJson())
		Equal(t, Rows(t, r.db, "tasks"), 1)
	})
}
