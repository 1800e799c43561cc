package surface_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/postern/postern/host"
	"github.com/postern/postern/internal/gatewaytest"
	"github.com/postern/postern/internal/node"
)

func steps(id string, steps ...string) string {
	for i, step := range steps {
		action, input, _ := strings.Cut(step, " ")
		steps[i] = fmt.Sprintf(`{"action":%q,"input":%q}`, action, input)
	}
	return fmt.Sprintf(`{"requestId":%q,"steps":[%s]}`, id, strings.Join(steps, ","))
}

func TestStepsRunInOrderAndStopAtTheFirstFailure(t *testing.T) {
	everywhere(t, func(t *testing.T, g *gateway) {
		s := g.shop()
		s.use("postern_do", steps("", "echo", "ecko")).fails("STEP_FAILED", "Step 2 cannot be run, so no step was.", "The nearest is echo.")
		s.use("postern_do", steps("")).fails("INVALID_REQUEST", "1 to 100")
		s.use("postern_do", steps("", strings.Fields(strings.Repeat("echo ", 101))...)).fails("INVALID_REQUEST", "101")
		for range 2 {
			s.use("postern_do", steps("a", `echo {"value":"one"}`, "refuse", "echo")).
				fails("STEP_FAILED", "step 2 of 3", "Step 1 ran", "send the steps from 2 on, with", "1. one", "2. EXECUTION_FAILED: The till is shut.")
			s.URL = g.URL
		}
		s.use("postern_do", steps("a", "crash")).fails("STEP_FAILED", "used for other steps")
		s.use("postern_do", steps("b", "crash", "echo")).fails("STEP_FAILED", "or from 2, if step 1 ran", "It may have run.")
		s.hasRun("echo", "refuse", "crash")
		g.Audited(1, object{"requestId": "a.2", "outcome": "business_error"})[0].Has(t, "capability", "refuse")

		all := s.use("postern_do", steps("", strings.Fields(strings.Repeat("echo ", 100))...)).says("1. Done.\n", "\n100. Done.")
		if all.Lacks(t, "isError"); len(s.runs()) != 103 {
			t.Errorf("%d runs", len(s.runs()))
		}
	})
}

func TestStepsAreApprovedTogetherBeforeAnyRuns(t *testing.T) {
	everywhere(t, func(t *testing.T, g *gateway) {
		s := g.shop()
		plan := func() string { return steps("", "echo", `delete_order {"record":1}`, `delete_order {"record":3}`) }
		first, other := s.Agent, s.Agent
		other.URL = g.URL

		pending := use(first, "postern_do", plan()).says("No step has run.", "Pending")
		s.answers <- host.Deny
		find(other, "postern_wait", pending.id()).fails("STEP_FAILED", "none ran", "PERMISSION_DENIED")

		pending = use(first, "postern_do", plan())
		_, stranger := g.Paired("bob")
		use(stranger, "postern_cancel", pending.id()).fails("NOT_FOUND")
		find(other, "postern_cancel", pending.id()).says("CANCELLED: No step ran.")
		s.hasRun()

		pending = use(first, "postern_do", plan())
		s.answers <- host.ApproveSteps
		find(other, "postern_wait", pending.id()).is("1. Done.\n2. Done.\n3. Done.")
		if s.hasRun("echo", "delete 1", "delete 3"); s.asked.Load() != 3 {
			t.Errorf("the person was asked %d times about three sequences", s.asked.Load())
		}
		use(first, "postern_do", plan()).fails("STEP_FAILED", "Step 2 cannot be put to the user, so no step ran.")
	})
}

func TestStepsWhoseAnswerWasLostGoOnAndDoNotRunAgain(t *testing.T) {
	everywhere(t, func(_ *testing.T, g *gateway) {
		s := g.shop()
		s.loseAnswer("postern_do", steps("", "slow", "echo"), 1)
		s.release <- struct{}{}
		s.URL = g.URL
		s.use("postern_do", steps("", "slow", "echo")).says("1. run 1\n2. Done.")
		s.hasRun("slow", "echo")
	})
}

