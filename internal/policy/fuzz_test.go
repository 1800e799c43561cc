package policy_test

import (
	"strings"
	"testing"

	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/wire"
)

// A rule is refused by its path, or no spelling of a call that it denies gets past it at a page that resolves nothing.
func FuzzRule(f *testing.F) {
	f.Add(`input.amount > 500 && record == "7"`, `{"amount":5.01e2}`)
	f.Add(`"x" in input.tags || input.to != {"a": [1]}`, `{"tags":"[\"x\"]","to":{"a":["1"]},"none":null}`)
	f.Add(`capability == "pay" && effect != "read" && now.getHours("Europe/Paris") < 9`, `{}`)
	f.Add(`input.all(k, input[k] in [true, 1, "a"])`, `{"a":"true","b":1.0}`)
	f.Add(`effect == "delete"`, `{}`)
	f.Fuzz(func(t *testing.T, when, input string) {
		if wire.Decode([]byte(input), &struct{}{}) != nil {
			t.Skip("the binding refuses it")
		}
		refused := false
		p := policy.Compile([]policy.Rule{{Name: "rule", When: when, Then: policy.Deny}}, func(path string, err error) {
			if refused = true; path != "[0].when" || !strings.Contains(err.Error(), `"rule"`) {
				t.Fatalf("the fault is at %q: %v", path, err)
			}
		})
		if refused {
			return
		}
		call := policy.Call{Capability: "pay", Record: "7", Effect: "destructive", Input: wire.Raw(input)}
		if verdict := p.Judge(call); verdict.Then == "" || verdict.Err != nil {
			return
		}
		for _, spelling := range []string{"pay@7", " pay:7\ufeff", "pay @ 7"} {
			if verdict := p.JudgeAsSent(policy.Call{Capability: spelling, Input: call.Input}); verdict.Then != policy.Deny {
				t.Fatalf("sent as %q, the call gets %+v", spelling, verdict)
			}
		}
	})
}
