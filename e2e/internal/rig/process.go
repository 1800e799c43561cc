package rig

import (
	"bytes"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Process is a program that a test started. It is killed when the test ends.
type Process struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr buffer
	exited         chan struct{}
}

// Env is the test's environment without any of Postern's settings, and with the given NAME=value pairs.
func Env(pairs ...string) []string {
	inherited := slices.DeleteFunc(os.Environ(), func(pair string) bool {
		return strings.HasPrefix(pair, "POSTERN_") || strings.HasPrefix(pair, "SURFACE_") || strings.HasPrefix(pair, "OTEL_")
	})
	return append(inherited, pairs...)
}

// Postern starts the binary in an empty folder. env adds NAME=value pairs.
func Postern(t testing.TB, env []string, args ...string) *Process {
	t.Helper()
	cmd := exec.Command(Binary(t), args...)
	cmd.Dir, cmd.Env = t.TempDir(), Env(env...)
	return Start(t, cmd)
}

// Start starts any command and keeps its output, which a failed test logs.
func Start(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{t: t, cmd: cmd, exited: make(chan struct{})}
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &p.stdout, &p.stderr, time.Second
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = cmd.Wait() // Wait reports the exit code
		close(p.exited)
	}()
	t.Cleanup(func() {
		p.Kill()
		if t.Failed() {
			output := p.Output()
			t.Logf("%.200s printed:\n%s", cmd, output[max(len(output)-8000, 0):])
		}
	})
	return p
}

// PID is the process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Stdout is the standard output so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Output is the standard output so far, then the standard error.
func (p *Process) Output() string { return p.stdout.String() + p.stderr.String() }

// Expect waits until the output matches the pattern, and returns its last group, or the whole match.
func (p *Process) Expect(pattern string) string {
	p.t.Helper()
	expression := regexp.MustCompile(pattern)
	await(func() bool { return p.Exited() || expression.MatchString(p.Output()) })
	match := expression.FindStringSubmatch(p.Output())
	if match == nil {
		p.t.Fatalf("the output does not match %s", pattern)
	}
	return match[len(match)-1]
}

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Wait waits for the end, and returns the exit code.
func (p *Process) Wait() int {
	p.t.Helper()
	Eventually(p.t, "the process exits", p.Exited)
	return p.cmd.ProcessState.ExitCode()
}

// Exits waits for the end, and fails the test on any other exit code.
func (p *Process) Exits(code int) *Process {
	p.t.Helper()
	if got := p.Wait(); got != code {
		p.t.Fatalf("exit code %d, want %d", got, code)
	}
	return p
}

// Signal sends a signal.
func (p *Process) Signal(signal os.Signal) {
	p.t.Helper()
	if err := p.cmd.Process.Signal(signal); err != nil {
		p.t.Fatal(err)
	}
}

// Stop sends SIGTERM and expects a clean exit.
func (p *Process) Stop() {
	p.t.Helper()
	p.Signal(syscall.SIGTERM)
	p.Exits(0)
}

// Kill ends the process as a crash would.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // it may be gone already
	<-p.exited
}

type buffer struct {
	mu   sync.Mutex
	data bytes.Buffer
}

func (b *buffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.Write(data)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.String()
}