func TestAPageThatCannotAskAboutStepsAsksAtEach(t *testing.T) {
	g := onSQLite(t)
	page, agent := g.Paired("ann")
	toolsV2(agent)
	page.Paused.Store(true)
	done := background(func() gatewaytest.Reply {
		return callV2(agent, "postern_do", steps("p", "add", `delete {"record":"t_1"}`))
	})
	page.Answer(page.Frame("request.id", "p.0"), `{"error":{"code":"ACTION_NOT_FOUND"}}`)
	page.Answer(page.Frame("request.id", "p.1"), `{}`)
	asking := page.Frame("request.id", "p.2")
	page.Ask(asking, gatewaytest.Patience)
	pending := told{done().Is(200).Get("result"), t}.says("1 of 2 steps are done.", "Pending")
	page.Answer(asking, `{"result":"gone"}`)
	use(agent, "postern_wait", pending.id()).is("1. Done.\n2. gone")

	// No agent can send the gateway's own question.
	_, narrow := g.Paired("bob", "add")
	narrow.Call("POST", "/v1/surface", object{"protocol": gatewaytest.Protocol, "id": "r", "method": "invoke", "capability": "postern.steps", "options": object{"steps": true}}).Is(404)
}

func TestARepeatOfStepsNeverSaysThatWhatRanDidNot(t *testing.T) {
	everywhere(t, func(t *testing.T, g *gateway) {
		s := g.shop()
		plan := func() string { return steps("k", `delete_order {"record":1}`, "echo") }
		pending := s.use("postern_do", plan())
		s.answers <- host.ApproveSteps
		s.use("postern_wait", pending.id()).is("1. Done.\n2. Done.")
		// The rate limit is now spent, and then the page is gone too.
		for range 2 {
			s.URL = g.URL
			s.use("postern_do", plan()).says("1. Done.\n2. Done.", "not run again").Lacks(t, "isError")
			s.conn.Close()
		}
		s.hasRun("delete 1", "echo")
	}, func(c *node.Config) {
		limit := &c.Settings.Tenant("acme").RateLimit
		limit.MaxRequests, limit.Window = 4, 3_600_000
	})
}

func TestStepsOfAnAgentThatStaysConnectedAreApprovedTogether(t *testing.T) {
	g := onSQLite(t)
	page := g.Session("ann", "add", "delete@").Connect()
	agent := g.follower("ann", "add", "delete@")
	use(agent, "postern_do", steps("p", "add", `delete {"record":"t_1"}`)).says("1. done")
	page.Ran("p.0", "p.1", "p.2")
}

func TestStepsOutlastANewTokenAndNotARevocation(t *testing.T) {
	g := onSQLite(t)
	s := g.shop()
	old := s.Agent
	done := background(func() gatewaytest.Reply { return callV2(old, "postern_do", steps("k", "slow", "slow", "echo")) })
	s.Eventually("the first step runs", func() bool { return len(s.runs()) == 1 })
	s.Token = s.Call("POST", "/v1/agent-sessions/rotate", nil).Is(200).Text("token")
	s.release <- struct{}{}
	s.Eventually("the second step runs", func() bool { return len(s.runs()) == 2 })
	g.Keyed("DELETE", "/admin/agent-sessions/"+s.SessionID, nil).Is(200)
	told{done().Is(200).Get("result"), t}.fails("STEP_FAILED", "SESSION_REVOKED")
	s.hasRun("slow", "slow")
}

func TestOneReplicaDrivesASequenceAndOnlyItsLastEndingCounts(t *testing.T) {
	t.Parallel()
	a, b := twoReplicas(t)
	s := a.shop()
	other := s.Agent
	other.URL = b.URL
	plan := func() string { return steps("k", `delete_order {"record":1}`, "echo") }
	ahead := s.use("delete_order", `{"record":3}`)
	s.use("postern_do", plan()).fails("STEP_FAILED", "PAGE_BUSY")
	s.use("postern_cancel", ahead.id())

	pending := use(other, "postern_do", plan()).says("Pending")
	repeated := background(func() gatewaytest.Reply { return callV2(s.Agent, "postern_do", plan()) })
	find(s.Agent, "postern_cancel", pending.id()).says("CANCELLED: No step ran.")
	told{repeated().Is(200).Get("result"), t}.says("CANCELLED")
	s.hasRun()
}
