package faults_test

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/anishathalye/porcupine"
)

// clockSlack allows for the database's clock being another than the harness's.
const clockSlack = int64(100 * time.Millisecond)

// checkpoint is what the checks read of a task's envelope.
type checkpoint struct {
	Revision         int64
	OwnerID, Summary string
}

type taskCall struct {
	op, owner, lease, summary string
	revision                  int64
	preempt                   bool
	ttl                       time.Duration
	// The service read its clock between these.
	began, ended int64
}

type taskAnswer struct {
	code, lease string
	seen        checkpoint
}

type taskState struct {
	checkpoint
	lease string
	// The lease runs out between these.
	earliest, latest int64
}

// refusals lists the answers that a call may get in this state. Near the end of a lease, both "" and a refusal are right.
func (s taskState) refusals(call taskCall) []string {
	live, expired := call.began < s.latest, call.ended >= s.earliest
	either := func(ifLive, ifExpired string) (codes []string) {
		if live {
			codes = append(codes, ifLive)
		}
		if expired {
			codes = append(codes, ifExpired)
		}
		return codes
	}
	holds, stale := s.OwnerID == call.owner && s.lease == call.lease, ""
	if call.op != "renew" && call.revision != s.Revision {
		stale = "REVISION_CONFLICT"
	}
	switch {
	case call.op == "create" && s.Revision > 0:
		return []string{"TASK_EXISTS"}
	case call.op == "create", call.op == "get", call.op == "release" && holds:
		return []string{""}
	case call.op == "release":
		return []string{"not released"}
	case call.op == "claim" && (stale != "" || call.preempt || s.OwnerID == "" || s.OwnerID == call.owner):
		return []string{stale}
	case call.op == "claim":
		return either("LEASE_HELD", "")
	case !holds:
		return []string{"OWNER_MISMATCH"}
	}
	return either(stale, "LEASE_EXPIRED")
}

func (s taskState) apply(call taskCall, lease string) taskState {
	switch call.op {
	case "create":
		s.checkpoint, s.lease = checkpoint{1, call.owner, call.summary}, lease
	case "claim":
		s.Revision, s.OwnerID, s.lease = s.Revision+1, call.owner, lease
	case "save":
		s.Revision, s.Summary = s.Revision+1, call.summary
	case "release":
		s.Revision, s.OwnerID, s.lease = s.Revision+1, "", ""
	}
	if call.ttl > 0 {
		s.earliest, s.latest = call.began+int64(call.ttl)-clockSlack, call.ended+int64(call.ttl)+clockSlack
	}
	return s
}

var leaseModel = porcupine.Model{
	Init: func() any { return taskState{} },
	Step: func(state, input, output any) (bool, any) {
		task, call := state.(taskState), input.(taskCall)
		answer, answered := output.(taskAnswer)
		if !answered {
			call.ended, answer.lease = math.MaxInt64/2, unknown
		}
		for _, code := range task.refusals(call) {
			switch {
			case code != answer.code:
			case code != "":
				return true, task
			default:
				next := task.apply(call, answer.lease)
				return !answered || call.op == "release" || answer.seen == next.checkpoint, next
			}
		}
		return !answered, task
	},
}

type task struct {
	history
	worker
	id string
	as user
}

// leaseHolders creates one task after another, and has two owners fight over each. All users have the same task ids.
func (w worker) leaseHolders() {
	const perUser = 500 // under the limit on a user's tasks
	for n := 0; w.working.Err() == nil; n++ {
		k := &task{worker: w, id: fmt.Sprint("task-", n%perUser), as: user{w.tenant, fmt.Sprint(w.name, "-", n/perUser)}}
		k.name, k.check, k.model = fmt.Sprint(k.id, " of ", k.as), leases, leaseModel
		k.reread = func(ctx context.Context) {
			for !k.call(taskCall{op: "get"}).definite() && ctx.Err() == nil {
				continue
			}
		}
		created := k.call(taskCall{op: "create", owner: "laptop", summary: k.name, ttl: time.Second})
		if created.ok() {
			w.served.Add(1)
			w.expected.add(event{Type: "lease.created", TenantID: w.tenant, UserID: k.as.name, TaskID: k.id})
			first, second := w.fork(), w.fork()
			together(func() { k.hold("laptop", created.Grant.LeaseID, first) }, func() { k.hold("phone", "none", second) })
		}
		w.histories.add(&k.history)
	}
}

// hold is an owner that goes on using its lease whatever it has been told.
func (k *task) hold(owner, lease string, random *rand.Rand) {
	revision := int64(1)
	for step := 0; step < 20 && !k.murky() && k.working.Err() == nil; step++ {
		call := taskCall{owner: owner, lease: lease, revision: revision}
		switch dice := random.IntN(400); {
		case dice == 0:
			time.Sleep(time.Second + 3*time.Duration(clockSlack))
			continue
		case dice < 120:
			call = taskCall{op: "get"}
		case dice < 200:
			call.op, call.preempt, call.ttl = "claim", dice%3 > 0, time.Second
		case dice < 240:
			call.op, call.ttl = "renew", time.Second
		case dice < 260:
			call.op = "release"
		default:
			call.op, call.summary = "save", fmt.Sprint(k.name, ", ", owner, " ", step)
		}
		answer := k.call(call)
		if seen := answer.checkpoint(); answer.ok() && seen.Revision > 0 {
			revision, lease = seen.Revision, cmp.Or(answer.Grant.LeaseID, lease)
		}
	}
}

func (r reply) checkpoint() checkpoint {
	return *cmp.Or(r.Task, r.Envelope, r.Grant.Envelope, &checkpoint{})
}

func (k *task) call(call taskCall) reply {
	envelope := fmt.Sprintf(`{"version":2,"sessionId":%q,"revision":0,"status":"active","summary":%q,"messages":[],"events":[]}`, k.id, call.summary)
	body := fmt.Sprintf(`{"ownerId":%q,"leaseId":%q,"expectedRevision":%d,"preempt":%t,"ttlMs":%d`, call.owner, call.lease, call.revision, call.preempt, call.ttl.Milliseconds())
	q := request{op: call.op, service: "continuity", as: k.as, path: "/pling/continuity/tasks"}
	switch call.op {
	case "create":
		q.body = body + `,"envelope":` + envelope + "}"
	case "get":
		q.method, q.path = http.MethodGet, q.path+"/"+k.id
	case "save":
		q.method, q.path, q.body = http.MethodPut, q.path+"/"+k.id, body+`,"next":`+envelope+"}"
	default:
		q.path, q.body = q.path+"/"+k.id+"/"+call.op, body+"}"
	}
	answer := k.do(q)
	output := taskAnswer{answer.Error.Code, answer.Grant.LeaseID, answer.checkpoint()}
	if call.op == "release" && answer.ok() && !answer.Released {
		output.code = "not released"
	}
	call.began, call.ended = answer.began, answer.ended
	k.record(call.op != "get", answer, call, output)
	return answer
}
