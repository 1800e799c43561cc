package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/postern/postern/client"
	"github.com/postern/postern/internal/config"
)

type conformanceCommand struct {
	URL       string        `env:"POSTERN_URL" default:"http://127.0.0.1:5219" help:"The address that back ends use."`
	Key       string        `env:"POSTERN_KEY" placeholder:"KEY" help:"A key with the role backend, or the admin token."`
	KeyFile   string        `env:"POSTERN_KEY_FILE" placeholder:"FILE" help:"A file with that key."`
	Tenant    string        `env:"POSTERN_TENANT" placeholder:"ID" help:"The tenant to check with. Required."`
	Origin    string        `placeholder:"URL" help:"One of the tenant's origins. Required."`
	PublicURL string        `placeholder:"URL" help:"Connect the page and the agent here, and not at the address that the gateway gives them."`
	Timeout   time.Duration `default:"30s" help:"How long each check may take."`
}

func (*conformanceCommand) Help() string {
	return "It plays a back end, a page and an agent for a made-up user, whom it revokes at the end. Their calls stay in the tenant's audit log. " +
		"It exits with 1 if a check fails. A pass certifies nothing."
}

func (c *conformanceCommand) Run(ctx context.Context, cli *kong.Context) error {
	if err := c.settle(); err != nil {
		return err
	}
	backend, err := client.NewBackend(client.BackendConfig{URL: c.URL, Tenant: c.Tenant, Key: c.Key})
	if err != nil {
		return err
	}
	t := &trial{conformanceCommand: c, backend: backend, userID: "postern-conformance-" + strings.ToLower(rand.Text()[:12])}

	// A write that was cut off could land after the cleanup, so after Ctrl-C the check in hand gets a moment to end.
	lasting, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(3*time.Second, abandon) })()

	failed, blocked := 0, false
	passes := func(ctx context.Context, k check) bool {
		ctx, cancel := context.WithTimeout(ctx, c.Timeout)
		defer cancel()
		if err := k.run(ctx); err != nil {
			failed++
			fmt.Fprintf(cli.Stdout, "FAIL  %s\n      %s\n", k.claim, c.explain(err))
			return false
		}
		fmt.Fprintln(cli.Stdout, "ok    "+k.claim)
		return true
	}
	checks := t.checks()
	for _, k := range checks {
		if blocked || ctx.Err() != nil {
			fmt.Fprintln(cli.Stdout, "skip  "+k.claim)
		} else if !passes(lasting, k) {
			blocked = k.needed
		}
	}
	if t.session != nil {
		passes(context.WithoutCancel(ctx), check{claim: "Cleanup leaves no session, token or task of the user " + t.userID, run: t.cleanUp})
	}
	switch {
	case ctx.Err() != nil:
		return errors.New("interrupted")
	case failed == 1:
		return errors.New("1 check failed")
	case failed > 1:
		return fmt.Errorf("%d checks failed", failed)
	}
	_, err = fmt.Fprintln(cli.Stdout, "\nEvery check passed. That shows that these paths work now, and certifies nothing.")
	return err
}

// settle checks and tidies the flags. It quotes none, since a misplaced one may be a secret.
func (c *conformanceCommand) settle() error {
	var faults []error
	address := func(name string, value *string) {
		*value = strings.TrimRight(strings.TrimSpace(*value), "/")
		if u, err := url.Parse(*value); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" || u.User != nil || strings.ContainsAny(*value, "?#") {
			faults = append(faults, fmt.Errorf("%s must be http:// or https:// and a host, such as http://127.0.0.1:5219", name))
		} else {
			*value = u.String()
		}
	}
	if address("--url or POSTERN_URL", &c.URL); c.PublicURL != "" {
		address("--public-url", &c.PublicURL)
	}
	switch keys, err := secret("POSTERN_KEY", c.Key, c.KeyFile); {
	case err != nil:
		faults = append(faults, err)
	case len(keys) == 0:
		faults = append(faults, errors.New("no key is set. Put a key with the role backend, or the admin token, in POSTERN_KEY"))
	default:
		c.Key = keys[0]
	}
	if c.Tenant = strings.TrimSpace(c.Tenant); c.Tenant == "" {
		faults = append(faults, errors.New("no tenant is named. Put its id in --tenant or POSTERN_TENANT"))
	}
	var err error
	if c.Origin, err = config.NormalOrigin(strings.TrimSpace(c.Origin)); err != nil {
		faults = append(faults, fmt.Errorf("--origin, which is one of the tenant's origins, %w", err))
	}
	if c.Timeout <= 0 {
		faults = append(faults, errors.New("--timeout must be more than 0"))
	}
	return errors.Join(faults...)
}

var tokenLike = regexp.MustCompile(`\b(plg|postern_key)_[\w-]+`)

// explain words a failure for a terminal. Whatever answered may have echoed a secret.
func (c *conformanceCommand) explain(err error) string {
	text := err.Error()
	advise := func(advice string) { text = strings.TrimSuffix(text, ".") + ". " + advice }
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		advise("No answer came in time; --timeout is " + c.Timeout.String() + ".")
	case errors.Is(err, client.ErrScopeNotAllowed):
		advise(`Add "conformance" to the tenant's expose, or use another tenant.`)
	case errors.Is(err, client.ErrPolicyDenied), errors.Is(err, errHeld):
		advise(`The tenant's policy must let capabilities that start with "conformance:" pass. Change it, or use another tenant.`)
	}
	// A mistyped key of a few letters would match ordinary words. No real one is so short.
	if len(c.Key) >= 8 {
		text = strings.ReplaceAll(text, c.Key, "(hidden)")
	}
	return auditText(tokenLike.ReplaceAllString(text, "(hidden)"))
}
