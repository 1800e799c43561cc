package faults_test

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"sync"
	"time"
)

const (
	refreshGrace = 500 * time.Millisecond
	hostRedirect = "http://127.0.0.1/back"
	// codeLife is how long a pairing code and an authorization code last.
	codeLife = 2 * time.Minute
	// maxLostRefreshes is under the 32 pairs that a grant keeps, since each may arrive late and push one out.
	maxLostRefreshes = 24
	// A host may ask for consent this often, after a burst. The gateway takes 600 requests from one address in 10 minutes.
	consentEvery, consentBurst = 5 * time.Second, 20
)

// span is what the client knows of a secret's end: it works before goodUntil, and does not after deadAfter.
type span struct{ goodUntil, deadAfter int64 }

var unending = span{math.MaxInt64, math.MaxInt64}

// tokenPair is one answer of the token endpoint.
type tokenPair struct {
	span
	Access   string `json:"access_token"`
	Refresh  string `json:"refresh_token"`
	replaces *tokenPair
	// lost means that a refresh with it got no answer. If that arrives once the pair has ended, it revokes the grant.
	lost bool
}

// grant is what one host was given on the consent page.
type grant struct {
	*guestPage
	clientID, code, verifier string

	// book guards the rest, and every pair.
	book sync.Mutex
	span
	pairs       []*tokenPair
	lost, calls int
}

// oauthHost registers once, and then sees one grant after another to its end.
func (w worker) oauthHost() {
	var client struct {
		ID string `json:"client_id"`
	}
	for client.ID == "" && w.working.Err() == nil {
		answer := w.do(request{op: "oauth register", service: "surface", path: "/oauth/register", opaque: true, body: `{"redirect_uris":["` + hostRedirect + `"]}`})
		if !answer.ok() || json.Unmarshal(answer.raw, &client) != nil {
			w.rest(consentEvery / 5)
		}
	}
	due := time.Duration(math.MinInt64)
	for n := w.index % len(users); w.working.Err() == nil; {
		p := w.newGuest("host").openPage()
		if p == nil {
			continue
		}
		g := &grant{guestPage: p, clientID: client.ID, verifier: rand.Text() + rand.Text(), span: unending}
		if code := p.code(); code != "" {
			due = max(due, time.Duration(w.now())-consentBurst*consentEvery) + consentEvery
			w.rest(due - time.Duration(w.now()))
			if first := g.authorize(code, n%8 == 5); first != nil {
				g.live(first, n)
			}
			n++
		}
		p.close()
	}
}

func oauthForm(op, path string, form url.Values) request {
	return request{op: op, service: "surface", path: path, body: form.Encode(), opaque: true,
		header: http.Header{"Content-Type": {"application/x-www-form-urlencoded"}, "Origin": nil}}
}

var wayBack = regexp.MustCompile(regexp.QuoteMeta(hostRedirect) + `\?code=([\w-]+)`)

// authorize allows the host as a browser without cookies does, and redeems the code.
func (g *grant) authorize(pairingCode string, racing bool) *tokenPair {
	challenge := sha256.Sum256([]byte(g.verifier))
	allowed := g.doSlow(g.working, oauthForm("oauth consent", "/oauth/authorize?"+url.Values{
		"client_id": {g.clientID}, "response_type": {"code"}, "code_challenge_method": {"S256"}, "code_challenge": {base64.RawURLEncoding.EncodeToString(challenge[:])},
	}.Encode(), url.Values{"code": {pairingCode}, "action": {"allow"}, "scope": {"add"}}))
	if allowed.status == http.StatusUnauthorized || allowed.status == http.StatusBadRequest {
		g.found.add(durable, "the registered client %s was answered %d on the consent page", g.clientID, allowed.status)
	}
	back := wayBack.FindSubmatch(allowed.raw)
	if back == nil {
		return nil
	}
	g.code = string(back[1])
	if racing {
		g.raceForCode()
		return nil
	}
	answer := g.do(g.redemption("oauth code"))
	if answer.definite() && !answer.ok() && answer.ended-allowed.began < int64(codeLife)-clockSlack {
		g.found.add(granted, "the code of %v was refused at its first use: %s", g.as, answer)
	}
	return g.keep(answer, nil)
}

func (g *grant) redemption(op string) request {
	return oauthForm(op, "/oauth/token", url.Values{"client_id": {g.clientID}, "grant_type": {"authorization_code"}, "code": {g.code}, "code_verifier": {g.verifier}})
}

