package host

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/postern/postern/client"
	"github.com/postern/postern/internal/retry"
	"github.com/postern/postern/internal/wire"
)

const (
	bridgeProtocol = "pling.bridge/0.1"
	dialTimeout    = 10 * time.Second
	firstRetry     = 1500 * time.Millisecond
	lastRetry      = 20 * time.Second
	maxFrame       = 1 << 20
)

// Why a connection ends for good.
var (
	ErrSessionEnded  = errors.New("host: the page session was revoked, has expired or is unknown: create another")
	ErrReplaced      = errors.New("host: another connection took over the page session")
	ErrOriginRefused = errors.New("host: the gateway refused the connection: Origin must be one of the tenant's origins")
)

var errNoSuchAgent = errors.New("host: the gateway knows no such agent session of this user's")

// Gateway says how a host reaches a gateway.
type Gateway struct {
	// Session comes from [client.Backend.CreatePageSession].
	Session *client.PageSession
	// Origin is one of the tenant's origins, as a page's browser would send it.
	Origin string
	// HTTPClient defaults to [http.DefaultClient].
	HTTPClient *http.Client
	// RetryFor is how long Connect, CancelPairing and the disconnecting of an agent try again while the gateway has an outage:
	// 15 s by default, and not at all if negative. A connection that breaks later comes back however long that takes.
	RetryFor time.Duration
}

// outage is a failure with the wait that the gateway has asked for, if any.
type outage struct {
	error
	wait time.Duration
}

func (o outage) Unwrap() error { return o.error }

func askedWait(err error) time.Duration {
	asked, _ := errors.AsType[outage](err)
	return asked.wait
}

// patiently repeats what is safe to repeat, for as long as it fails with an outage and Gateway.RetryFor allows.
func (c *Conn) patiently(ctx context.Context, try func() error) error {
	for pacer := retry.Within(c.gateway.RetryFor); ; {
		if err := try(); !pacer.Wait(ctx, askedWait(err)) {
			return err
		}
	}
}

// Conn is a host's connection to a gateway. When its socket breaks it comes back by itself, and its agents stay paired.
type Conn struct {
	gateway Gateway
	bridge  *bridge
	stop    context.CancelCauseFunc
	done    chan struct{}
	err     error // set when done closes
}

// Connect returns once the gateway has accepted the host. ctx bounds only that; [Conn.Close] ends the connection.
func (h *Host) Connect(ctx context.Context, gateway Gateway) (*Conn, error) {
	if gateway.Session == nil || blank(gateway.Origin) {
		return nil, errors.New("host: Gateway needs a Session and an Origin")
	}
	direct := *cmp.Or(gateway.HTTPClient, http.DefaultClient)
	// A redirect would carry the page's token to whichever host it names.
	direct.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	gateway.HTTPClient, gateway.Session = &direct, new(*gateway.Session)
	c := &Conn{gateway: gateway, bridge: newBridge(h), done: make(chan struct{})}
	var socket *socket
	if err := c.patiently(ctx, func() (err error) {
		socket, err = c.dial(ctx)
		return err
	}); err != nil {
		return nil, err
	}
	ctx, c.stop = context.WithCancelCause(context.WithoutCancel(ctx))
	go func() {
		defer close(c.done)
		var watcher sync.WaitGroup
		defer watcher.Wait()
		watcher.Go(func() { c.bridge.watchTools(ctx) })
		c.stop(c.run(ctx, socket))
		c.bridge.dismissIf(func(string) bool { return true })
		if err := context.Cause(ctx); !errors.Is(err, context.Canceled) {
			c.err = err
		}
	}()
	return c, nil
}

// Wait blocks until the connection has ended for good. It returns nil after Close, and otherwise why, such as [ErrSessionEnded].
func (c *Conn) Wait() error {
	<-c.done
	return c.err
}

// Close ends the connection, and the contexts of its calls. The page session and its agents stay valid, for a later Connect.
func (c *Conn) Close() {
	c.stop(nil)
	<-c.done
}

