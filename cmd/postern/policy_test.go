package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

func TestPolicyTestJudgesTheManualsExample(t *testing.T) {
	manual, err := os.ReadFile("../../docs/policy.md")
	file := filepath.Join(t.TempDir(), "tenants.yaml")
	if err == nil {
		err = os.WriteFile(file, regexp.MustCompile("(?s)```yaml\n(.*?)```").FindSubmatch(manual)[1], 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	judge := func(c policyTestCommand) string {
		var out strings.Builder
		c.Config, c.Effect, c.Now = file, "write", time.Date(2026, 1, 5, 12, 0, 0, 0, time.UTC)
		if err := c.run(&out); err != nil {
			return "error: " + err.Error()
		}
		return out.String()
	}
	if got := judge(policyTestCommand{Capability: "refund", Input: `{"cents": 60000}`, Expect: "review"}); !strings.Contains(string(manual), "Z\n"+got+"```") {
		t.Errorf("the manual does not show %q", got)
	}
	for want, c := range map[string]policyTestCommand{
		"no such key: cents":                 {Capability: "refund"},
		"cannot be told to ask":              {Capability: "add", OlderPage: true},
		"error: the verdict is ask":          {Capability: "add", Expect: "pass"},
		"error: the input is not a JSON":     {Capability: "add", Input: "cents=5"},
		"file's tenants with --tenant: shop": {Capability: "add", Tenant: "bank"},
	} {
		if got := judge(c); !strings.Contains(got, want) {
			t.Errorf("%+v: got %q, want %q", c, got, want)
		}
	}
}

func TestPolicyTestJudgesAStoredTenantsEntry(t *testing.T) {
	const entry = "etag: \"7\"\nid: shop\norigins: [https://shop.example]\nkeys: [{name: web, roles: [backend]}]\n"
	for _, c := range []struct{ tenant, when, want string }{
		{"", `effect != "read"`, `ask: the rule "writes" matches`},
		{"shop", `effect == "read"`, "pass: no rule matches"},
		{"", "effect ==", "error: policy[0]"},
		{"bank", "true", `error: the file is the entry of the tenant "shop"`},
	} {
		file := filepath.Join(t.TempDir(), "shop.yaml")
		if err := os.WriteFile(file, []byte(entry+"policy: [{name: writes, then: ask, when: '"+c.when+"'}]\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		var out strings.Builder
		command := policyTestCommand{Capability: "refund", Config: file, Tenant: c.tenant, Effect: "write"}
		if err := command.run(&out); err != nil {
			out.WriteString("error: " + err.Error())
		}
		if !strings.HasPrefix(out.String(), c.want) {
			t.Errorf("%+v: got %q", c, out.String())
		}
	}
}
