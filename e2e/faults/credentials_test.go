package faults_test

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"

	"github.com/anishathalye/porcupine"
)

const delegationRPC = "/postern.delegation.v1.DelegationService/"

// credentialCall names a token by its place among those that the clients have been given.
type credentialCall struct {
	op    string
	token int
}

// credentialAnswer is "ok", "ended" or another code. A refresh gives the next token.
type credentialAnswer struct {
	code string
	next int
}

// The state of a delegation is its one live token, or one of these.
const (
	noToken     = -1
	unseenToken = -2
)

var credentialModel = porcupine.Model{
	Init: func() any { return 0 },
	Step: func(state, input, output any) (bool, any) {
		live, call := state.(int), input.(credentialCall)
		answer, answered := output.(credentialAnswer)
		if call.token != live && (call.op != "revoke by id" || live == noToken) {
			return !answered || answer.code == "ended", live
		}
		switch {
		case answered && answer.code != "ok":
			return false, live
		case call.op == "introspect":
			return true, live
		case call.op != "refresh":
			return true, noToken
		case answered:
			return true, answer.next
		}
		return true, unseenToken
	},
}

type delegation struct {
	history
	worker
	id     string
	tokens []string // under history.mu
}

// backEnd issues one delegation after another, and has two clients race to use, refresh and revoke each.
func (w worker) backEnd() {
	for w.working.Err() == nil {
		issued := w.do(request{op: "issue", service: "delegation", path: "/delegation/issue", as: w.user, body: `{"agentId":"agent","scope":["read"],"ttlMs":86400000}`})
		if !issued.ok() {
			continue
		}
		w.served.Add(1)
		d := &delegation{worker: w, id: issued.Credential.DelegationID, tokens: []string{issued.Credential.Token}}
		d.name, d.check, d.model = d.id, credentials, credentialModel
		d.reread = func(ctx context.Context) {
			for token := max(len(d.tokens)-2, 0); token < len(d.tokens); token++ {
				for !d.call("introspect", token) && ctx.Err() == nil {
					continue
				}
			}
		}
		w.expected.add(event{Type: "delegation.issued", TenantID: w.tenant, UserID: w.name, CredentialID: issued.Credential.CredentialID})
		first, second := w.fork(), w.fork()
		together(func() { d.use(first) }, func() { d.use(second) })
		w.histories.add(&d.history)
	}
}

func (w worker) fork() *rand.Rand { return rand.New(rand.NewPCG(w.random.Uint64(), 0)) }

func (d *delegation) use(random *rand.Rand) {
	const steps = 20
	for step := 0; step < steps && !d.murky() && d.working.Err() == nil; step++ {
		d.mu.Lock()
		token := len(d.tokens) - 1
		secret := d.tokens[token]
		d.mu.Unlock()
		switch dice := random.IntN(100); {
		case dice < 15:
			d.call("refresh", token)
		case dice < 25 && step > steps*3/4:
			d.call([]string{"revoke", "revoke by id"}[dice%2], token)
		case dice < 45:
			d.call("introspect", random.IntN(token+1))
		case dice < 48:
			stranger, path := d.stranger(), []string{"/delegation/refresh", "/delegation/revoke", delegationRPC + "RevokeById"}[dice%3]
			if d.do(request{op: "as a stranger", service: "delegation", path: path, as: stranger, bearer: secret, body: d.byID()}).ok() {
				d.found.add(isolated, "%v succeeded with %s on %s of %v", stranger, path, d.id, d.user)
			}
		default:
			d.call("introspect", token)
		}
	}
}

func (d *delegation) byID() string { return fmt.Sprintf(`{"delegationId":%q}`, d.id) }

// call reports whether the answer was definite.
func (d *delegation) call(op string, token int) bool {
	d.mu.Lock()
	q := request{op: op, service: "delegation", path: "/delegation/" + op, as: d.user, bearer: d.tokens[token]}
	d.mu.Unlock()
	if op == "revoke by id" {
		q.path, q.body, q.bearer = delegationRPC+"RevokeById", d.byID(), ""
	}
	answer := d.do(q)
	output, given := credentialAnswer{code: cmp.Or(answer.Error.Code, answer.Code, "ok")}, answer.Credential
	switch {
	case output.code == "DELEGATION_REVOKED", output.code == "failed_precondition":
		output.code = "ended"
	case !answer.ok():
	case given.DelegationID != d.id || given.UserID != d.user.name:
		d.found.add(isolated, "%s of %s was answered %s", op, d.id, answer)
	case op == "refresh":
		d.mu.Lock()
		output.next, d.tokens = len(d.tokens), append(d.tokens, given.Token)
		d.mu.Unlock()
		d.expected.add(event{Type: "delegation.rotated", TenantID: d.tenant, UserID: d.user.name, CredentialID: given.CredentialID})
	case op != "introspect":
		d.expected.add(event{Type: "delegation.revoked", TenantID: d.tenant, UserID: d.user.name, CredentialID: given.CredentialID})
	}
	d.record(op != "introspect", answer, credentialCall{op, token}, output)
	return answer.definite()
}