// raceForCode redeems twice at once. The loser revokes what the winner got.
func (g *grant) raceForCode() {
	var first, second reply
	together(func() { first = g.do(g.redemption("oauth code, racing")) }, func() { second = g.do(g.redemption("oauth code, racing")) })
	if second.ok() {
		first, second = second, first
	}
	if won := g.keep(first, nil); won != nil && second.ok() {
		g.found.add(granted, "the code of %v was redeemed twice", g.as)
	} else if won != nil && second.definite() {
		g.ended(won)
	}
}

// keep returns the pair of an answer, or nil.
func (g *grant) keep(answer reply, replaces *tokenPair) *tokenPair {
	pair := &tokenPair{span: unending, replaces: replaces}
	if !answer.ok() || json.Unmarshal(answer.raw, pair) != nil {
		return nil
	}
	g.book.Lock()
	defer g.book.Unlock()
	g.pairs = append(g.pairs, pair)
	return pair
}

// live uses and refreshes the host's nth grant for a while, and then ends it.
func (g *grant) live(pair *tokenPair, n int) {
	const pastGrace = refreshGrace + time.Duration(2*clockSlack)
	for step := range 1 + n%4*(1+n/8%3) {
		g.use(pair, nil)
		var next *tokenPair
		switch (n + step) % 3 {
		case 0:
			next = g.renew("oauth refresh", pair)
		case 1:
			var other *tokenPair
			together(func() { next = g.renew("oauth refresh, racing", pair) }, func() { other = g.renew("oauth refresh, racing", pair) })
			if other != nil {
				g.use(other, nil)
			}
		default: // the host never sees the first answer, and comes back later
			g.refresh("oauth refresh", pair)
			g.rest(pastGrace)
			next = g.renew("oauth refresh, repeated", pair)
		}
		if next == nil || g.working.Err() != nil {
			break
		}
		g.use(next, nil)
		g.use(pair, nil)
		if pair.replaces != nil {
			g.rest(pastGrace)
			g.everywhere("surface", func(at *door) { g.use(pair.replaces, at) })
		}
		pair = next
	}
	if n%8 != 6 {
		g.end(pair, n)
		return
	}
	g.histories.atEnd(func(ctx context.Context) { g.reread(ctx, pair) }) // this one must outlast every later crash
}

// spanOf is that of a pair within its grant's. The caller holds the book.
func (g *grant) spanOf(pair *tokenPair) span {
	known := span{min(pair.goodUntil, g.goodUntil), min(pair.deadAfter, g.deadAfter)}
	for _, other := range g.pairs {
		if other.lost {
			known.goodUntil = min(known.goodUntil, other.goodUntil)
		}
	}
	return known
}

// standing is the end of an operation's name if the pair is known to be dead, and otherwise "". The caller holds the book.
func (g *grant) standing(pair *tokenPair) string {
	switch now := g.now(); {
	case g.deadAfter < now:
		return ", revoked"
	case pair.deadAfter < now:
		return ", replaced"
	}
	return ""
}

// judge compares an answer with what is known of its token. The caller holds the book.
func (g *grant) judge(op string, pair *tokenPair, answer reply) {
	switch known, n := g.spanOf(pair), slices.Index(g.pairs, pair); {
	case answer.ok() && answer.began > known.deadAfter:
		g.found.add(granted, "%s: pair %d of %v worked at %v, though it had ended by %v", op, n, g.as, time.Duration(answer.began), time.Duration(known.deadAfter))
	case answer.definite() && !answer.ok() && answer.ended < known.goodUntil:
		g.found.add(granted, "%s: pair %d of %v was answered %s at %v, though nothing had ended it", op, n, g.as, answer, time.Duration(answer.ended))
	}
}

// doubt comes before anything that may spend the pair.
func (p *tokenPair) doubt(now int64) {
	p.goodUntil = min(p.goodUntil, now+int64(refreshGrace)-clockSlack)
}

