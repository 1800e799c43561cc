package faults_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"
)

// follower is an agent that stays connected, while its user goes from one page session to the next.
type follower struct {
	*guest
	sessionID, secret string
	// here is the user's newest page, or nil.
	here *guestPage
	used int
	// done are the ids that are known to have run.
	done []string
	// ending is set before a revocation is sent.
	ending atomic.Bool
}

// followers has one agent after another follow a user through a few pages, until it is revoked.
func (w worker) followers() {
	for n := w.index; w.working.Err() == nil; n++ {
		f := &follower{guest: w.newGuest("followed")}
		if f.begin(n%2 == 0) {
			for range 2 + n/4%4 {
				f.move()
			}
			f.revoke(n)
		}
		if f.here != nil {
			f.here.close()
		}
	}
}

// begin gets the token from the person in a page, or else from the back end.
func (f *follower) begin(paired bool) bool {
	if paired {
		if f.here = f.openPage(); f.here != nil {
			claimed := f.here.pair(true)
			f.sessionID, f.secret = claimed.AgentSessionID, claimed.Token
		}
		return f.secret != ""
	}
	var issued struct {
		Credential struct{ SessionID, Token string }
	}
	if answer := f.delegate(); !answer.ok() || json.Unmarshal(answer.raw, &issued) != nil {
		return false
	}
	f.sessionID, f.secret = issued.Credential.SessionID, issued.Credential.Token
	f.follow("follow, with no page", f.newID(), nil) // while other users have theirs
	return true
}

func (f *follower) newID() string {
	f.used++
	return strconv.Itoa(f.used)
}

// follow invokes with a token that nothing may have ended: neither a page's closing nor its session's end does.
func (f *follower) follow(op, id string, at *door) reply {
	answer, callID := f.call(op, id, f.secret, "", at)
	if answer.status == http.StatusUnauthorized && !f.ending.Load() {
		f.found.add(durable, "%s: invoke %s of %v was answered %s, though nothing ended its token", op, id, f.as, answer)
	}
	if callID != "" {
		f.expected.add(event{Type: "surface.call", TenantID: f.as.tenant, UserID: f.as.name, ID: callID, RequestID: id, SessionID: f.sessionID})
	}
	return answer
}

// move opens the next page, and ends the last one while invokes are on their way. At the new page it sends those again, and older ones.
func (f *follower) move() {
	next := f.openPage()
	if next == nil {
		return
	}
	next.connect()
	op, former, open := "follow", f.here, []string{f.newID(), f.newID()}
	if f.here = next; former != nil {
		op = "follow, moved"
		leave := func() {
			if f.random.IntN(2) == 0 {
				f.do(request{op: "revoke page session", service: "surface", method: http.MethodDelete, path: "/admin/page-sessions/" + former.id, bearer: f.key})
			}
			former.close()
		}
		together(leave, func() { f.follow("follow", open[0], nil) }, func() { f.follow("follow", open[1], nil) })
	}
	if !f.settle(op) {
		return
	}
	for _, id := range open {
		f.follow("follow", id, nil)
	}
	repeated := f.done[f.random.IntN(max(len(f.done)-1, 1))]
	f.everywhere("surface", func(at *door) { f.follow("follow, repeated", repeated, at) })
	f.rest(500 * time.Millisecond)
}

// settle reports whether a new id has run, so that a repeat would reach the page too.
func (f *follower) settle(op string) bool {
	for tries := 0; tries < 20 && f.working.Err() == nil; tries++ {
		if !f.here.connect() {
			continue
		}
		f.do(request{op: "describe", service: "surface", path: "/v1/surface", bearer: f.secret, opaque: true,
			body: fmt.Sprintf(`{"protocol":%q,"id":"look","method":"describe"}`, protocol)})
		if id := f.newID(); f.follow(op, id, nil).ok() {
			f.done = append(f.done, id)
			f.served.Add(1)
			return true
		}
		f.rest(backOff * time.Duration(1+tries))
	}
	return false
}

// revoke ends the agent in the nth of its ways. It stays ended in the page that it has, and in one that is opened afterwards.
func (f *follower) revoke(n int) {
	q := []request{
		{op: "revoke agent", service: "surface", method: http.MethodDelete, path: "/admin/agent-sessions/" + f.sessionID, bearer: f.key},
		{op: "revoke user's delegations", service: "delegation", path: delegationRPC + "RevokeUser", body: "{}", as: f.as},
		{op: "revoke user", service: "surface", path: "/v1/users/revoke", body: "{" + f.ids() + "}", bearer: f.key},
	}[n%3]
	f.ending.Store(true)
	var answer reply
	together(func() { answer = f.insist(f.working, q) }, func() { f.follow("follow", f.newID(), nil) })
	if !answer.ok() {
		if answer.definite() {
			f.found.add(durable, "%s: session %s was answered %s", q.op, f.sessionID, answer)
		}
		return
	}
	f.expected.add(event{Type: "delegation.revoked", TenantID: f.as.tenant, UserID: f.as.name, SessionID: f.sessionID})
	id := f.newID()
	refused := func(at *door) bool {
		answer, _ := f.call("follow, revoked", id, f.secret, revoked, at)
		if answer.definite() && answer.Error.Code != "SESSION_REVOKED" {
			f.found.add(revoked, "the revoked session %s is answered %s", f.sessionID, answer)
		}
		return answer.definite()
	}
	f.everywhere("surface", func(at *door) { refused(at) })
	if later := f.openPage(); later != nil && later.connect() {
		refused(nil)
		later.close()
	}
	f.histories.atEnd(func(ctx context.Context) {
		for !refused(nil) && ctx.Err() == nil {
			continue
		}
	})
}
