package surface_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/postern/postern/internal/database"
	"github.com/postern/postern/internal/gatewaytest"
)

// loseAnswer makes a call, and hangs up once the page has begun so many runs.
func (s *shop) loseAnswer(tool, arguments string, runs int) {
	s.T.Helper()
	ctx, hangUp := context.WithCancel(s.T.Context())
	gone := background(func() gatewaytest.Reply { return callV2(s.Until(ctx), tool, arguments) })
	s.Eventually("the page begins", func() bool { return len(s.runs()) >= runs })
	hangUp()
	gone()
	// An answer that left before the gateway saw the connection close would count as delivered.
	db, err := database.Open(s.T.Context(), s.db, "surface")
	if err != nil {
		s.T.Fatal(err)
	}
	defer db.Close()
	s.Eventually("the answer is noted as lost", func() (lost bool) {
		return db.Query(s.T.Context(), `SELECT EXISTS (SELECT 1 FROM unanswered WHERE lost)`).Scan(&lost) == nil && lost
	})
}

func TestAWriteWhoseAnswerWasLostDoesNotRunAgain(t *testing.T) {
	everywhere(t, func(_ *testing.T, g *gateway) {
		s := g.shop()
		s.loseAnswer("slow", `{"a":1,"b":2}`, 1)
		s.release <- struct{}{}
		s.URL = g.URL // at the other replica, if there are two
		s.Token = s.Call("POST", "/v1/agent-sessions/rotate", nil).Is(200).Text("token")
		s.use("slow", `{"b":2, "a":1}`).says("not run again", "run 1")
		s.hasRun("slow")

		// That answer arrived, so the same call is now meant again, as often as it is sent.
		for run := 2; run <= 4; run++ {
			s.release <- struct{}{}
			s.use("slow", `{"a":1,"b":2}`).is(fmt.Sprint("run ", run))
		}
	})
}

func TestALostWriteThatNeverRanRunsWhenItIsSentAgain(t *testing.T) {
	everywhere(t, func(_ *testing.T, g *gateway) {
		page, agent := g.gated("ann")
		toolsV2(agent)
		ctx, hangUp := context.WithCancel(g.T.Context())
		gone := background(func() gatewaytest.Reply { return callV2(agent.Until(ctx), "hold", `{}`) })
		first := page.Frame("request.capability", "hold")
		hangUp()
		gone()
		page.Send(object{"type": "frozen"})
		g.Audited(1, object{"capability": "hold"})[0].Has(g.T, "code", "PAGE_UNRESPONSIVE")
		page.Ran(first.Text("request.id")) // by which the gateway hears that the page has woken
		again := background(func() gatewaytest.Reply { return callV2(agent, "hold", `{}`) })
		g.Eventually("it is sent again", func() bool { return len(page.Frames("request.capability", "hold")) == 2 })
		page.Answer(first, `{"result":"too late"}`)
		page.Answer(page.Frames("request.capability", "hold")[1], `{"result":"ran"}`)
		again().Is(200, "result.content.0.text", "ran")
	})
}

func TestACancelBeforeAnythingIsSentStopsTheWrite(t *testing.T) {
	everywhere(t, func(t *testing.T, g *gateway) {
		for path, call := range map[string]string{"/mcp/v2": `"add","arguments":{}`, "/mcp/v2/": `"postern_do","arguments":` + steps("", "add")} {
			page, agent := g.Paired("ann")
			page.Paused.Store(true)
			called := background(func() gatewaytest.Reply {
				return agent.Call("POST", path, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":`+call+`}}`)
			})
			looking := page.Frame("options.tools", "true")
			agent.Call("POST", path, `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`).Is(202)
			page.Answer(looking, gatewaytest.Description)
			told{called().Is(200).Get("result"), t}.fails("CANCELLED", "Nothing was changed.")
			page.Ran()
		}
	})
}

func TestARepeatIsKnownAfterARestart(t *testing.T) {
	onBoth(t, func(_ *testing.T, g *gateway) {
		s := g.shop()
		s.loseAnswer("slow", `{}`, 1)
		s.release <- struct{}{}
		g.Audited(1, object{"capability": "slow"})
		g.restart(&s.Gateway)
		s.use("slow", `{}`).says("not run again", "It ran: do not repeat it.")
		s.hasRun("slow")
	})
}

func TestALostAnswerIsForgottenAfterAMinute(t *testing.T) {
	g := onSQLite(t)
	s := g.shop()
	s.loseAnswer("slow", `{}`, 1)
	s.release <- struct{}{}
	g.Audited(1, object{"capability": "slow"})
	g.sql(`UPDATE unanswered SET noted_at = noted_at - 61000`)
	s.release <- struct{}{}
	s.use("slow", `{}`).is("run 2")
}

func TestTheSameWriteSentManyTimesAtOnceRunsEachTime(t *testing.T) {
	everywhere(t, func(_ *testing.T, g *gateway) {
		s := g.shop()
		var calls []func() gatewaytest.Reply
		for range 4 {
			calls = append(calls, background(func() gatewaytest.Reply { return callV2(s.Agent, "echo", `{"value":1}`) }))
		}
		for _, call := range calls {
			call().Is(200, "result.content.0.text", "1")
		}
		s.hasRun("echo", "echo", "echo", "echo")
	})
}

func TestAWriteThatAStoppedReplicaWasAnsweringIsARepeat(t *testing.T) {
	onBoth(t, func(_ *testing.T, g *gateway) {
		s := g.shop()
		s.loseAnswer("slow", `{}`, 1)
		s.release <- struct{}{}
		g.Audited(1, object{"capability": "slow"})
		g.sql(`UPDATE unanswered SET lost = FALSE, holder = 'stopped'`)
		s.use("slow", `{}`).says("not run again", "run 1")
		s.hasRun("slow")
	})
}