// use invokes over MCP, at the given door or any.
func (g *grant) use(pair *tokenPair, at *door) reply {
	g.book.Lock()
	g.calls++
	id, standing := fmt.Sprint(g.calls), g.standing(pair)
	if pair.replaces != nil {
		pair.replaces.doubt(g.now())
	}
	g.book.Unlock()
	var barredBy check
	if standing != "" {
		barredBy = granted
	} else if at == nil && g.working.Err() == nil {
		g.connect()
	}
	_, input := g.plan(id, barredBy)
	answer := g.do(request{op: "oauth call" + standing, service: "surface", at: at, path: "/mcp", bearer: pair.Access, opaque: true, body: fmt.Sprintf(
		`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"pling_surface_invoke","arguments":{"capability":"add","requestId":%q,"input":%s}}}`, id, input)})
	g.mu.Lock()
	if g.ran[id] != nil {
		g.served.Add(1)
	}
	g.mu.Unlock()
	g.book.Lock()
	defer g.book.Unlock()
	g.judge("oauth call"+standing, pair, answer)
	return answer
}

func (g *grant) refreshing(op string, pair *tokenPair) request {
	return oauthForm(op, "/oauth/token", url.Values{"client_id": {g.clientID}, "grant_type": {"refresh_token"}, "refresh_token": {pair.Refresh}})
}

// refresh sends a refresh token once. That spends all others but those which were given for it.
func (g *grant) refresh(op string, pair *tokenPair) reply {
	g.book.Lock()
	op += g.standing(pair)
	spent := slices.DeleteFunc(slices.Clone(g.pairs), func(other *tokenPair) bool { return other == pair || other.replaces == pair })
	for _, other := range spent {
		other.doubt(g.now())
	}
	g.book.Unlock()
	answer := g.do(g.refreshing(op, pair))
	g.book.Lock()
	defer g.book.Unlock()
	switch g.judge(op, pair, answer); {
	case answer.ok():
		for _, other := range spent {
			other.deadAfter = min(other.deadAfter, answer.ended+int64(refreshGrace)+clockSlack)
		}
	case !answer.definite() && !answer.unsent:
		pair.lost = true
		g.lost++
	}
	return answer
}

// renew repeats a refresh until it is answered, and returns the new pair or nil.
func (g *grant) renew(op string, pair *tokenPair) *tokenPair {
	for ; g.working.Err() == nil; g.rest(refreshGrace) {
		g.book.Lock()
		crowded := g.lost >= maxLostRefreshes
		g.book.Unlock()
		if crowded {
			break
		}
		if answer := g.refresh(op, pair); answer.definite() {
			return g.keep(answer, pair)
		}
		op = "oauth refresh, repeated"
	}
	return nil
}

// end revokes the grant in the nth of its ways, while the host goes on refreshing.
func (g *grant) end(pair *tokenPair, n int) {
	surrender := func(secret string) request {
		return oauthForm("oauth revoke", "/oauth/revoke", url.Values{"client_id": {g.clientID}, "token": {secret}})
	}
	type way struct {
		request
		status int
	}
	ways := []way{
		{g.redemption("oauth code, again"), http.StatusBadRequest},
		{surrender(pair.Access), http.StatusOK},
		{g.redemption("oauth code, again"), http.StatusBadRequest},
		{surrender(pair.Refresh), http.StatusOK},
		{request{op: "revoke page session", service: "surface", method: http.MethodDelete, path: "/admin/page-sessions/" + g.id, bearer: g.key}, http.StatusOK},
	}
	if first := g.pairs[0]; first.deadAfter < g.now() {
		ways = append(ways, way{g.refreshing("oauth refresh, replaced", first), http.StatusBadRequest})
	}
	chosen := ways[n%len(ways)]
	g.goodUntil = 0
	var answer reply
	together(func() { answer = g.insist(g.working, chosen.request) }, func() {
		if next := g.keep(g.refresh("oauth refresh, racing", pair), pair); next != nil {
			pair = next
		}
	})
	if answer.status == chosen.status {
		g.ended(pair)
	} else if answer.definite() {
		g.found.add(granted, "%s: the grant of %v was answered %s", chosen.op, g.as, answer)
	}
}

// ended follows a revocation that has returned.
func (g *grant) ended(newest *tokenPair) {
	g.span = span{0, g.now()}
	g.everywhere("surface", func(at *door) { g.use(newest, at) })
	g.refresh("oauth refresh", newest)
	g.histories.atEnd(func(ctx context.Context) { g.reread(ctx, newest) })
}

func (g *grant) reread(ctx context.Context, newest *tokenPair) {
	for !g.use(newest, nil).definite() && ctx.Err() == nil {
		continue
	}
	for !g.refresh("oauth refresh", newest).definite() && ctx.Err() == nil {
		continue
	}
}
