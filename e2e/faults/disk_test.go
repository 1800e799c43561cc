package faults_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

const diskSize = "8G"

// disk is where a system's data lives: a tmpfs of its own that can be shrunk to what it holds, or a file system whose power can be cut.
// Where the test may mount neither, a file-size limit of 0 makes its owner's writes fail instead.
type disk struct {
	t       *testing.T
	system  *system
	owner   string
	mounted bool
	power   *power // or nil
	// strained is the owner's run that has met a full disk, and so may exit.
	strained any
}

// newDisk comes before the owner first starts. It takes each folder that the owner may come to use.
func newDisk(t *testing.T, s *system, owner string, dirs ...string) *disk {
	d := &disk{t: t, system: s, owner: owner}
	for _, dir := range dirs {
		copied := t.TempDir() + "/data"
		d.must(run("cp", "-a", dir, copied))
		if err := run("mount", "-t", "tmpfs", "-o", "size="+diskSize, "postern-faults", dir); err != nil {
			t.Logf("a file-size limit stands in for the full disk, since no tmpfs could be mounted: %v", err)
			return d
		}
		t.Cleanup(func() { d.must(run("umount", "--lazy", dir)) })
		d.must(run("cp", "-a", copied+"/.", dir))
	}
	d.mounted = true
	return d
}

func (d *disk) dir() string { return d.system.Dir(d.owner) }

// fillable is false where neither means is allowed: root in a container may not limit a process of the user postgres.
func (d *disk) fillable() bool {
	if d.mounted {
		return true
	}
	err := run("prlimit", "--pid", strconv.Itoa(d.system.Process(d.owner).PID()), "--fsize")
	if err != nil {
		d.t.Logf("the full disk is LEFT OUT, since no file-size limit can be set either: %v", err)
	}
	return err == nil
}

func (d *disk) fill() {
	switch {
	case !d.mounted:
		d.limit("0")
		return
	case d.power != nil:
		_ = run("fallocate", "--length", diskSize, d.dir()+"/filler") // it fails, and keeps what it got
	default:
		d.shrink()
	}
	// Take the room that is left, until the write fails.
	_ = os.WriteFile(d.dir()+"/filler-2", make([]byte, 64<<20), 0o600)
}

func (d *disk) shrink() {
	// A size below what is in use is refused, and that grows meanwhile.
	var err error
	for room := uint64(0); room < 64<<20; room = 2*room + 4096 {
		var usage syscall.Statfs_t
		d.must(syscall.Statfs(d.dir(), &usage))
		size := (usage.Blocks-usage.Bfree)*uint64(usage.Bsize) + room
		if err = run("mount", "-o", fmt.Sprintf("remount,size=%d", size), d.dir()); err == nil {
			break
		}
	}
	d.must(err)
}

func (d *disk) free() {
	if d.strained = d.system.Process(d.owner); !d.mounted {
		d.limit("unlimited")
		return
	}
	if d.power == nil {
		d.must(run("mount", "-o", "remount,size="+diskSize, d.dir()))
	}
	d.must(errors.Join(os.RemoveAll(d.dir()+"/filler"), os.RemoveAll(d.dir()+"/filler-2")))
}

// limit also reaches the owner's children, which do PostgreSQL's writing.
func (d *disk) limit(bytes string) {
	owner := d.system.Process(d.owner)
	if owner.Exited() {
		return
	}
	pid := strconv.Itoa(owner.PID())
	if err := run("prlimit", "--pid", pid, "--fsize="+bytes+":"); err != nil && !owner.Exited() {
		d.t.Fatal(err)
	}
	children, _ := os.ReadFile("/proc/" + pid + "/task/" + pid + "/children")
	for child := range strings.FieldsSeq(string(children)) {
		_ = run("prlimit", "--pid", child, "--fsize="+bytes+":") // it may have ended
	}
}

func (d *disk) must(err error) {
	if d.t.Helper(); err != nil {
		d.t.Fatal(err)
	}
}

func run(args ...string) error {
	if out, err := exec.Command(args[0], args[1:]...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", strings.Join(args, " "), err, out)
	}
	return nil
}
