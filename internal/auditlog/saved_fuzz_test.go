package auditlog

import (
	"crypto/ed25519"
	"strings"
	"testing"

	"golang.org/x/mod/sumdb/tlog"
)

// However the file of a saved checkpoint is changed, it opens only as the tree that was signed.
func FuzzSavedCheckpoint(f *testing.F) {
	signer, err := NewSigner(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)), "acme")
	if err != nil {
		f.Fatal(err)
	}
	tree := tlog.Tree{N: 1, Hash: tlog.RecordHash([]byte("leaf"))}
	signed, err := signer.Checkpoint(tree)
	if err != nil {
		f.Fatal(err)
	}
	open := func(text string) (Checkpoint, error) {
		return openSaved(text, Origin("acme"), []string{signer.VerifierKey})
	}
	for _, text := range []string{signed, "\ufeff\n" + strings.ReplaceAll(signed, "\n", " \r\n")} {
		if _, err := open(text); err != nil {
			f.Fatal(err)
		}
		f.Add(text)
	}
	f.Add(strings.Replace(signed, "\n1\n", "\n2\n", 1))
	f.Fuzz(func(t *testing.T, text string) {
		if saved, err := open(text); err == nil && saved != (Checkpoint{Origin("acme"), tree}) {
			t.Fatalf("it opens as %+v", saved)
		}
	})
}
