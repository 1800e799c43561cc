package socket

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net"
	"net/http"
	"sync"
	"time"
)

const (
	// readBuffer holds a short frame. A longer one bypasses it, at the price of one more system call.
	readBuffer = 256
	// headBuffer is what the library gets in each direction. It holds a frame's header.
	headBuffer = 16
	// maxJoined is the longest frame that is copied, to leave in one piece with its header.
	maxJoined = 4 << 10
)

// errRest has the library return between two messages, where it would go on waiting.
var errRest = errors.New("no message has begun")

// line is the connection under the WebSocket library. It can be waited on from outside the library, and keeps next to no buffers.
type line struct {
	net.Conn

	reading sync.Mutex // a closing handshake reads while await does
	in      *bufio.Reader

	// The library's own locks guard the rest.
	taken *bufio.Reader // what it has read, and not yet looked at
	rest  bool          // its next read gets errRest
	head  []byte        // the start of the frame that it is writing
}

// await returns once a read would not block, with the error that it would get.
func (l *line) await() error {
	l.reading.Lock()
	defer l.reading.Unlock()
	_, err := l.in.Peek(1)
	return err
}

func (l *line) Read(into []byte) (int, error) {
	if l.rest {
		l.rest = false
		return 0, errRest
	}
	l.reading.Lock()
	defer l.reading.Unlock()
	return l.in.Read(into)
}

// Write gets a frame that is longer than headBuffer in two parts, and joins them.
func (l *line) Write(part []byte) (int, error) {
	// A frame's second byte is the length of what follows, or 126 or 127 for more.
	if l.head == nil && len(part) == headBuffer && 2+int(part[1]) > headBuffer {
		l.head = bytes.Clone(part)
		return len(part), nil
	}
	frame := net.Buffers{part}
	if l.head != nil && len(part) <= maxJoined {
		frame[0] = append(l.head, part...)
	} else if l.head != nil {
		frame = net.Buffers{l.head, part}
	}
	l.head = nil
	_ = l.SetWriteDeadline(time.Now().Add(writeTimeout)) // if that fails, so does the write
	if _, err := frame.WriteTo(l.Conn); err != nil {
		return 0, err
	}
	return len(part), nil
}

// hijacker puts a line in the place of the HTTP server's connection and its two buffers of 4 KiB.
type hijacker struct {
	http.ResponseWriter
	line *line
}

func (w hijacker) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffers, err := http.NewResponseController(w.ResponseWriter).Hijack()
	if err != nil {
		return nil, nil, err
	}
	from := io.Reader(conn)
	if early, _ := buffers.Peek(buffers.Reader.Buffered()); len(early) > 0 {
		from = io.MultiReader(bytes.NewReader(bytes.Clone(early)), conn)
	}
	l := w.line
	l.Conn, l.in, l.taken = conn, bufio.NewReaderSize(from, readBuffer), bufio.NewReaderSize(l, headBuffer)
	return l, bufio.NewReadWriter(l.taken, bufio.NewWriterSize(l, headBuffer)), nil
}
