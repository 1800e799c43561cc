package faults_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/postern/postern/e2e/internal/cluster"
)

const (
	// callTimeout is shorter than the long faults, so that calls are given up and may still happen.
	callTimeout = 3 * time.Second
	// rehearsalTimeout applies before the first fault, so that a call of several steps can succeed on a busy machine too.
	rehearsalTimeout = 15 * time.Second
	backOff          = 40 * time.Millisecond
)

// door is one process as its clients see it.
type door struct {
	id, url string
	// link is a second way in, which can fail.
	link *cluster.Link
	// shunned is until when a load balancer would prefer another.
	shunned atomic.Int64
}

func (d *door) linked() string { return "http://" + d.link.Addr(0) }

func (r *round) pick(service string) *door {
	doors := r.system.doors[service]
	first := rand.N(len(doors))
	for i := range doors {
		if d := doors[(first+i)%len(doors)]; d.shunned.Load() <= r.now() {
			return d
		}
	}
	return doors[first]
}

// request is one call. It goes to any of the service's doors unless it names one.
type request struct {
	op, service        string
	at                 *door
	method, path, body string
	// as is the user that a back end vouches for, with the key of its tenant.
	as     user
	bearer string
	// header replaces these headers. With opaque, the answer is not read as JSON.
	header http.Header
	opaque bool
	// read, if set, reads the answer instead.
	read  func(*reply) error
	http2 bool
	// hangUp, if set, ends when the caller goes.
	hangUp context.Context
}

// reply has the fields that the checks read, of any route.
type reply struct {
	status       int
	header       http.Header
	raw          []byte
	began, ended int64
	// unsent means that no connection was made. broken means that one straight to the process ended with no answer, while its caller waited.
	unsent, broken bool
	// views are what it says of each invoke that the request was about.
	views []view

	Error                                failure
	Code                                 string
	Token, PageSessionID, AgentSessionID string
	Result                               struct {
		Result marker
		Error  failure
	}
	State      string
	Response   *reply
	Credential struct{ Token, CredentialID, DelegationID, UserID string }
	Grant      struct {
		LeaseID  string
		Envelope *checkpoint
	}
	Envelope, Task *checkpoint
	Released       bool
	Checkpoint     struct{ Note string }
}

func (r reply) ok() bool { return r.status/100 == 2 || r.status/100 == 3 }

// definite is false if the call may or may not have taken effect.
func (r reply) definite() bool { return r.ok() || r.status/100 == 4 }

func (r reply) String() string { return fmt.Sprintf("%d %.400s", r.status, r.raw) }

// do sends a request once.
func (r *round) do(q request) reply {
	at := q.at
	if at == nil {
		at = r.pick(q.service)
	}
	timeout, url := callTimeout, at.url
	if !r.rehearsed.Load() {
		timeout = rehearsalTimeout
	}
	hangUp := r.hangingUp.Load() && rand.N(4) == 0
	if hangUp {
		timeout = rand.N(10 * time.Millisecond)
	}
	if rand.N(4) == 0 {
		url = at.linked()
	}
	ctx, cancel := context.WithTimeout(cmp.Or(q.hangUp, r.open), timeout)
	defer cancel()
	answer := reply{began: r.now()}
	err := r.exchange(ctx, url, q, &answer)
	if answer.ended = r.now(); err != nil {
		failure, ok := errors.AsType[*net.OpError](err)
		answer.broken = answer.status == 0 && url == at.url && ctx.Err() == nil
		answer.status, answer.raw, answer.unsent = 0, []byte(err.Error()), ok && failure.Op == "dial"
	}
	if r.tally.add(q.op, answer); !answer.definite() && !hangUp && q.hangUp == nil {
		at.shunned.Store(r.now() + int64(300*time.Millisecond))
		time.Sleep(backOff)
	}
	return answer
}

func (r *round) exchange(ctx context.Context, url string, q request, answer *reply) error {
	sent, err := http.NewRequestWithContext(ctx, cmp.Or(q.method, http.MethodPost), url+q.path, strings.NewReader(q.body))
	if err != nil {
		return err
	}
	sent.Header = http.Header{"Content-Type": {"application/json"}, "Origin": {cluster.Origin}}
	if q.as != (user{}) {
		sent.Header["Postern-Key"], sent.Header["Postern-User"] = []string{keyOf(q.as.tenant)}, []string{q.as.name}
	}
	if q.bearer != "" {
		sent.Header["Authorization"] = []string{"Bearer " + q.bearer}
	}
	maps.Copy(sent.Header, q.header)
	via := r.http
	if q.http2 {
		via = r.http2
	}
	response, err := via.Do(sent)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if answer.raw, err = io.ReadAll(response.Body); err != nil {
		return err
	}
	answer.status, answer.header = response.StatusCode, response.Header
	switch maps.Copy(answer.header, response.Trailer); {
	case q.read != nil:
		return q.read(answer)
	case q.opaque:
		return nil
	}
	return json.Unmarshal(answer.raw, answer)
}

// insist repeats a request until its answer is definite, or ctx ends.
func (r *round) insist(ctx context.Context, q request) reply {
	for {
		if answer := r.do(q); answer.definite() || ctx.Err() != nil {
			return answer
		}
	}
}

// stranger is the same name in the other tenant, or the other name in the same.
func (w worker) stranger() user {
	return users[w.index%len(users)^(1+rand.N(2))]
}

func (w worker) otherTenant() string { return users[w.index%len(users)^2].tenant }