func (c *Conn) post(ctx context.Context, address string, body map[string]any) (wire.Object, error) {
	body["pageToken"] = c.gateway.Session.Token
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(wire.Encode(body)))
	if err != nil {
		return nil, fmt.Errorf("host: %w", err)
	}
	request.Header = http.Header{"Content-Type": {"application/json"}, "Origin": {c.gateway.Origin}}
	response, err := c.gateway.HTTPClient.Do(request)
	if err != nil {
		return nil, fmt.Errorf("host: %w", err)
	}
	defer response.Body.Close()
	data, _ := io.ReadAll(io.LimitReader(response.Body, maxFrame)) // what was cut short is no object
	answer, isObject := wire.Members(data)
	problem, _ := wire.Members(answer.Get("error"))
	switch {
	case problem.Text("code") == "PAGE_SESSION_INVALID":
		return nil, ErrSessionEnded
	case problem.Text("code") == "AGENT_SESSION_NOT_FOUND":
		return nil, errNoSuchAgent
	case !isObject || response.StatusCode/100 != 2:
		return nil, outage{fmt.Errorf("host: %s answered HTTP %d %s %s", address, response.StatusCode, problem.Text("code"), problem.Text("message")), retry.Asked(response)}
	}
	return answer, nil
}

// ensure is post for a request that comes to the same end however often it is made.
func (c *Conn) ensure(ctx context.Context, address string, body map[string]any) error {
	return c.patiently(ctx, func() error {
		_, err := c.post(ctx, address, body)
		return err
	})
}

// dial returns a socket that the gateway has greeted.
func (c *Conn) dial(ctx context.Context) (*socket, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	session := c.gateway.Session
	ws, response, err := websocket.Dial(ctx, session.SurfaceURL+"?token="+url.QueryEscape(session.Token), //nolint:bodyclose // Dial closes it
		&websocket.DialOptions{HTTPClient: c.gateway.HTTPClient, HTTPHeader: http.Header{"Origin": {c.gateway.Origin}}})
	if inner, ok := errors.AsType[*url.Error](err); ok {
		err = inner.Err // the rest quotes the address, and so the token
	}
	switch {
	case response != nil && response.StatusCode == http.StatusUnauthorized:
		return nil, ErrSessionEnded
	case response != nil && response.StatusCode == http.StatusForbidden:
		return nil, ErrOriginRefused
	case err != nil:
		return nil, outage{fmt.Errorf("host: connect to %s: %w", session.SurfaceURL, err), retry.Asked(response)}
	}
	ws.SetReadLimit(maxFrame)
	s := &socket{ws: ws}
	s.write(c.bridge.host.config.hello())
	ack, err := s.read(ctx)
	if err = cmp.Or(err, need(ack.Text("type") == "hello_ack" && ack.Text("protocol") == bridgeProtocol, "it does not speak "+bridgeProtocol)); err != nil {
		_ = ws.CloseNow()
		return nil, fmt.Errorf("host: greet %s: %w", session.SurfaceURL, err)
	}
	s.features, _ = wire.Strings(ack.Get("features"))
	if ids := ack.Get("sessionIds"); s.has("agents") && ids.Kind() == '[' {
		s.sessionIDs, s.listed = wire.Strings(ids)
	}
	return s, nil
}

func (c Config) hello() wire.Raw {
	features := []string{"calls", "agents", "policy"}
	if c.AskToStay != nil {
		features = append([]string{"grants"}, features...)
	}
	if c.ApproveElsewhere {
		features = append(features, "elsewhere")
	}
	return wire.Encode(map[string]any{"type": "hello", "protocol": bridgeProtocol, "app": c.App, "features": features, "maxAgents": c.MaxAgents})
}

// run serves one socket after another, and returns why there will be no more.
func (c *Conn) run(ctx context.Context, s *socket) (err error) {
	for pause := firstRetry; ; pause = min(2*pause, lastRetry) {
		if s != nil {
			err, pause = c.bridge.serve(ctx, s), firstRetry
		}
		if ctx.Err() != nil || errors.Is(err, ErrSessionEnded) || errors.Is(err, ErrReplaced) || errors.Is(err, ErrOriginRefused) {
			return err
		}
		c.bridge.host.config.Log.WarnContext(ctx, "a host lost its gateway, and will try again", "error", err)
		// The jitter spreads out the hosts that lost a gateway together.
		select {
		case <-time.After(max(pause/2, min(askedWait(err), lastRetry)) + rand.N(pause)):
		case <-ctx.Done():
			return nil
		}
		s, err = c.dial(ctx)
	}
}
