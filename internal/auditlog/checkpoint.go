package auditlog

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

// Checkpoint is what a signed note says of a log (c2sp.org/tlog-checkpoint).
type Checkpoint struct {
	Origin string
	tlog.Tree
}

// Origin names a tenant's log, and also the key that signs it. A key's name may hold neither spaces nor "+".
func Origin(tenant string) string {
	return "postern/audit/" + strings.ReplaceAll(url.QueryEscape(tenant), "+", "%20")
}

// ParseKey reads an Ed25519 private key in PKCS #8 PEM.
func ParseKey(data []byte) (ed25519.PrivateKey, error) {
	if block, _ := pem.Decode(data); block != nil {
		parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes)
		if key, ok := parsed.(ed25519.PrivateKey); ok {
			return key, nil
		}
	}
	return nil, errors.New("is not an unencrypted Ed25519 private key in PEM; make one with `openssl genpkey -algorithm ed25519`")
}

// Signer signs one tenant's checkpoints.
type Signer struct {
	note.Verifier
	// VerifierKey is the public key, as c2sp.org/signed-note spells it.
	VerifierKey string
	key         ed25519.PrivateKey
}

// NewSigner returns the tenant's Signer.
func NewSigner(key ed25519.PrivateKey, tenant string) (*Signer, error) {
	public, err := note.NewEd25519VerifierKey(Origin(tenant), key.Public().(ed25519.PublicKey))
	if err != nil {
		return nil, err
	}
	verifier, err := note.NewVerifier(public)
	return &Signer{Verifier: verifier, VerifierKey: public, key: key}, err
}

// Sign implements note.Signer.
func (s *Signer) Sign(message []byte) ([]byte, error) { return ed25519.Sign(s.key, message), nil }

// Checkpoint returns the signed note for a tree.
func (s *Signer) Checkpoint(tree tlog.Tree) (string, error) {
	signed, err := note.Sign(&note.Note{Text: fmt.Sprintf("%s\n%d\n%s\n", s.Name(), tree.N, tree.Hash)}, s)
	return string(signed), err
}

var errNotCheckpoint = errors.New("is not a signed checkpoint")

// ParseCheckpoint reads a note without a look at its signature. Its error completes the sentence "The checkpoint …".
func ParseCheckpoint(signed string) (Checkpoint, error) {
	lines := strings.SplitN(signed, "\n", 4)
	if len(lines) < 4 {
		return Checkpoint{}, errNotCheckpoint
	}
	size, badSize := strconv.ParseUint(lines[1], 10, 62)
	root, badRoot := tlog.ParseHash(lines[2])
	if badSize != nil || badRoot != nil {
		return Checkpoint{}, errNotCheckpoint
	}
	return Checkpoint{Origin: lines[0], Tree: tlog.Tree{N: int64(size), Hash: root}}, nil
}

// OpenCheckpoint reads a note that one of the verifier keys must have signed. Its error completes the sentence "The checkpoint …".
func OpenCheckpoint(signed string, verifierKeys ...string) (Checkpoint, error) {
	checkpoint, err := ParseCheckpoint(signed)
	if err != nil {
		return Checkpoint{}, err
	}
	for _, key := range verifierKeys {
		verifier, err := note.NewVerifier(key)
		if err != nil {
			return Checkpoint{}, fmt.Errorf("cannot be checked: %.200q is not a verifier key", key)
		}
		if _, err := note.Open([]byte(signed), note.VerifierList(verifier)); err == nil && verifier.Name() == checkpoint.Origin {
			return checkpoint, nil
		}
	}
	return Checkpoint{}, fmt.Errorf("of %.200q has no valid signature by the key %.400q", checkpoint.Origin, strings.Join(verifierKeys, " or "))
}
