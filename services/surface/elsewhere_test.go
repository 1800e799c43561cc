package surface_test

import (
	"net/http"
	"testing"

	"github.com/postern/postern/internal/bus/bustest"
	"github.com/postern/postern/internal/gatewaytest"
)

// askAround has an invoke wait for a person, with a question for the other pages. It returns the request's frame.
func askAround(page *gatewaytest.Page, agent gatewaytest.Agent, id, kind string) gatewaytest.JSON {
	page.T.Helper()
	pending := agent.Start(id, "hold")
	request := page.Frame("request.id", id)
	page.Tell(request, "approval_pending", object{"approval": object{"kind": kind}, "questionId": "own-" + id, "question": object{"title": id}})
	pending().Is(202)
	return request
}

func answerElsewhere(page *gatewaytest.Page, question gatewaytest.JSON, decision string) {
	page.Send(object{"type": "question_answer", "questionId": question.Text("questionId"), "decision": decision})
}

func questionClosed(page *gatewaytest.Page, question gatewaytest.JSON) gatewaytest.JSON {
	page.T.Helper()
	id := question.Text("questionId")
	page.Eventually("the question closes", func() bool { return len(page.Frames("questionId", id)) > 1 })
	return page.Frames("questionId", id)[1].Has(page.T, "type", "question_closed")
}

func TestAQuestionIsAnsweredFromAnotherPage(t *testing.T) {
	onOneAndTwo(t, func(t *testing.T, a, b *gateway) {
		page, near := roomy(a.Session("ann"), 1), roomy(a.Session("ann"), 1)
		outsiders := []*gatewaytest.Page{roomy(b.Session("bob"), 1), roomy(b.as("globex", a.Key).Session("ann"), 1), b.Session("ann").Connect("calls", "agents")}
		agent := page.Pair()

		request := askAround(page, agent, "first", "danger")
		far := roomy(b.Session("ann"), 1)
		question := far.Frame("question.title", "first").Has(t, "pageSessionId", page.ID, "sessionId", agent.SessionID, "agentId", "test-agent", "capability", "hold")
		near.Frame("question.title", "first")
		for _, outsider := range outsiders {
			answerElsewhere(outsider, question, "denied")
			outsider.Ran()
		}
		answerElsewhere(far, question, "approved")
		page.Told(request, "approval_answered").Has(t, "decision", "approved", "questionId", "own-first")
		answerElsewhere(near, question, "denied")
		questionClosed(far, question).Has(t, "decision", "approved", "here", "true")
		questionClosed(near, question).Has(t, "decision", "approved", "here", "false")
		agent.Status("first").Is(200, "state", "pending_approval")
		page.Tell(request, "approval_decided", object{"decision": "approved"})
		page.Answer(request, `{}`)
		agent.Wait("first").Is(200, "state", "done")

		request = askAround(page, agent, "at home", "write")
		question = far.Frame("question.title", "at home")
		page.Tell(request, "approval_decided", object{"decision": "denied", "pageSessionId": far.ID})
		questionClosed(far, question).Has(t, "decision", "denied", "here", "false")
		page.Answer(request, `{}`)
		agent.Wait("at home").Is(200, "state", "done")

		askAround(page, agent, "by hand", "handoff")
		withdraw(agent, "by hand")

		askAround(page, agent, "cancelled", "write")
		question = far.Frame("question.title", "cancelled")
		withdraw(agent, "cancelled")
		questionClosed(far, question).Lacks(t, "decision")

		askAround(page, agent, "orphan", "write")
		question = far.Frame("question.title", "orphan")
		// A page whose session has ended has no say, even before its replica has heard.
		a.sql(`UPDATE page_sessions SET revoked_at = 1 WHERE id = '` + far.ID + `'`)
		answerElsewhere(far, question, "approved")
		far.Closed(4002)
		near.Frame("question.title", "orphan")
		page.Ran("first", "at home", "by hand", "cancelled", "orphan")
		_ = page.Conn.CloseNow()
		questionClosed(near, question).Lacks(t, "decision")

		for _, other := range append(outsiders, page) {
			if shown := other.Frames("type", "question"); len(shown) > 0 {
				t.Errorf("a page that is not to be asked got %s", shown)
			}
		}
		if shown, answers := near.Frames("type", "question"), page.Frames("type", "approval_answered"); len(shown) != 4 || len(answers) != 1 {
			t.Errorf("want four questions and one answer, got %s and %s", shown, answers)
		}
		a.Audited(1, object{"type": "approval.answered"})[0].Has(t, "pageSessionId", far.ID, "reason", "approved", "requestId", "first")
		decided := a.Audited(2, object{"type": "approval.decided"})
		decided[0].Has(t, "pageSessionId", page.ID, "reason", "denied")
		decided[1].Has(t, "pageSessionId", far.ID, "reason", "approved")
	})
}

func TestAQuestionClosesWhenItsReplicaFallsSilent(t *testing.T) {
	t.Parallel()
	nats := bustest.Start(t, "")
	a, b := replicasOn(t, nats.Addr)
	page, far := roomy(a.Session("ann"), 1), roomy(b.Session("ann"), 1)
	agent := page.Pair()
	askAround(page, agent, "r1", "write")
	question := far.Frame("question.title", "r1")
	nats.Stop()
	questionClosed(far, question).Lacks(t, "decision")
	a.Keyed(http.MethodGet, "/admin/sessions", nil).Is(200, "pageSessions.1.connected", "true")
}
