package auditlog_test

import (
	"bytes"
	"crypto/ed25519"
	"encoding/json"
	"slices"
	"testing"
	"unicode/utf8"

	"golang.org/x/mod/sumdb/tlog"
	"google.golang.org/protobuf/proto"

	auditv1 "github.com/postern/postern/gen/postern/audit/v1"
	"github.com/postern/postern/internal/auditlog"
)

// No text in one field can pass for another, whether the leaf is parsed or searched.
func FuzzLeafFields(f *testing.F) {
	f.Add(`","userId":"eve`, `userId":`, "ann")
	f.Add(`\`, `"userId`, `a\"b`)
	f.Add("userId", ":", "")
	f.Fuzz(func(t *testing.T, agent, entry, user string) {
		if !utf8.ValidString(agent) || !utf8.ValidString(entry) || !utf8.ValidString(user) {
			t.Skip("protobuf carries only UTF-8")
		}
		event := &auditv1.Event{AgentId: agent, Scope: []string{entry, agent}, UserId: user}
		leaf := auditlog.AppendLeaf(nil, event)
		if parsed, err := auditlog.ParseLeaf(leaf); err != nil || !proto.Equal(parsed, event) {
			t.Fatalf("%s is parsed as %v, %v", leaf, parsed, err)
		}
		var members map[string]json.RawMessage
		if err := json.Unmarshal(leaf, &members); err != nil {
			t.Fatal(err)
		}
		for _, name := range []string{"agentId", "type", "userId"} {
			if found := auditlog.KeyOf(name).In(leaf); !bytes.Equal(found, members[name]) {
				t.Fatalf("the search for %s in %s finds %s", name, leaf, found)
			}
		}
	})
}

// However an export is changed, it verifies only with the events that were signed.
func FuzzExport(f *testing.F) {
	signer, err := auditlog.NewSigner(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)), "acme")
	if err != nil {
		f.Fatal(err)
	}
	var tree auditlog.Frontier
	var signed []string
	var lines []byte
	for i, user := range []string{"ann", "bob", "cy"} {
		leaf := auditlog.AppendLeaf(nil, &auditv1.Event{Index: new(uint64(i)), TenantId: "acme", Type: auditlog.TypeCall, UserId: user})
		hash := tlog.RecordHash(leaf)
		tree.Append(hash, nil)
		signed, lines = append(signed, string(leaf)), auditlog.Entry{Index: int64(i), Hash: hash[:], Leaf: leaf}.AppendLine(lines)
	}
	checkpoint, err := signer.Checkpoint(tree.Tree())
	if err != nil {
		f.Fatal(err)
	}
	header, _ := json.Marshal(auditlog.Header{Format: auditlog.Format, Checkpoint: checkpoint, VerifierKey: signer.VerifierKey})
	verify := func(file []byte) (leaves []string, err error) {
		reader, err := auditlog.NewReader(bytes.NewReader(file))
		if err != nil {
			return nil, err
		}
		_, err = auditlog.Verify(reader.Header, func() (auditlog.Entry, error) {
			entry, err := reader.Next()
			if _, _ = auditlog.ParseLeaf(entry.Leaf); err == nil {
				leaves = append(leaves, string(entry.Leaf))
			}
			return entry, err
		}, auditlog.Trust{VerifierKeys: []string{signer.VerifierKey}}, func(int64, int64) {})
		return leaves, err
	}
	file := slices.Concat(header, []byte("\n"), lines)
	if _, err := verify(file); err != nil {
		f.Fatal(err)
	}
	f.Add(file)
	f.Add(bytes.Replace(file, []byte("bob"), []byte("eve"), 1))
	f.Fuzz(func(t *testing.T, file []byte) {
		if leaves, err := verify(file); err == nil && !slices.Equal(leaves, signed) {
			t.Fatalf("verified with the events %q", leaves)
		}
	})
}
