package kept_test

import (
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	delegationv1 "github.com/postern/postern/gen/postern/delegation/v1"
	"github.com/postern/postern/internal/kept"
)

func tokenOf(session string, scope ...string) *delegationv1.Authority {
	return &delegationv1.Authority{Credential: &delegationv1.Credential{SessionId: session, Scope: scope}}
}

func TestWhatEndsATokenAlsoEndsOneThatIsBeingRead(t *testing.T) {
	for name, end := range map[string]func(*kept.Tokens){
		"a change":            func(m *kept.Tokens) { m.Changing([]string{"other", "session"})() },
		"a clearing":          (*kept.Tokens).Clear,
		"its time running on": func(*kept.Tokens) { time.Sleep(time.Minute) },
	} {
		synctest.Test(t, func(t *testing.T) {
			m := kept.New()
			read := m.Now()
			if m.Keep("early", tokenOf("session"), read, time.Minute); m.Get("early") == nil {
				t.Fatal("a token is not kept")
			}
			end(m)
			m.Keep("late", tokenOf("session"), read, time.Minute)
			m.Keep("fresh", tokenOf("session"), m.Now(), time.Minute)
			if m.Get("early") != nil || m.Get("late") != nil || m.Get("fresh") == nil {
				t.Errorf("after %s: early %v, late %v, fresh %v", name, m.Get("early"), m.Get("late"), m.Get("fresh"))
			}
		})
	}
}

func TestWhatIsReadDuringACommitIsNotKept(t *testing.T) {
	m := kept.New()
	done := m.Changing([]string{"session"})
	m.Keep("hash", tokenOf("session"), m.Now(), time.Hour)
	during := m.Get("hash")
	if done(); during != nil || m.Get("hash") != nil {
		t.Errorf("during it %v, and after it %v", during, m.Get("hash"))
	}
}

func TestTheOldestTokensMakeRoom(t *testing.T) {
	m, large := kept.New(), tokenOf("session", strings.Repeat("x", 1<<20))
	for i := range 20 {
		m.Keep(strconv.Itoa(i), large, m.Now(), time.Hour)
	}
	if m.Get("0") != nil || m.Get("19") == nil {
		t.Error("the first of 20 MiB is kept, or the last is not")
	}
}
