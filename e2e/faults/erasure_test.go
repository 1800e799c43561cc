package faults_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/postern/postern/e2e/internal/rig"
)

// erasingTenant has the users who are erased, under names that the other tenants' lease holders have too.
const erasingTenant = "initech"

// eraser lets its clients take turns at erasing. Meanwhile each has a neighbour in that tenant, who must lose nothing.
type eraser struct {
	lastRead sync.Once

	turn sync.Mutex
	due  int64
	made int

	mu sync.Mutex
	// The audit log must have each text of kept and none of gone, and extend the checkpoint.
	kept, gone []string
	checkpoint string
}

func (e *eraser) work(w worker) {
	e.lastRead.Do(func() { w.histories.atEnd(func(ctx context.Context) { e.checkLog(ctx, w) }) })
	var neighbour *guest
	var issued reply
	for !issued.ok() {
		if w.working.Err() != nil {
			return
		}
		if neighbour = w.guest(user{erasingTenant, fmt.Sprint(w.name, "-", w.index, "-", w.generation.Add(1))}, keyOf(erasingTenant)); neighbour.createTask() {
			issued = neighbour.delegate()
		}
	}
	e.note(&e.kept, issued.Credential.CredentialID)
	intact := func(ctx context.Context) {
		if answer := w.insist(ctx, neighbour.readTask("neighbour's task")); answer.definite() && answer.Task == nil {
			w.found.add(erased, "the task of %v, who was not erased, was answered %s", neighbour.as, answer)
		}
		answer := w.insist(ctx, request{op: "neighbour's token", service: "delegation", path: "/delegation/introspect", bearer: issued.Credential.Token})
		if answer.definite() && !answer.ok() {
			w.found.add(erased, "the token of %v, who was not erased, was answered %s", neighbour.as, answer)
		}
	}
	w.histories.atEnd(intact)
	// The round's end does not wait for an erasure that a fault has held up.
	together(func() {
		for ; w.working.Err() == nil; w.rest(backOff) {
			if e.turn.TryLock() {
				e.takeTurn(w)
				e.turn.Unlock()
			}
		}
	}, func() {
		for ; w.working.Err() == nil; w.rest(250 * time.Millisecond) {
			intact(w.working)
			w.served.Add(1)
		}
	})
}

func (e *eraser) note(list *[]string, text string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	*list = append(*list, strconv.Quote(text))
}

func (g *guest) createTask() bool {
	return g.do(g.vouched(request{op: "create", service: "continuity", path: "/pling/continuity/tasks",
		body: `{"ownerId":"laptop","ttlMs":1000,"envelope":{"version":2,"sessionId":"task-0","revision":0,"status":"active","summary":"mine","messages":[],"events":[]}}`})).ok()
}

func (g *guest) readTask(op string) request {
	return g.vouched(request{op: op, service: "continuity", method: http.MethodGet, path: "/pling/continuity/tasks/task-0"})
}

// takeTurn makes a user and erases them, if that is due. One whose back end has lost an answer is left alone, since what arrives later is new data.
func (e *eraser) takeTurn(w worker) {
	if w.now() < e.due {
		return
	}
	g := w.guest(user{erasingTenant, fmt.Sprint(w.name, "-", e.made)}, keyOf(erasingTenant))
	e.made++
	h := g.endow()
	if h == nil {
		return
	}
	if !g.createTask() {
		h.close()
		return
	}
	signed := w.do(request{op: "sign checkpoint", service: "audit", path: "/postern.audit.v1.AuditService/GetCheckpoint", body: "{}", as: user{erasingTenant, "auditor"}})
	invoke := func(n int) {
		g.call("invoke, being erased", strconv.Itoa(n), []string{h.agent, h.delegation}[n%2], "", nil)
	}
	invoke(0)
	began, done := w.now(), false
	// The user's agents are not stopped first, so their last events race with the erasure.
	together(func() { done = e.erase(g) }, func() {
		for n := range 20 {
			invoke(n + 1)
		}
	})
	// An erasure reads every SQLite file whole.
	pause := 2 * (w.now() - began)
	if w.system.cluster == nil {
		pause *= 5
	}
	if e.due = w.now() + max(pause, int64(2*time.Second)); !done {
		return
	}
	if e.note(&e.gone, g.as.name); signed.ok() {
		e.mu.Lock()
		e.checkpoint = signed.Checkpoint.Note
		e.mu.Unlock()
	}
	w.everywhere("surface", func(at *door) { h.areDead(w.working, erased, "token, erased", at) })
	g.isGone(w.working)
	w.histories.atEnd(func(ctx context.Context) {
		h.areDead(ctx, erased, "token, erased", nil)
		g.isGone(ctx)
		h.awaitClosed(ctx, erased)
	})
}

