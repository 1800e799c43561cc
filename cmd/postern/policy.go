package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/policy"
	"github.com/postern/postern/internal/wire"
)

type policyCommand struct {
	Test policyTestCommand `cmd:"" help:"Judge a sample call by the policy in a file. It needs no gateway."`
}

type policyTestCommand struct {
	Capability string    `arg:"" help:"The action as the page declares it, without its row."`
	Input      string    `arg:"" optional:"" help:"Its input, a JSON object."`
	Config     string    `env:"POSTERN_CONFIG" required:"" placeholder:"FILE" help:"The tenants file, or one tenant's entry from 'tenant get'."`
	Tenant     string    `env:"POSTERN_TENANT" placeholder:"ID" help:"The tenant, if the file has several."`
	Effect     string    `default:"write" enum:"read,write,destructive" help:"The action's effect: one of ${enum}."`
	Record     string    `placeholder:"ID" help:"The row that it acts on."`
	User       string    `placeholder:"ID" help:"The user."`
	Agent      string    `placeholder:"NAME" help:"The agent's name."`
	Now        time.Time `placeholder:"TIME" help:"When it is made, such as 2026-01-05T03:00:00+01:00. The default is now."`
	OlderPage  bool      `help:"Judge it for a page without the feature policy, such as Pling's. Spell it as the agent would: --effect and --record do not count."`
	Expect     string    `default:"" enum:",pass,deny,ask,review" placeholder:"VERDICT" help:"Fail unless the verdict is this: pass, deny, ask or review."`
}

func (c *policyTestCommand) Run() error { return c.run(os.Stdout) }

func (c *policyTestCommand) run(out io.Writer) error {
	tenant, err := c.tenant()
	if err != nil {
		return err
	}
	input := wire.Raw(cmp.Or(strings.TrimSpace(c.Input), "{}"))
	if err := wire.Decode(input, &struct{}{}); err != nil {
		return fmt.Errorf(`the input %w. Put it in single quotes, as in '{"cents": 60000}'`, err)
	}
	call := policy.Call{Capability: strings.TrimSpace(c.Capability), Record: c.Record, Effect: c.Effect, Input: input, User: c.User, Agent: c.Agent, Now: cmp.Or(c.Now, time.Now())}
	judge := tenant.Policy.Judge
	if c.OlderPage {
		judge, call.Effect = tenant.Policy.JudgeAsSent, "destructive"
	}
	verdict := judge(call)
	then := cmp.Or(verdict.Then, "pass")
	fmt.Fprintf(out, "%s: %s\nJudged with the effect %s, at %s.\n", then, explainVerdict(tenant, verdict), call.Effect, call.Now.Format(time.RFC3339))
	if c.Expect != "" && c.Expect != then {
		return fmt.Errorf("the verdict is %s, and %s was expected", then, c.Expect)
	}
	return nil
}

func (c *policyTestCommand) tenant() (*config.Tenant, error) {
	if entry := entryIn(c.Config); entry != nil {
		id, _ := entry["id"].(string)
		if c.Tenant != "" && c.Tenant != id {
			return nil, fmt.Errorf("the file is the entry of the tenant %q, and --tenant or POSTERN_TENANT names %q", id, c.Tenant)
		}
		delete(entry, etagKey)
		return config.ParseEntry(id, wire.Encode(entry))
	}
	settings, err := config.Load(c.Config)
	if err != nil {
		return nil, err
	}
	var ids []string
	for _, tenant := range settings.Tenants {
		if tenant.ID == c.Tenant || c.Tenant == "" && len(settings.Tenants) == 1 {
			return tenant, nil
		}
		ids = append(ids, tenant.ID)
	}
	return nil, fmt.Errorf("name one of the file's tenants with --tenant: %s", strings.Join(ids, ", "))
}

// entryIn returns a file's content if that is one tenant's entry. It leaves a file that cannot be read to config.Load, which says why.
func entryIn(path string) map[string]any {
	// A pipe can be read only once.
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	text, _ := os.ReadFile(path)
	tree, _ := config.ReadDocument(text)
	if entry, _ := tree.(map[string]any); entry["id"] != nil && entry["tenants"] == nil {
		return entry
	}
	return nil
}

func explainVerdict(tenant *config.Tenant, verdict policy.Verdict) string {
	switch {
	case tenant.Policy == nil:
		return fmt.Sprintf("the tenant %q has no policy, so the page's own rules stand.", tenant.ID)
	case verdict.Then == "":
		return "no rule matches, so the page's own rules stand."
	case errors.Is(verdict.Err, policy.ErrCannotAsk):
		return fmt.Sprintf("the rule %q says ask, and %v. The agent gets POLICY_DENIED.", verdict.Rule, verdict.Err)
	case verdict.Err != nil:
		return fmt.Sprintf("the rule %q cannot be evaluated (%v), which denies the call.\n"+
			"Check that the input has each field that the rule reads, with the type that it expects. has(input.name) tests for a field.", verdict.Rule, verdict.Err)
	}
	return fmt.Sprintf("the rule %q matches. %s", verdict.Rule, map[string]string{
		policy.Deny: "The agent gets POLICY_DENIED.", policy.Ask: "The person must approve the call.", policy.Review: "The call waits for a reviewer.",
	}[verdict.Then])
}
