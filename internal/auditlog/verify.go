package auditlog

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/mod/sumdb/tlog"
)

// Trust is what a verifier brings that did not come with the log.
type Trust struct {
	// VerifierKeys may sign. With none, the key that the log names for itself may.
	VerifierKeys []string
	// Saved is the text of an earlier checkpoint, or "".
	Saved string
}

// Report describes a log that verified.
type Report struct {
	Checkpoint
	Pruned int64
	// Saved is the size of the saved checkpoint.
	Saved int64
}

// Verify checks a whole log. next yields its entries and then io.EOF; progress hears of each.
// A log that fails gives a *TamperError, and any other error means that there is no verdict.
func Verify(header Header, next func() (Entry, error), trust Trust, progress func(done, total int64)) (Report, error) {
	keys := trust.VerifierKeys
	if len(keys) == 0 {
		keys = []string{header.VerifierKey}
	}
	signed, err := OpenCheckpoint(header.Checkpoint, keys...)
	if err != nil {
		return Report{}, Tampered("the log's checkpoint %v", err)
	}
	report := Report{Checkpoint: signed}
	var earlier *tlog.Tree
	if trust.Saved != "" {
		saved, err := openSaved(trust.Saved, signed.Origin, keys)
		if err != nil {
			return Report{}, err
		}
		earlier, report.Saved = &saved.Tree, saved.N
	}
	verifier := NewVerifier(Frontier{}, signed.Tree, earlier)
	for done := int64(1); err == nil; done++ {
		var entry Entry
		if entry, err = next(); err == nil {
			err = verifier.Add(entry)
			progress(done, signed.N)
		}
	}
	if errors.Is(err, io.EOF) {
		err = verifier.Finish()
	}
	if err == nil && header.Problem != "" {
		err = Tampered("the signed entries are intact, but the service refuses to sign its log: %q", header.Problem)
	}
	report.Pruned = verifier.Pruned()
	return report, err
}

func openSaved(text, origin string, keys []string) (Checkpoint, error) {
	// The signature is over exact bytes, which editors and shells change at the edges of lines.
	var lines []string
	for line := range strings.Lines(strings.TrimSpace(strings.TrimPrefix(text, "\uFEFF"))) {
		lines = append(lines, strings.TrimSpace(line)+"\n")
	}
	text = strings.Join(lines, "")
	saved, err := ParseCheckpoint(text)
	if err != nil {
		return saved, errors.New("the saved checkpoint is not what `postern audit checkpoint` prints, in UTF-8")
	}
	if saved.Origin != origin {
		return saved, fmt.Errorf("the saved checkpoint is of the log %.200q, and this is %q", saved.Origin, origin)
	}
	if _, err := OpenCheckpoint(text, keys...); err != nil {
		return saved, Tampered("the saved checkpoint %v; if you replaced the signing key, name both with --verifier-key", err)
	}
	return saved, nil
}
