package bus

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/minio/highwayhash"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/postern/postern/internal/events"
)

// EachEvent visits a user's events in the family's stream, from a sequence number on, for as long as visit returns true.
func (b *Bus) EachEvent(ctx context.Context, family events.Family, tenant, user string, from uint64, visit func(sequence uint64, body []byte) bool) error {
	defer b.keepOpen()()
	stream, err := b.JetStream.Stream(ctx, family.Stream)
	for err == nil {
		var event *jetstream.RawStreamMsg
		if event, err = stream.GetMsg(ctx, from, jetstream.WithGetMsgSubject(family.Subject(tenant, user, ">"))); err == nil {
			if from = event.Sequence + 1; !visit(event.Sequence, event.Data) {
				return nil
			}
		}
	}
	if errors.Is(err, jetstream.ErrMsgNotFound) || errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil
	}
	return fmt.Errorf("read the stream %s: %w", family.Stream, err)
}

// EraseEvents removes a user's events from the family's stream, and from the embedded server's files.
func (b *Bus) EraseEvents(ctx context.Context, family events.Family, tenant, user string) (removed int, err error) {
	ctx, done := b.alone(ctx)
	defer done()
	subjects := family.Subject(tenant, user, ">")
	stream, err := b.JetStream.Stream(ctx, family.Stream)
	if err != nil {
		return 0, fmt.Errorf("find the stream %s: %w", family.Stream, err)
	}
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(subjects))
	if err == nil && len(info.State.Subjects) > 0 {
		for _, count := range info.State.Subjects {
			removed += int(count)
		}
		err = stream.Purge(ctx, jetstream.WithPurgeSubject(subjects))
	}
	if err == nil && b.embedded != nil {
		err = b.embedded.scrub(family.Stream, []byte(family.Subject(tenant, user, "")), removed > 0)
	}
	if err != nil {
		return 0, fmt.Errorf("erase events from the stream %s: %w", family.Stream, err)
	}
	return removed, nil
}

// scrub overwrites the removed messages whose subjects start with prefix. The caller holds e.mu.
//
// NATS leaves the bytes of a message that was purged or has expired in its block, and its subject in an index. Its secure delete
// takes only messages that are still in the stream, and writes the whole block again for each. So this does what that does,
// to all at once, while the streams are closed.
func (e *embedded) scrub(stream string, prefix []byte, surely bool) (err error) {
	dir := filepath.Join(e.storeDir(), "jetstream", account, "streams", stream, "msgs")
	names, err := filesWith(dir, prefix)
	if err != nil || len(names) == 0 && !surely {
		return err
	}
	e.open.Lock()
	defer e.open.Unlock()
	if err := e.ShutdownJetStream(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, e.openStreams()) }()
	// The index, which NATS makes again, has a checksum of the last block. Anything else is what a crash has left.
	if err := os.RemoveAll(filepath.Join(dir, "index.db")); err != nil {
		return err
	}
	for _, name := range names {
		if number, isBlock := strings.CutSuffix(name, ".blk"); isBlock {
			err = e.rewrite(filepath.Join(dir, name), sha256.Sum256([]byte(stream+"-"+number)), prefix)
		} else {
			err = os.Remove(filepath.Join(dir, name))
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func filesWith(dir string, text []byte) (names []string, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		data, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		if bytes.Contains(data, text) {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

// A block is a row of records: the length (4 bytes), sequence number (8), time (8) and subject's length (2),
// then the subject, the headers behind their length (4), the body, and a checksum (8).
const (
	recordHead = 22
	recordSum  = 8
	hasHeaders = 1 << 31
	isErased   = 1 << 63
)

var errBlock = errors.New("a block of the stream is not laid out as expected")

// rewrite replaces a block with one in which the records of those subjects are blank, and marked as erased.
func (e *embedded) rewrite(path string, key [32]byte, prefix []byte) error {
	block, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := blankRecords(block, key, prefix); err != nil {
		return err
	}
	draft, err := os.OpenFile(filepath.Join(e.storeDir(), "block.new"), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = draft.Write(block)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return errors.Join(err, os.Remove(draft.Name()))
	}
	if err := os.Rename(draft.Name(), path); err != nil {
		return err
	}
	if folder, err := os.Open(filepath.Dir(path)); err == nil {
		_, _ = folder.Sync(), folder.Close() // Windows syncs no folder
	}
	return nil
}

func blankRecords(block []byte, key [32]byte, prefix []byte) error {
	le := binary.LittleEndian
	sum := func(record, content []byte) uint64 {
		return highwayhash.Sum64(slices.Concat(record[4:20], content), key[:])
	}
	for rest := block; len(rest) > 0; {
		if len(rest) < recordHead {
			return errBlock
		}
		length, subject := int(le.Uint32(rest)&^hasHeaders), int(le.Uint16(rest[20:]))
		headers := int(le.Uint32(rest)/hasHeaders) * 4
		if length > len(rest) || length < recordHead+subject+headers+recordSum {
			return errBlock
		}
		record, content, checksum := rest[:length], rest[recordHead:length-recordSum], rest[length-recordSum:length]
		if rest = rest[length:]; !bytes.HasPrefix(content[:subject], prefix) {
			continue
		}
		// If a later NATS sums otherwise, it would cut the block off at our record.
		if sum(record, slices.Concat(content[:subject], content[subject+headers:])) != le.Uint64(checksum) {
			return errBlock
		}
		le.PutUint32(record, uint32(length))
		le.PutUint64(record[4:], le.Uint64(record[4:])|isErased)
		clear(record[12:])
		le.PutUint64(checksum, sum(record, content))
	}
	return nil
}
