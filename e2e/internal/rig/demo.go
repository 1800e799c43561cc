package rig

import (
	"os/exec"
	"path/filepath"
	"testing"
)

// Demo is a running `postern demo`.
type Demo struct {
	*Process
	// App and Gateway are addresses. Key is a key of the tenant "demo" with every role.
	App, Gateway, Key string
	DataDir           string

	binary string
	args   []string
}

// StartDemo starts the demo on free ports, with a new data folder.
func StartDemo(t testing.TB) *Demo {
	t.Helper()
	return StartDemoOf(t, Binary(t))
}

// StartDemoOf is StartDemo for another binary.
func StartDemoOf(t testing.TB, binary string) *Demo {
	t.Helper()
	d := &Demo{binary: binary, DataDir: filepath.Join(t.TempDir(), "demo data"), args: []string{"--port=0", "--gateway-port=0"}}
	d.start(t)
	d.args = []string{"--port=" + Port(d.App), "--gateway-port=" + Port(d.Gateway)}
	return d
}

// Port is the port of an address that the demo printed.
func Port(address string) string { return address[len("http://127.0.0.1:"):] }

func (d *Demo) start(t testing.TB) {
	t.Helper()
	cmd := exec.Command(d.binary, append([]string{"demo", "--data-dir", d.DataDir}, d.args...)...)
	cmd.Dir, cmd.Env = t.TempDir(), Env()
	d.Process = Start(t, cmd)
	d.Expect("Ctrl-C")
	d.App, d.Gateway, d.Key = d.Expect(`Open\s+(\S+)`), d.Expect(`Gateway +(\S+)`), d.Expect(`Key +(\S+)`)
}

// Restart stops the demo, and starts it on the same ports and data.
func (d *Demo) Restart() {
	d.t.Helper()
	d.WhileStopped(func() {})
}

// WhileStopped is Restart, with something done in between.
func (d *Demo) WhileStopped(do func()) {
	d.t.Helper()
	d.Stop()
	do()
	d.start(d.t)
}

// SignIn opens the Todo application at an address, and waits until its page is connected to the gateway.
func (tab *Tab) SignIn(app, name string) {
	tab.t.Helper()
	tab.Open(app)
	tab.Type("#name", name+"\r")
	tab.WaitText("[part~=status]", "No agent is connected")
}

// PairingCode presses "Connect an agent", and reads the code.
func (tab *Tab) PairingCode() string {
	tab.t.Helper()
	tab.Click("[part~=connect]")
	return tab.WaitText("[part~=code]", "")
}
