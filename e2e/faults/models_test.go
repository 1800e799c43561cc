package faults_test

import (
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
)

// sequence is a history of calls, one a second. Pairs are an input and its output, which is nil if none came.
func sequence(model porcupine.Model, pairs ...any) *history {
	h := &history{model: model}
	for i := 0; i < len(pairs); i += 2 {
		input, answer := pairs[i], reply{status: 200, began: int64(i) * 5e8, ended: int64(i)*5e8 + 1}
		if call, ok := input.(taskCall); ok {
			call.began, call.ended = answer.began, answer.ended
			input = call
		}
		if pairs[i+1] == nil {
			answer.status = 0
		}
		h.record(true, answer, input, pairs[i+1])
	}
	return h
}

func TestTheModelsTellRightFromWrong(t *testing.T) {
	look, refresh, revoke := credentialCall{"introspect", 0}, credentialCall{"refresh", 0}, credentialCall{"revoke", 0}
	ok, ended := credentialAnswer{code: "ok", next: 1}, credentialAnswer{code: "ended"}
	create := func(ttl time.Duration) taskCall { return taskCall{op: "create", owner: "a", summary: "old", ttl: ttl} }
	created, get := taskAnswer{lease: "1", seen: checkpoint{1, "a", "old"}}, taskCall{op: "get"}
	save, saved := taskCall{op: "save", owner: "a", lease: "1", revision: 1, summary: "new"}, taskAnswer{seen: checkpoint{2, "a", "new"}}
	claim, claimed := taskCall{op: "claim", owner: "b", revision: 1, ttl: time.Hour}, taskAnswer{lease: "2", seen: checkpoint{2, "b", "old"}}
	const brief = time.Millisecond
	for name, c := range map[string]struct {
		history *history
		legal   bool
	}{
		"a refresh ends the old token":        {sequence(credentialModel, refresh, ok, look, ended), true},
		"two live tokens":                     {sequence(credentialModel, refresh, ok, look, ok), false},
		"two refreshes of one token":          {sequence(credentialModel, refresh, ok, refresh, ok), false},
		"a lost credential":                   {sequence(credentialModel, look, ended), false},
		"a lost revocation":                   {sequence(credentialModel, revoke, ok, look, ok), false},
		"a timeout that did not happen":       {sequence(credentialModel, revoke, nil, look, ok), true},
		"a timeout that happened late":        {sequence(credentialModel, revoke, nil, look, ok, look, ended), true},
		"a timeout that was undone":           {sequence(credentialModel, revoke, nil, look, ended, look, ok), false},
		"the holder saves":                    {sequence(leaseModel, create(time.Hour), created, save, saved, get, saved), true},
		"a lost checkpoint":                   {sequence(leaseModel, create(time.Hour), created, save, saved, get, created), false},
		"a save that timed out, and happened": {sequence(leaseModel, create(time.Hour), created, save, nil, get, saved), true},
		"a save after the lease":              {sequence(leaseModel, create(brief), created, save, saved), false},
		"a claim after the lease":             {sequence(leaseModel, create(brief), created, claim, claimed), true},
		"a claim during the lease":            {sequence(leaseModel, create(time.Hour), created, claim, claimed), false},
		"two writers":                         {sequence(leaseModel, create(brief), created, claim, claimed, save, saved), false},
	} {
		var found findings
		if c.history.judge(&found, time.Minute); (found.count() == 0) != c.legal {
			t.Errorf("%s: legal should be %t\n%s", name, c.legal, &found)
		}
	}
}

func TestACheckerTimeoutIsNoPass(t *testing.T) {
	release := make(chan struct{})
	time.AfterFunc(time.Second, func() { close(release) })
	endless := porcupine.Model{Init: func() any { return 0 }, Step: func(state, _, _ any) (bool, any) { <-release; return true, state }}
	var found findings
	if sequence(endless, "call", "answer", "call", "answer").judge(&found, time.Nanosecond); found.count() == 0 {
		t.Error("an undecided history passed")
	}
}
