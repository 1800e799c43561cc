package database

import (
	"encoding/binary"
	"errors"
	"hash/crc32"

	"google.golang.org/protobuf/encoding/protowire"
)

// A redo log is a row of frames, each written at once: a CRC-32C of the rest of the frame, a generation and the length of the body,
// as big-endian 32-bit numbers, and then the body. That has these protobuf fields, which spell out statements one after another.
const (
	fieldQuery protowire.Number = iota + 1 // holds for the statements that follow
	fieldText
	fieldBytes
	fieldInteger
	fieldRun // ends a statement's arguments
)

const frameHead = 12

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	errBadRedo = errors.New("a frame has the right checksum and is not one that Postern writes")
)

// redo is the statements of one transaction, as a frame's body.
type redo struct {
	body  []byte
	query string
}

// add reports false if an argument has a type that the log cannot hold.
func (r *redo) add(query string, args []any) bool {
	b := r.body
	if query != r.query {
		b, r.query = protowire.AppendString(protowire.AppendTag(b, fieldQuery, protowire.BytesType), query), query
	}
	for _, arg := range args {
		switch value := arg.(type) {
		case string:
			b = protowire.AppendString(protowire.AppendTag(b, fieldText, protowire.BytesType), value)
		case []byte:
			if value == nil { // which is NULL
				return false
			}
			b = protowire.AppendBytes(protowire.AppendTag(b, fieldBytes, protowire.BytesType), value)
		case int64:
			b = protowire.AppendVarint(protowire.AppendTag(b, fieldInteger, protowire.VarintType), uint64(value))
		default:
			return false
		}
	}
	r.body = protowire.AppendVarint(protowire.AppendTag(b, fieldRun, protowire.VarintType), 0)
	return true
}

func appendFrame(log []byte, generation int32, body []byte) []byte {
	start := len(log)
	log = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(log, uint64(uint32(generation))), uint32(len(body)))
	log = append(log, body...)
	binary.BigEndian.PutUint32(log[start:], crc32.Checksum(log[start+4:], castagnoli))
	return log
}

// replay runs the statements of a log, up to the first frame that is torn or of another generation. It returns the frames that it ran.
func replay(log []byte, generation int32, run func(query string, args []any) error) ([]byte, error) {
	at := 0
	for rest := log; len(rest) >= frameHead; rest = log[at:] {
		size := frameHead + int64(binary.BigEndian.Uint32(rest[8:]))
		if size > int64(len(rest)) || int32(binary.BigEndian.Uint32(rest[4:])) != generation || binary.BigEndian.Uint32(rest) != crc32.Checksum(rest[4:size], castagnoli) {
			break
		}
		if err := replayBody(rest[frameHead:size], run); err != nil {
			return nil, err
		}
		at += int(size)
	}
	return log[:at], nil
}

func replayBody(body []byte, run func(query string, args []any) error) error {
	var query string
	var args []any
	for len(body) > 0 {
		field, _, size := protowire.ConsumeField(body)
		if size < 0 {
			return errBadRedo
		}
		_, _, tag := protowire.ConsumeTag(body)
		data, _ := protowire.ConsumeBytes(body[tag:size])
		switch field {
		case fieldQuery:
			query = string(data)
		case fieldText:
			args = append(args, string(data))
		case fieldBytes:
			args = append(args, data)
		case fieldInteger:
			number, _ := protowire.ConsumeVarint(body[tag:size])
			args = append(args, int64(number))
		case fieldRun:
			if err := run(query, args); err != nil {
				return err
			}
			args = nil
		default:
			return errBadRedo
		}
		body = body[size:]
	}
	return nil
}