// patiently is insist for what may take longer than callTimeout.
func (r *round) patiently(ctx context.Context, q request) reply {
	for ; ; time.Sleep(250 * time.Millisecond) {
		if answer := r.doSlow(ctx, q); answer.definite() || ctx.Err() != nil {
			return answer
		}
	}
}

// erase reports whether the erasure has succeeded.
func (e *eraser) erase(g *guest) bool {
	answer := g.patiently(g.working, request{op: "erase", service: "surface", path: "/v1/users/erase", bearer: g.key, body: "{" + g.ids() + "}", opaque: true})
	var done struct {
		ErasureID string
		Removed   struct{ Audit int }
	}
	if answer.definite() && (!answer.ok() || json.Unmarshal(answer.raw, &done) != nil) {
		g.found.add(erased, "the erasure of %v was answered %s", g.as, answer)
	}
	if done.Removed.Audit > 0 { // a repeat that finds nothing adds no event
		e.note(&e.kept, done.ErasureID)
	}
	return answer.ok()
}

func (g *guest) isGone(ctx context.Context) {
	if answer := g.insist(ctx, g.readTask("task, erased")); answer.definite() && (!answer.ok() || answer.Task != nil) {
		g.found.add(erased, "the task of %v was answered %s", g.as, answer)
	}
	answer := g.patiently(ctx, request{op: "export, erased", service: "surface", path: "/v1/users/export", bearer: g.key, body: "{" + g.ids() + "}", opaque: true})
	var export struct {
		Records  []json.RawMessage
		Complete bool
	}
	if answer.definite() && (json.Unmarshal(answer.raw, &export) != nil || !export.Complete || len(export.Records) > 0) {
		g.found.add(erased, "the export of %v has %d records: %d %.1500s", g.as, len(export.Records), answer.status, answer.raw)
	}
}

// checkLog exports the tenant's audit log until it has what is due, and then judges that export.
func (e *eraser) checkLog(ctx context.Context, w worker) {
	var log []byte
	for lacks := func(text string) bool { return !bytes.Contains(log, []byte(text)) }; ; time.Sleep(250 * time.Millisecond) {
		cmd := exec.Command(w.binary, "audit", "export")
		cmd.Env = rig.Env("POSTERN_URL="+w.pick("audit").url, "POSTERN_KEY="+keyOf(erasingTenant))
		var err error
		if log, err = cmd.Output(); err == nil && !slices.ContainsFunc(e.kept, lacks) {
			break
		}
		if ctx.Err() != nil {
			w.found.add(erased, "the log of %s lacks %v; the export's error is %v", erasingTenant, slices.DeleteFunc(e.kept, func(text string) bool { return !lacks(text) }), err)
			return
		}
	}
	for line := range bytes.Lines(log) {
		for _, name := range e.gone {
			if bytes.Contains(line, []byte(name)) {
				w.found.add(erased, "the log still names %s: %s", name, line)
			}
		}
	}
	dir := w.t.TempDir()
	file, saved := filepath.Join(dir, "log"), filepath.Join(dir, "checkpoint")
	args := []string{w.binary, "audit", "verify", file}
	if e.checkpoint != "" {
		args = append(args, "--checkpoint", saved)
	}
	if err := errors.Join(os.WriteFile(file, log, 0o600), os.WriteFile(saved, []byte(e.checkpoint), 0o600), run(args...)); err != nil {
		w.found.add(erased, "%v", err)
	}
}
