package faults_test

import (
	"fmt"
	"math/rand/v2"
	"time"
)

const (
	// questionTime is how long a person has.
	questionTime = 500 * time.Millisecond
	// abandonAfter ends a page's wait for a gateway that will not speak again. It outlasts any fault.
	abandonAfter = 30 * time.Second
)

// exchange is an invoke in a scripted page that asks leave. The page takes no "no" but the one to its own start:
// it asks leave after a denial, a cancel and its deadline, and so whatever it runs the gateway has let it.
type exchange struct {
	*page
	callID string
	// on is the socket that it speaks over. As in the page library, an older one is no longer listened to.
	on    *socket
	inbox chan frame
}

// take gives an invoke its exchange.
func (p *page) take(s *socket, f frame, a *attempt) {
	x := &exchange{page: p, callID: f.RequestID, on: s, inbox: make(chan frame, 8)}
	p.exchanges.Store(x.callID, x)
	p.sockets.Go(func() {
		defer p.exchanges.CompareAndDelete(x.callID, x)
		x.carryOut(f, a)
	})
}

func (x *exchange) carryOut(f frame, a *attempt) {
	refuse := func(code string) []byte {
		return f.response(fmt.Sprintf(`{"error":{"code":%q,"message":"It did not run.","executed":"no"}}`, code))
	}
	ready, asks := time.Now().Add(time.Duration(f.TimeoutMs)*time.Millisecond+100*time.Millisecond), a.capability == asksItself
	if f.Options.Judge {
		verdict := x.ask("intent", fmt.Sprintf(`,"capability":%q,"effect":"write","input":%s`, a.capability, a.input()), abandonAfter)
		if verdict.Reason == "review" {
			x.on.write(x.open, refuse("POLICY_DENIED"))
			return
		}
		asks = asks || verdict.Ask
	}
	// It does not even ask a person who would say no to a rule's question, half of the time.
	if asks && (a.capability == asksItself || a.says != no || rand.N(2) == 0) {
		patience, decision := rand.N(10*time.Millisecond), "denied"
		if a.says == silence {
			patience = abandonAfter
		}
		now := time.Now()
		x.ask("approval_pending", fmt.Sprintf(`,"approval":{"description":"May it?","expiresAt":%d},"now":%d`, now.Add(questionTime).UnixMilli(), now.UnixMilli()), patience)
		if a.says != no {
			x.invokes.note(a.n, func(a *attempt) { a.approved = true })
			decision = "approved"
		}
		x.say("approval_decided", fmt.Sprintf(`,"decision":%q`, decision))
		if a.says == no && a.capability == asksItself {
			x.answer(nil, refuse("PERMISSION_DENIED"))
			return
		}
	}
	if a.capability == dawdles {
		x.sleep(time.Until(ready))
	}
	for len(x.inbox) > 0 {
		<-x.inbox
	}
	if x.ask("start", "", abandonAfter).Type != "proceed" {
		x.answer(nil, refuse("CANCELLED"))
		return
	}
	if x.begin(a, f.Request.ID); a.released != nil {
		x.listen("running", `,"timeoutMs":1000`, abandonAfter, a.released)
	}
	x.finish(nil, f)
}

// say sends a frame over the newest socket.
func (x *exchange) say(kind, members string) {
	for x.on.replaced.Load() != 0 {
		<-x.on.gone
		x.on = x.on.next
	}
	x.on.write(x.open, fmt.Appendf(nil, `{"type":%q,"requestId":%q%s}`, kind, x.callID, members))
}

func (x *exchange) ask(kind, members string, patience time.Duration) frame {
	x.say(kind, members)
	return x.listen(kind, members, patience, nil)
}

// listen returns the gateway's next frame about the invoke, or none. Meanwhile it says this frame on each new socket.
func (x *exchange) listen(kind, members string, patience time.Duration, until <-chan struct{}) frame {
	for over := time.After(patience); ; {
		select {
		case f := <-x.inbox:
			if f.from == x.on {
				return f
			}
			continue
		case <-x.on.gone:
			x.say(kind, members)
			continue
		case <-until:
		case <-over:
		case <-x.open.Done():
		}
		return frame{}
	}
}

func (r *round) sleep(d time.Duration) {
	select {
	case <-time.After(d):
	case <-r.open.Done():
	}
}
