package faults_test

import (
	"bufio"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"time"

	"github.com/postern/postern/e2e/internal/rig"
)

// event is an entry of the audit log. One that is expected has its type, its tenant, its user and one id.
type event struct {
	Type, TenantID, UserID                                        string
	ID, RequestID, SessionID, PageSessionID, CredentialID, TaskID string
}

// expectations are the events that acknowledged changes must have left.
type expectations struct {
	mu      sync.Mutex
	missing map[event]bool
}

func (e *expectations) add(wanted event) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.missing == nil {
		e.missing = map[event]bool{}
	}
	e.missing[wanted] = true
}

func (e *expectations) meet(seen event) {
	for _, wanted := range [...]event{
		{ID: seen.ID, RequestID: seen.RequestID, SessionID: seen.SessionID}, {RequestID: seen.RequestID, SessionID: seen.SessionID},
		{SessionID: seen.SessionID}, {PageSessionID: seen.PageSessionID}, {CredentialID: seen.CredentialID}, {TaskID: seen.TaskID},
	} {
		wanted.Type, wanted.TenantID, wanted.UserID = seen.Type, seen.TenantID, seen.UserID
		delete(e.missing, wanted)
	}
}

// saveCheckpoints keeps a signed root, which the log must still extend after the faults that follow.
func (r *round) saveCheckpoints() {
	for _, tenant := range tenants {
		answer := r.do(request{op: "sign checkpoint", service: "audit", path: "/postern.audit.v1.AuditService/GetCheckpoint", body: "{}", as: user{tenant, "auditor"}})
		if answer.ok() {
			r.checkpoints[tenant] = answer.Checkpoint.Note
		}
	}
}

// checkAudit exports each log until it has every event that is due, and then verifies that export.
func (r *round) checkAudit() {
	r.invokes.mu.Lock()
	for _, a := range r.invokes.attempts {
		if g := a.agent; a.reached {
			r.expected.add(event{Type: "surface.call", TenantID: g.tenant, UserID: g.userID, ID: a.callID, RequestID: a.id, SessionID: g.id})
		}
	}
	r.invokes.mu.Unlock()
	dir := r.t.TempDir()
	for deadline := time.Now().Add(r.settle); ; time.Sleep(time.Second) {
		var failure error
		r.audited = 0
		for _, tenant := range tenants {
			if err := r.export(tenant, filepath.Join(dir, tenant)); err != nil {
				failure = err
			}
		}
		if failure == nil && len(r.expected.missing) == 0 {
			break
		}
		if time.Now().After(deadline) {
			for wanted := range r.expected.missing {
				r.found.add(audited, "after %v the log lacks %+v, and %d more", r.settle, wanted, len(r.expected.missing)-1)
			}
			if failure != nil {
				r.found.add(audited, "the export failed: %v", failure)
			}
			break
		}
	}
	for _, tenant := range tenants {
		args := []string{r.binary, "audit", "verify", filepath.Join(dir, tenant)}
		if note := r.checkpoints[tenant]; note != "" {
			saved := filepath.Join(dir, tenant+".checkpoint")
			if err := os.WriteFile(saved, []byte(note), 0o600); err != nil {
				r.t.Fatal(err)
			}
			args = append(args, "--checkpoint", saved)
		}
		if err := run(args...); err != nil {
			r.found.add(audited, "%v", err)
		}
	}
}

// export writes a tenant's log to a file, and ticks off its events.
func (r *round) export(tenant, path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer file.Close()
	cmd := exec.Command(r.binary, "audit", "export")
	cmd.Env, cmd.Stdout = rig.Env("POSTERN_URL="+r.pick("audit").url, "POSTERN_KEY="+keyOf(tenant)), file
	if err := cmd.Run(); err != nil {
		return err
	}
	if _, err := file.Seek(0, 0); err != nil {
		return err
	}
	lines, ids := bufio.NewScanner(file), map[string]bool{}
	for lines.Scan(); lines.Scan(); { // the first is the checkpoint
		var entry struct{ Event event }
		if err := json.Unmarshal(lines.Bytes(), &entry); err != nil {
			return err
		}
		switch e := entry.Event; {
		case e.TenantID != tenant:
			r.found.add(isolated, "the log of %s has %s", tenant, lines.Text())
		case ids[e.ID]:
			r.found.add(audited, "the log of %s repeats %s", tenant, lines.Text())
		default:
			ids[e.ID] = true
			r.expected.meet(e)
			r.audited++
		}
	}
	return lines.Err()
}
