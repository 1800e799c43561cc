package auditlog

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"golang.org/x/mod/sumdb/tlog"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	auditv1 "github.com/postern/postern/gen/postern/audit/v1"
	"github.com/postern/postern/internal/wire"
)

// Logs that exist were hashed in this form. If this test fails, the code is wrong.
func TestALeafKeepsItsBytes(t *testing.T) {
	got := AppendLeaf(nil, &auditv1.Event{
		Id: "ev_1", Type: TypeCall, At: timestamppb.New(time.Date(2026, 1, 31, 9, 0, 0, 0, time.UTC)), TenantId: "demo", Index: new(uint64(0)),
		UserId: "é\x00\n\"<\u2028😀", DurationMs: new(uint32(0)), Late: true, Scope: []string{"b", ""}, Traceparent: "not stored",
	})
	want := `{"at":"2026-01-31T09:00:00.000Z","durationMs":0,"id":"ev_1","index":0,"late":true,"scope":["b",""],` +
		`"tenantId":"demo","type":"surface.call","userId":"é\u0000\n\"<` + "\u2028" + `😀"}`
	if string(got) != want {
		t.Fatalf("got  %s\nwant %s", got, want)
	}
}

func TestEveryFieldOfAnEventIsStoredOrKnownNotToBe(t *testing.T) {
	all := (&auditv1.Event{}).ProtoReflect().Descriptor().Fields()
	var want []string
	for i := range all.Len() {
		if name := all.Get(i).JSONName(); name != "traceparent" {
			want = append(want, name)
		}
	}
	if slices.Sort(want); !slices.Equal(Names(), want) {
		t.Fatalf("a leaf has %v\nan event has %v", Names(), want)
	}
}

func TestLeavesAreCanonicalAndReadBackWhateverTheyHold(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"", "a", `"`, `\`, `","userId":"x`, `"index":7`, "\x00", "\x7f", "\t", "é", "😀", "}", ","}
	text := func() string { return pieces[random.IntN(len(pieces))] + pieces[random.IntN(len(pieces))] }
	for range 500 {
		event := &auditv1.Event{
			Index: new(random.Uint64N(1 << 40)), Count: random.Uint32N(3), PrunedBefore: random.Uint64N(3), Late: random.IntN(2) == 0,
			At: timestamppb.New(time.UnixMilli(random.Int64N(1 << 42))), Scope: []string{text(), text()},
		}
		for _, field := range fields {
			if value, ok := field.of(event).(*string); ok {
				*value = text()
			}
		}
		leaf := AppendLeaf(nil, event)
		canonical := wire.Raw(bytes.Clone(leaf))
		if err := canonical.Canonicalize(); err != nil || !bytes.Equal(canonical, leaf) {
			t.Fatalf("not RFC 8785 (%v): %s", err, leaf)
		}
		if read, err := ParseLeaf(leaf); err != nil || !proto.Equal(read, event) {
			t.Fatalf("%s was read as %v (%v)", leaf, read, err)
		}
		user, _ := wire.String(KeyOf("userId").In(leaf))
		if user != event.GetUserId() || string(indexKey.In(leaf)) != strconv.FormatUint(event.GetIndex(), 10) {
			t.Fatalf("found the user %q and the index %s in %s", user, indexKey.In(leaf), leaf)
		}
	}
}

func TestAFrontierHasTheRootThatTlogComputes(t *testing.T) {
	var stored []tlog.Hash
	tree := tlog.HashReaderFunc(func(indexes []int64) (hashes []tlog.Hash, _ error) {
		for _, index := range indexes {
			hashes = append(hashes, stored[index])
		}
		return hashes, nil
	})
	var frontier Frontier
	for size := range int64(300) {
		want, _ := tlog.TreeHash(size, tree)
		read, _ := ReadFrontier(size, tree)
		parsed, err := ParseFrontier(size, frontier.Bytes())
		if err != nil || frontier.Tree().Hash != want || read.Tree().Hash != want || parsed.Tree().Hash != want {
			t.Fatalf("wrong root at size %d (%v)", size, err)
		}
		leaf := strconv.AppendInt(nil, size, 10)
		hashes, _ := tlog.StoredHashes(size, leaf, tree)
		stored = append(stored, hashes...)
		frontier.Append(tlog.RecordHash(leaf), func(node Node) {
			if stored[tlog.StoredHashIndex(node.Level, node.N)] != node.Hash {
				t.Fatalf("wrong node %+v", node)
			}
		})
	}
}
