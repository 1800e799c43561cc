// Package bus connects to NATS, embedding a server unless it is given the address of one.
package bus

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/time/rate"

	"github.com/postern/postern/internal/config"
)

// Subjects between services. No consumer outside may read or write under Internal.
const (
	Internal = "postern.internal."
	// AuditSubject takes an audit.v1.EventBatch. The reply is an audit.v1.EventBatchReply.
	AuditSubject = Internal + "audit"
	// TenantsChanged says that the stored tenants have changed. TenantsAsk takes a tenant.v1.ListChangesRequest.
	TenantsChanged = Internal + "tenants.changed"
	TenantsAsk     = Internal + "tenants.ask"
	// inboxPrefix keeps replies, which carry results, out of _INBOX, which consumers are often allowed to read.
	inboxPrefix = Internal + "inbox"
)

func inbox(service string) string { return inboxPrefix + "." + cmp.Or(service, "all") }

var inboxes = regexp.MustCompile(`^` + regexp.QuoteMeta(inboxPrefix) + `\.\w{1,32}\.\w{1,32}$`)

// IsInbox reports whether subject is one that a service's NewInbox gives. Every service may send to those.
func IsInbox(subject string) bool { return inboxes.MatchString(subject) }

// Config says which NATS to use.
type Config struct {
	// URL is one or more servers, separated by commas. Empty means an embedded server.
	URL string
	// Service is the one service that uses the connection, or "". Its replies get subjects of their own.
	Service string
	// Roots vouch for those servers. Nil means the system's.
	Roots *x509.CertPool
	// CredsFile, or CertFile with KeyFile, logs in where a password in the URL does not. They are read for each connection.
	CredsFile, CertFile, KeyFile string
	// Dir is where the embedded server keeps its streams.
	Dir string
	// Listen is a host and port on which the embedded server takes Consumers. Empty means none.
	Listen string
	// ListenTLS, unless nil, is required there.
	ListenTLS *tls.Config
	// Consumers are the only ones that may connect there.
	Consumers []*config.Consumer
}

// Bus is a connection that reconnects for ever. While it is down, a publish fails instead of being held:
// an invoke must not set out after its caller was told that it failed.
type Bus struct {
	*nats.Conn
	JetStream jetstream.JetStream
	log       *slog.Logger
	embedded  *embedded
	joined    atomic.Bool
	lost      atomic.Pointer[chan struct{}]
}

// Open connects. It does not wait for a server that is down.
func Open(c Config, log *slog.Logger) (*Bus, error) {
	if c.Listen != "" && c.URL != "" {
		return nil, errors.New("POSTERN_NATS_LISTEN opens the embedded server, which POSTERN_NATS_URL replaces: set only one")
	}
	b := &Bus{log: log}
	b.lost.Store(new(make(chan struct{})))
	seldom := rate.Sometimes{Interval: 10 * time.Second}
	options := []nats.Option{
		nats.Name("postern"), nats.CustomInboxPrefix(inbox(c.Service)), nats.NoCallbacksAfterClientClose(),
		nats.RetryOnFailedConnect(true), nats.MaxReconnects(-1), nats.IgnoreAuthErrorAbort(),
		nats.ReconnectWait(250 * time.Millisecond), nats.ReconnectBufSize(-1), nats.PingInterval(5 * time.Second),
		nats.FlusherTimeout(5 * time.Second),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			log.Warn("lost NATS", "error", err)
			close(*b.lost.Swap(new(make(chan struct{}))))
		}),
		nats.ConnectHandler(func(*nats.Conn) { b.joined.Store(true) }),
		nats.ReconnectHandler(func(*nats.Conn) { log.Info("NATS is back") }),
		nats.ReconnectErrHandler(func(_ *nats.Conn, err error) { seldom.Do(func() { log.Warn("waiting for NATS", "error", err) }) }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { log.Error("NATS reported an error", "error", err) }),
	}
	var err error
	if c.URL == "" {
		if b.embedded, err = embed(c, log); err != nil {
			return nil, fmt.Errorf("start the embedded NATS server: %w", err)
		}
		options = append(options, nats.InProcessServer(b.embedded), nats.UserInfo(config.NATSUser, b.embedded.password))
	} else {
		options = append(options, c.login()...)
	}
	if b.Conn, err = nats.Connect(c.URL, options...); err == nil {
		b.JetStream, err = jetstream.New(b.Conn)
	}
	if err != nil {
		b.Close()
		if _, quotesPassword := errors.AsType[*url.Error](err); quotesPassword {
			err = errors.New("the URL is not valid; it looks like nats://user:password@host:4222, with the password percent-encoded")
		}
		return nil, fmt.Errorf("connect to NATS: %w", err)
	}
	return b, nil
}

func (c Config) login() []nats.Option {
	var options []nats.Option
	// Any TLS option makes TLS a must, and the roots may be meant for PostgreSQL alone.
	if c.CertFile != "" || strings.Contains(strings.ToLower(c.URL), "tls://") {
		options = append(options, nats.Secure(&tls.Config{RootCAs: c.Roots}))
	}
	if c.CredsFile != "" {
		options = append(options, nats.UserCredentials(c.CredsFile))
	}
	if c.CertFile != "" {
		options = append(options, nats.ClientCert(c.CertFile, c.KeyFile))
	}
	return options
}

// Joined reports whether the connection has ever been up.
func (b *Bus) Joined() bool { return b.joined.Load() || b.IsConnected() }

// Down says why nothing can be sent, or returns nil. A publish would only speak of a full buffer.
func (b *Bus) Down() error {
	if b.IsConnected() {
		return nil
	}
	return errors.New("not connected to NATS")
}

// Lost returns a channel that closes when the connection next breaks. Subscriptions miss messages from then on.
func (b *Bus) Lost() <-chan struct{} { return *b.lost.Load() }

// Close disconnects, and stops the embedded server.
func (b *Bus) Close() {
	if b.Conn != nil {
		if b.IsConnected() {
			_ = b.FlushTimeout(time.Second) // a socket that is closed with bytes unread may lose its last replies
		}
		b.Conn.Close()
	}
	if b.embedded != nil {
		b.embedded.Shutdown()
		b.embedded.WaitForShutdown()
	}
}
