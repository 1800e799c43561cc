package delegation_test

import (
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	v1 "github.com/postern/postern/gen/postern/delegation/v1"
	"github.com/postern/postern/internal/bus"
	"github.com/postern/postern/internal/bus/bustest"
	"github.com/postern/postern/internal/database"
	"github.com/postern/postern/internal/database/databasetest"
	. "github.com/postern/postern/internal/node/backendtest" //nolint:revive // a test's vocabulary
	"github.com/postern/postern/internal/node/nodetest"
	"github.com/postern/postern/internal/token"
)

// borrower plays a surface replica. It confirms a recall unless onRecall returns false.
type borrower struct {
	rig
	address string
}

func newBorrower(t *testing.T, onRecall func(b borrower, sessions []string) bool) borrower {
	config := nodetest.Config(t, databasetest.Postgres(t), "delegation")
	config.Bus.URL = "nats://" + bustest.Start(t, "").Addr
	link := Must(bus.Open(bus.Config{URL: config.Bus.URL, Service: "surface"}, slog.New(slog.DiscardHandler)))(t)
	t.Cleanup(link.Close)
	b := borrower{start(t, config), link.NewInbox()}
	Must(link.Subscribe(b.address, func(recall *nats.Msg) {
		if len(recall.Data) == 0 || onRecall(b, strings.Fields(string(recall.Data))) {
			_ = recall.Respond(nil)
		}
	}))(t)
	return b
}

// lease returns the time until which the borrower may answer from memory.
func (b borrower) lease() (until time.Time) {
	nodetest.Eventually(b.T, "a lease is given", func() bool {
		asked := time.Now()
		ms := Must(b.authority().Borrow(b.T.Context(), &v1.BorrowRequest{Address: b.address}))(b.T).GetLeaseMs()
		until = asked.Add(time.Duration(ms) * time.Millisecond)
		return ms > 0
	})
	return until
}

func (b borrower) check(secret string) (standing v1.Standing, lent time.Duration) {
	response, err := b.authority().Verify(b.T.Context(), &v1.VerifyRequest{TokenHashes: []string{"unknown", token.Hash(secret)}, Borrow: true})
	if err != nil || response.GetLentMs()[0] != 0 {
		b.T.Errorf("the answer is %v, %v", response, err)
		return 0, 0
	}
	return response.GetTokens()[1].GetStanding(), time.Duration(response.GetLentMs()[1]) * time.Millisecond
}

func TestATokenIsRecalledBeforeItChangesAndIsNotLentMeanwhile(t *testing.T) {
	t.Parallel()
	type loan struct {
		secret string
		until  time.Time
	}
	var loans, lentOnRecall sync.Map // by session
	b := newBorrower(t, func(b borrower, sessions []string) bool {
		if held, ok := loans.Load(strings.Join(sessions, " ")); ok {
			// Until the lease ends, the change cannot have committed without this confirmation.
			if _, lent := b.check(held.(loan).secret); time.Now().Before(held.(loan).until) {
				lentOnRecall.Store(sessions[0], lent > 0)
			}
		}
		return true
	})
	ctx := t.Context()
	for name, change := range map[string]func(p *v1.PairResponse, session string){
		"rotating": func(p *v1.PairResponse, _ string) {
			Must(b.authority().RotatePaired(ctx, &v1.RotatePairedRequest{TokenHash: token.Hash(p.GetToken())}))(t)
		},
		"revoking": func(_ *v1.PairResponse, session string) {
			Must(b.authority().End(ctx, &v1.EndRequest{TenantId: "acme", Target: &v1.EndRequest_SessionId{SessionId: session}}))(t)
		},
		"moving": func(_ *v1.PairResponse, session string) {
			Must(b.authority().Rebind(ctx, &v1.RebindRequest{
				TenantId: "acme", SessionId: session, FromPageSessionId: "page", ToPageSessionId: "other", ExpiresAt: time.Now().Add(time.Hour).UnixMilli(),
			}))(t)
		},
	} {
		// A machine that stalls can let the lease end first, and then nothing need be recalled.
		nodetest.Eventually(t, name+" recalls its session", func() bool {
			paired := b.pair("page")
			session := paired.GetAuthority().GetCredential().GetSessionId()
			if standing, lent := b.check(paired.GetToken()); standing != v1.Standing_STANDING_LIVE || lent <= 0 {
				t.Fatalf("a new token is %v, and lent for %v", standing, lent)
			}
			loans.Store(session, loan{paired.GetToken(), b.lease()})
			change(paired, session)
			lent, recalled := lentOnRecall.Load(session)
			if lent == true {
				t.Errorf("%s: a token was lent after its recall", name)
			}
			return recalled
		})
	}
}

