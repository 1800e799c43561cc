package bus

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/minio/highwayhash"
)

// Whatever follows a user's record in a block, the block is refused or that record is blank, and a second pass changes nothing.
func FuzzBlock(f *testing.F) {
	var key [32]byte
	record := func(subject, body string) []byte {
		le := binary.LittleEndian
		head := le.AppendUint32(nil, uint32(recordHead+len(subject)+len(body)+recordSum))
		head = le.AppendUint16(le.AppendUint64(le.AppendUint64(head, 1), 2), uint16(len(subject)))
		return le.AppendUint64(append(head, subject+body...), highwayhash.Sum64(slices.Concat(head[4:20], []byte(subject+body)), key[:]))
	}
	first := record("ann.x", "secret")
	f.Add([]byte{})
	f.Add(slices.Concat(record("bob.x", "kept"), first))
	f.Fuzz(func(t *testing.T, rest []byte) {
		block := slices.Concat(first, rest)
		if err := blankRecords(block, key, []byte("ann.")); err != nil {
			if len(rest) == 0 {
				t.Fatal(err)
			}
			return
		}
		if bytes.Contains(block[:len(first)], []byte("secret")) || !bytes.Contains(rest, []byte("ann.")) && !bytes.Equal(block[len(first):], rest) {
			t.Fatalf("the block became %q", block)
		}
		if again := slices.Clone(block); blankRecords(again, key, []byte("ann.")) != nil || !bytes.Equal(again, block) {
			t.Fatalf("%q became %q", block, again)
		}
	})
}
