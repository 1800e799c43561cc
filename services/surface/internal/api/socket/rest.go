package socket

import "github.com/postern/postern/services/surface/internal/pages"

// A goroutine keeps the stack that it has grown, and one that waits inside the library needs twice the smallest.
// So a socket rests after its hello, and after each ping or pong: a new goroutine waits on the line, and the one that has read ends.
// It does not rest after each message, since growing a stack again would slow every call.

// notYet is what a read gives that has met only a ping or a pong.
var notYet = pages.Closing{Reason: "not yet"}

// listen calls read once bytes have come. read goes on until it gets notYet, and is called again unless the socket is no longer open.
// If the line is cut instead, cut comes before the read that says so.
func (s *socket) listen(cut func(), read func() (open bool)) {
	var turn func()
	turn = func() {
		for {
			if s.idle() && s.line.await() != nil {
				_ = s.line.Close()
				cut()
			}
			if !read() || s.hub.Go(turn) {
				return
			}
		}
	}
	s.hub.Go(turn)
}

// idle reports whether the library's next read begins on the line. Once the socket is closed, a handshake has the library's buffer.
func (s *socket) idle() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !s.closed && s.line.taken.Buffered() == 0
}

// restAfterControl is called by the library after a ping or a pong, before it reads on.
func (s *socket) restAfterControl() {
	s.line.rest = s.idle() && s.between
}