func TestAChangeOutlastsTheLeaseOfABorrowerThatHasNotConfirmed(t *testing.T) {
	t.Parallel()
	b := newBorrower(t, func(borrower, []string) bool { return false })
	outside := Must(database.Open(t.Context(), b.db, "delegation"))(t)
	defer outside.Close()
	spend := func(secret string) error {
		_, err := outside.Exec(t.Context(), `UPDATE credentials SET spent_at = {now} WHERE token_hash = $1`, token.Hash(secret))
		return err
	}
	Must(outside.Exec(t.Context(), `INSERT INTO borrowers VALUES ('a stalled one', 0)`))(t)
	ends := map[string]func(secret string) error{
		"a revocation": func(secret string) error {
			_, err := b.revoke(secret)
			return err
		},
		"a writer that knows of no loans": spend,
		"one that first waits for another's renewal": func(secret string) error {
			Must(outside.Exec(t.Context(), `UPDATE borrowers SET ends_at = {now} + 1000 WHERE address = 'a stalled one'`))(t)
			b.lease()
			spent := make(chan error, 1)
			err := outside.Write(t.Context(), func(tx *database.Tx) error {
				_, err := tx.Exec(`SELECT FROM borrowers WHERE address = 'a stalled one' {lock}`)
				go func() { spent <- spend(secret) }()
				time.Sleep(1500 * time.Millisecond)
				return err
			})
			return errors.Join(err, <-spent)
		},
	}
	for _, name := range slices.Sorted(maps.Keys(ends)) {
		secret, ended := b.issue("agent").GetToken(), make(chan error, 1)
		until := b.lease()
		go func() { ended <- ends[name](secret) }()
		// It goes on renewing, as one does that has only lost its recalls. A lease that begins after a gap has no tokens.
		for unbroken := true; len(ended) == 0; time.Sleep(20 * time.Millisecond) {
			asked := time.Now()
			ms := Must(b.authority().Borrow(t.Context(), &v1.BorrowRequest{Address: b.address}))(t).GetLeaseMs()
			if unbroken = unbroken && time.Now().Before(until); unbroken && ms > 0 {
				until = asked.Add(time.Duration(ms) * time.Millisecond)
			}
		}
		// The database's clock is read in whole milliseconds.
		if err, early := <-ended, time.Until(until); err != nil || early > time.Millisecond {
			t.Errorf("%s gave %v, %v before the lease was over", name, err, early)
		}
		if standing, lent := b.check(secret); standing != v1.Standing_STANDING_REVOKED || lent > 0 {
			t.Errorf("after %s the token is %v, and lent for %v", name, standing, lent)
		}
	}
}

func TestNeitherALoanNorAUseHoldsUpAnything(t *testing.T) {
	t.Parallel()
	b, ctx := newBorrower(t, nil), t.Context()
	outside := Must(database.Open(ctx, b.db, "delegation"))(t)
	defer outside.Close()
	secret := b.issue("agent").GetToken()
	Must(outside.Exec(ctx, `INSERT INTO borrowers VALUES ('a silent one', {now} + 3600000)`))(t)
	err := outside.Write(ctx, func(tx *database.Tx) error {
		if free := Must(database.Strings(tx.Query(`SELECT unnest(lendable($1))`, []string{token.Hash(secret)})))(t); len(free) != 1 {
			t.Errorf("these can be lent: %v", free)
		}
		_, err := outside.Exec(ctx, `UPDATE delegations SET ends_at = ends_at + 1`)
		return err
	})
	if err != nil {
		t.Errorf("putting off the end, while a loan's transaction is open: %v", err)
	}
}

func TestNoLoanOutlastsItsTokenAndNoStrangerGetsALease(t *testing.T) {
	t.Parallel()
	b, ctx := newBorrower(t, nil), t.Context()
	brief := Must(b.rpc().Issue(ctx, &v1.IssueRequest{AgentId: "brief", Scope: []string{"orders"}, TtlMs: new(int64(25_000))}))(t)
	if _, lent := b.check(brief.GetToken()); lent <= 0 || lent >= 25*time.Second {
		t.Errorf("a token of 25 s is lent for %v", lent)
	}
	if ms := Must(b.authority().Borrow(ctx, &v1.BorrowRequest{Address: b.address + "x"}))(t).GetLeaseMs(); ms != 0 {
		t.Errorf("an inbox that nobody reads has a lease of %d ms", ms)
	}
	for _, address := range []string{"", bus.AuditSubject, b.address + " other", "postern.internal.inbox.surface.*"} {
		if code := Code(b.authority().Borrow(ctx, &v1.BorrowRequest{Address: address})); code != invalid {
			t.Errorf("%q gives %q", address, code)
		}
	}
}
