package scope_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/postern/postern/internal/scope"
)

func TestWhatAnEntryCovers(t *testing.T) {
	for entry, ids := range map[string]map[string]bool{
		"add":        {"add": true, "add:x": true, "add@x": true, "add_more": false, "ad": false, "*": false},
		"delete@":    {"delete@": true, "delete@t_1": true, "delete": false, "delete:t_1": false},
		"delete@t_1": {"delete@t_1": true, "delete@t_1:x": true, "delete@": false, "delete@t_10": false},
		"*":          {"*": true, "anything": true},
	} {
		for id, want := range ids {
			if got := (scope.Scope{entry}).Covers(id); got != want {
				t.Errorf("%q covers %q: %v", entry, id, got)
			}
		}
	}
}

// ids is every id of up to four characters from an alphabet small enough for entries to overlap.
func ids() []string {
	all := []string{"a", "b"}
	for i := 0; len(all[i]) < 4; i++ {
		for _, c := range "ab@:" {
			all = append(all, all[i]+string(c))
		}
	}
	return append(all, scope.All)
}

func TestNarrowingNeverWidens(t *testing.T) {
	random, all := rand.New(rand.NewPCG(1, 2)), ids()
	pick := func() (s scope.Scope) {
		for range random.IntN(5) {
			s = append(s, all[random.IntN(1+random.IntN(len(all)))])
		}
		if random.IntN(10) == 0 {
			s = append(s, scope.All)
		}
		return s
	}
	for range 1000 {
		a, b := pick(), pick()
		both, within := a.Intersect(b), a.Outside(b) == ""
		for _, id := range all {
			if both.Covers(id) != (a.Covers(id) && b.Covers(id)) {
				t.Fatalf("%q and %q gave %q, which is wrong about %q", a, b, both, id)
			}
			if within && a.Covers(id) && !b.Covers(id) {
				t.Fatalf("%q is said to be within %q, but only it covers %q", a, b, id)
			}
			if both.Allows(id, "a") && (!a.Allows(id, "a") || !b.Allows(id, "a") || !both.AllowsSomeRow(id)) {
				t.Fatalf("%q and %q gave %q, which allows row a of %q", a, b, both, id)
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(" add ,delete@,add", "delete@t_1")
	f.Add("*,\x00", "")
	f.Fuzz(func(t *testing.T, list, id string) {
		entries := strings.Split(list, ",")
		parsed, err := scope.Parse(entries, 8, 16)
		if err != nil {
			return
		}
		again, err := scope.Parse(parsed, 8, 16)
		if err != nil || !slices.Equal(again, parsed) || parsed.Outside(parsed) != "" {
			t.Fatalf("%q parsed as %q, then as %q with error %v", entries, parsed, again, err)
		}
		if parsed.Covers(id) && !slices.ContainsFunc(parsed, func(entry string) bool { return entry == scope.All || strings.HasPrefix(id, entry) }) {
			t.Fatalf("%q covers %q", parsed, id)
		}
	})
}
