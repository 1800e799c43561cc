package faults_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/postern/postern/e2e/internal/cluster"
)

const adminToken = "loopback-only-admin-token-0123456789"

// shop is a stored tenant. Each change names what it expects, so one that was given up and arrives later undoes nothing.
type shop struct {
	worker
	id   string
	keys int
}

// tenantOperator keeps one tenant through the round, and adds and removes another again and again under one id.
func (w worker) tenantOperator() {
	lasting := &shop{worker: w, id: fmt.Sprint("lasting-", w.index)}
	lasting.add()
	_, key := lasting.makeKey()
	// A process asks before it refuses a key only once it knows of some stored tenant.
	for _, service := range services {
		w.everywhere(service, func(at *door) {
			for w.working.Err() == nil && w.insist(w.working, keyUse("stored key, first", service, key, at)).status == http.StatusUnauthorized {
				w.rest(backOff)
			}
		})
	}
	if w.working.Err() != nil {
		return
	}
	w.histories.atEnd(func(ctx context.Context) { lasting.tryKey(ctx, "stored key", key, true) })
	s := &shop{worker: w, id: fmt.Sprint("passing-", w.index)}
	for former := (*holdings)(nil); w.working.Err() == nil; {
		if former = s.pass(former); w.generation.Add(1) > 1 {
			w.rest(3 * time.Second)
		}
	}
}

// pass is one life of the tenant. It takes and returns what a user of the life before was given, or nil.
func (s *shop) pass(former *holdings) *holdings {
	s.add()
	_, key := s.makeKey()
	name, brief := s.makeKey()
	if key == "" || brief == "" {
		s.remove()
		return former
	}
	s.tryKey(s.working, "stored key", brief, true)
	if former != nil {
		s.everywhere("surface", func(at *door) { former.areDead(s.working, tenancy, "token, id used again", at) })
	}
	h := s.guest(user{s.id, s.name}, key).endow()
	if s.change(request{op: "withdraw key", method: http.MethodDelete, path: "/keys/" + name}, http.StatusNotFound).definite() {
		s.keyEnded("stored key, withdrawn", brief)
	}
	if !s.remove() {
		return nil
	}
	if h == nil {
		s.keyEnded("stored key, tenant removed", key)
		return former
	}
	together(func() { s.keyEnded("stored key, tenant removed", key) }, func() {
		s.everywhere("surface", func(at *door) { h.areDead(s.working, tenancy, "token, tenant removed", at) })
	})
	s.histories.atEnd(func(ctx context.Context) {
		h.areDead(ctx, tenancy, "token, tenant removed", nil)
		h.awaitClosed(ctx, tenancy)
	})
	return h
}

func (s *shop) administer(q request) request {
	q.service, q.path, q.bearer, q.opaque = "delegation", "/admin/tenants/"+s.id+q.path, adminToken, true
	return q
}

// change insists. The refusals that it allows are those of a request whose earlier try, or an older one, has got through.
func (s *shop) change(q request, allowed ...int) reply {
	answer := s.insist(s.working, s.administer(q))
	if answer.definite() && !answer.ok() && !slices.Contains(allowed, answer.status) {
		s.found.add(tenancy, "%s: %s was answered %s", q.op, s.id, answer)
	}
	if answer.ok() {
		s.served.Add(1)
	}
	return answer
}

func (s *shop) add() {
	s.change(request{op: "add tenant", method: http.MethodPut, header: http.Header{"If-None-Match": {"*"}},
		body: fmt.Sprintf(`{"origins":[%q],"maxDelegationTtlMs":86400000}`, cluster.Origin)}, http.StatusPreconditionFailed)
}

// makeKey takes a new name for each try, since the key of a lost answer is lost too. It returns "" if it gets none.
func (s *shop) makeKey() (name, key string) {
	for s.working.Err() == nil {
		s.keys++
		answer := s.do(s.administer(request{op: "make key", path: "/keys", body: fmt.Sprintf(`{"name":"key-%d","roles":["backend","operator"]}`, s.keys)}))
		var made struct{ Name, Key string }
		if answer.ok() && json.Unmarshal(answer.raw, &made) == nil {
			return made.Name, made.Key
		}
		if answer.definite() {
			s.found.add(tenancy, "the tenant %s was added, and a key for it was answered %s", s.id, answer)
			break
		}
		s.rest(time.Second) // lost keys count towards the tenant's 100
	}
	return "", ""
}

// remove reports whether the tenant is gone.
func (s *shop) remove() bool {
	for s.working.Err() == nil {
		read := s.change(request{op: "read tenant", method: http.MethodGet})
		if !read.ok() {
			return false
		}
		answer := s.change(request{op: "remove tenant", method: http.MethodDelete, header: http.Header{"If-Match": {read.header.Get("ETag")}}},
			http.StatusNotFound, http.StatusPreconditionFailed)
		if answer.status != http.StatusPreconditionFailed {
			return answer.definite()
		}
	}
	return false
}

// keyUse is a read that the service answers with 401 only for a key that it does not take.
func keyUse(op, service, key string, at *door) request {
	q := map[string]request{
		"surface":    {method: http.MethodGet, path: "/admin/sessions", bearer: key},
		"delegation": {path: delegationRPC + "List", body: "{}"},
		"continuity": {method: http.MethodGet, path: "/pling/continuity/tasks"},
		"audit":      {path: "/postern.audit.v1.AuditService/GetCheckpoint", body: "{}"},
	}[service]
	q.op, q.service, q.at, q.opaque, q.header = op, service, at, true, http.Header{"Postern-Key": {key}, "Postern-User": {"nobody"}}
	return q
}

// tryKey asks every replica of every service, until each has answered.
func (s *shop) tryKey(ctx context.Context, op, key string, live bool) {
	var all sync.WaitGroup
	for _, service := range services {
		for _, at := range s.system.doors[service] {
			all.Go(func() {
				if answer := s.insist(ctx, keyUse(op, service, key, at)); answer.definite() && (answer.status == http.StatusUnauthorized) == live {
					s.found.add(tenancy, "%s: %s answered a key of %s with %s at %v", op, at.id, s.id, answer, time.Duration(answer.ended))
				}
			})
		}
	}
	all.Wait()
}

func (s *shop) keyEnded(op, key string) {
	s.tryKey(s.working, op, key, false)
	s.histories.atEnd(func(ctx context.Context) { s.tryKey(ctx, op, key, false) })
}
