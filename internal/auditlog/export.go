package auditlog

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/go-json-experiment/json"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/postern/postern/internal/wire"
)

// Format marks an export's first line.
const Format = "postern.audit/1"

// maxLine holds an event of NATS's whole 1 MiB with every byte escaped.
const maxLine = 8 << 20

// Header is an export's first line.
type Header struct {
	Format      string `json:"format"`
	Checkpoint  string `json:"checkpoint"`
	VerifierKey string `json:"verifierKey"`
	// Pruned entries at the log's start are gone. PrunedHashes is the Frontier of their tree.
	Pruned       int64  `json:"pruned,omitzero"`
	PrunedHashes []byte `json:"prunedHashes,omitempty"`
	// Problem is why the service would not sign a later checkpoint.
	Problem string `json:"problem,omitempty"`
}

// AppendLine appends the entry as a line of an export.
func (e Entry) AppendLine(line []byte) []byte {
	line = strconv.AppendInt(append(line, `{"index":`...), e.Index, 10)
	line = append(base64.StdEncoding.AppendEncode(append(line, `,"hash":"`...), e.Hash), '"')
	switch {
	case len(e.Leaf) == 0:
	case wire.Raw(e.Leaf).IsValid() && !bytes.ContainsAny(e.Leaf, "\r\n"):
		line = append(append(line, `,"event":`...), e.Leaf...)
	default: // a damaged leaf is evidence too, and must not break the line
		line = wire.AppendString(append(line, `,"event":`...), e.Leaf)
	}
	return append(line, "}\n"...)
}

// Reader reads an export.
type Reader struct {
	Header Header
	lines  *bufio.Scanner
	line   int
	next   int64
}

// NewReader reads the header.
func NewReader(file io.Reader) (*Reader, error) {
	r := &Reader{lines: bufio.NewScanner(file)}
	r.lines.Buffer(make([]byte, 64<<10), maxLine)
	line, err := r.readLine()
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if json.Unmarshal(bytes.TrimPrefix(line, []byte("\uFEFF")), &r.Header) != nil || r.Header.Format != Format {
		return nil, fmt.Errorf("it does not start with a %s header in UTF-8; only the JSON Lines of `postern audit export` can be verified", Format)
	}
	return r, nil
}

func (r *Reader) readLine() ([]byte, error) {
	for r.lines.Scan() {
		if r.line++; len(bytes.TrimSpace(r.lines.Bytes())) > 0 {
			return r.lines.Bytes(), nil
		}
	}
	if err := r.lines.Err(); err != nil {
		return nil, fmt.Errorf("line %d: %w", r.line+1, err)
	}
	return nil, io.EOF
}

// Next returns the next entry, or io.EOF.
func (r *Reader) Next() (Entry, error) {
	line, err := r.readLine()
	if err != nil {
		return Entry{}, err
	}
	var read struct {
		Index int64    `json:"index"`
		Hash  []byte   `json:"hash"`
		Event wire.Raw `json:"event"`
	}
	if json.Unmarshal(line, &read, json.RejectUnknownMembers(true)) != nil {
		return Entry{}, Tampered("entry %d was changed or cut short: line %d is not an entry", r.next, r.line)
	}
	r.next++
	// A tool that spaces or sorts JSON in its own way has changed no event.
	if hash := tlog.RecordHash(read.Event); len(read.Event) > 0 && !bytes.Equal(hash[:], read.Hash) {
		_ = read.Event.Canonicalize() // on failure it stays as it is, and fails the check
	}
	return Entry{Index: read.Index, Hash: read.Hash, Leaf: read.Event}, nil
}
