package socket

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/postern/postern/internal/membudget"
	"github.com/postern/postern/services/surface/internal/pages"
)

// echo serves sockets that send each frame back.
func echo(t *testing.T, start func(http.Handler) *httptest.Server) *httptest.Server {
	t.Helper()
	s := Server{Hub: new(pages.Hub), Frames: membudget.New(FrameBudget)}
	server := start(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn, err := s.upgrade(w, r)
		if err != nil {
			t.Error(err)
			return
		}
		conn.listen(func() {}, func() bool {
			frame, why := conn.read()
			for ; frame != nil; frame, why = conn.read() {
				_ = conn.Write(frame.Raw())
			}
			if why != notYet {
				conn.Close(why)
			}
			return why == notYet
		})
	}))
	t.Cleanup(s.Hub.Stop)
	t.Cleanup(server.Close)
	return server
}

func soon(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func TestFramesOfEveryLengthPassBothWays(t *testing.T) {
	for name, start := range map[string]func(http.Handler) *httptest.Server{"plain": httptest.NewServer, "TLS": httptest.NewTLSServer} {
		t.Run(name, func(t *testing.T) {
			ctx, server := soon(t), echo(t, start)
			conn, _, err := websocket.Dial(ctx, server.URL, &websocket.DialOptions{HTTPClient: server.Client()}) //nolint:bodyclose // Dial closes it
			if err != nil {
				t.Fatal(err)
			}
			defer conn.CloseNow() //nolint:errcheck // the test is over
			conn.SetReadLimit(maxFrame)
			for _, around := range []int{0, 40, 110, readBuffer - 30, maxJoined - 20, 1<<16 - 20} {
				for length := around; length < around+40; length++ {
					sent := `{"p":"` + strings.Repeat("x", length) + `"}`
					_ = conn.Write(ctx, websocket.MessageText, []byte(sent))
					if _, got, err := conn.Read(ctx); string(got) != sent {
						t.Fatalf("%d bytes came back for %d: %v", len(got), len(sent), err)
					}
				}
			}
		})
	}
}

// The first bytes of frames.
const (
	text, textBegins, textEnds = 0x81, 0x01, 0x80
	ping, pong                 = 0x89, 0x8a
)

func fromPage(kind byte, payload string) []byte {
	return append([]byte{kind, 0x80 | byte(len(payload)), 0, 0, 0, 0}, payload...)
}

func toPage(kind byte, payload string) []byte {
	return append([]byte{kind, byte(len(payload))}, payload...)
}

// rawPage opens a socket, with early sent along with the request. exchange sends bytes and expects others.
func rawPage(t *testing.T, early []byte) (exchange func(send, want []byte)) {
	t.Helper()
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", echo(t, httptest.NewServer).Listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	_, _ = conn.Write(append([]byte("GET / HTTP/1.1\r\nHost: gateway\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"+
		"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"), early...))
	in := bufio.NewReader(conn)
	if _, err := http.ReadResponse(in, nil); err != nil { //nolint:bodyclose // it has none
		t.Fatal(err)
	}
	return func(send, want []byte) {
		t.Helper()
		_, _ = conn.Write(send)
		got := make([]byte, len(want))
		if _, err := io.ReadFull(in, got); !bytes.Equal(got, want) {
			t.Fatalf("after %q came %q, not %q: %v", send, got, want, err)
		}
	}
}

func TestNoFrameIsLostOrHeldUpByThoseAroundIt(t *testing.T) {
	exchange := rawPage(t, fromPage(text, `{"early":1}`))
	exchange(nil, toPage(text, `{"early":1}`))
	for length := range 2 * headBuffer {
		pad := strings.Repeat("x", length)
		exchange(slices.Concat(fromPage(pong, pad), fromPage(text, `{}`), fromPage(text, `{}`)), slices.Concat(toPage(text, `{}`), toPage(text, `{}`)))
		// The answer to a ping shows that what came before it has been read.
		exchange(slices.Concat(fromPage(textBegins, `{"p"`), fromPage(ping, pad)), toPage(pong, pad))
		exchange(fromPage(textEnds, `:1}`), toPage(text, `{"p":1}`))
		next := fromPage(text, `{"p":2}`)
		exchange(slices.Concat(fromPage(ping, pad), next[:3]), toPage(pong, pad))
		exchange(next[3:], toPage(text, `{"p":2}`))
	}
}

func TestASocketRestsAfterAPingAndAfterAPong(t *testing.T) {
	ctx, exchange := soon(t), rawPage(t, nil)
	for kind, answer := range map[byte][]byte{ping: toPage(pong, "1"), pong: nil} {
		exchange(fromPage(text, `{}`), toPage(text, `{}`))
		exchange(fromPage(kind, "1"), answer)
		for stacks := make([]byte, 1<<20); !bytes.Contains(stacks[:runtime.Stack(stacks, true)], []byte("(*line).await")); time.Sleep(time.Millisecond) {
			if ctx.Err() != nil {
				t.Fatalf("after the frame %#x the socket does not wait on its line", kind)
			}
		}
	}
}
