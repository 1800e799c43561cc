package faults_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

const powerCut = "cut power"

// power is ext4 on a loop device. It can be stopped without writing out its journal or its cache, as xfstests does.
type power struct {
	dir, image string
	// device is the number of the loop device while that is mounted, and otherwise 0.
	device uint64
}

// newPower mounts one on dir, or says why it cannot and returns nil.
func newPower(t *testing.T, dir string) *power {
	p := &power{dir: dir, image: t.TempDir()}
	// The image has a tmpfs of its own, so that a sync waits for no real disk.
	err := run("mount", "-t", "tmpfs", "-o", "size="+diskSize, "postern-faults", p.image)
	if err == nil {
		holder := p.image
		p.image += "/ext4"
		t.Cleanup(func() {
			if err := errors.Join(p.unmount(), run("umount", "--lazy", holder)); err != nil {
				t.Error(err)
			}
		})
		err = p.prepare()
	}
	if err != nil {
		t.Logf("the power cut is LEFT OUT: %v", errors.Join(err, p.unmount()))
		return nil
	}
	return p
}

// prepare makes the file system, and shows that a cut keeps what was synced and loses what was not.
func (p *power) prepare() error {
	if err := run("mkfs.ext4", "-q", "-L", "postern-faults", "-m", "0", "-N", "16384", "-E", "nodiscard,lazy_itable_init=1,lazy_journal_init=1", p.image, diskSize); err != nil {
		return err
	}
	if err := p.restore(); err != nil {
		return err
	}
	file, err := os.Create(p.dir + "/probe")
	if err != nil {
		return err
	}
	overwrite := func(text string) error {
		_, err := file.WriteAt([]byte(text), 0)
		return err
	}
	if err := errors.Join(overwrite("kept"), file.Sync(), overwrite("lost"), file.Close(), p.cut(), p.restore()); err != nil {
		return err
	}
	if text, err := os.ReadFile(file.Name()); string(text) != "kept" {
		return errors.Join(fmt.Errorf("after a cut, a file holds %q instead of what was synced", text), err)
	}
	return os.Remove(file.Name())
}

// cut loses every write that was not synced.
func (p *power) cut() error {
	const shutdown, noLogFlush = 0x8004587d, 2 // EXT4_IOC_SHUTDOWN and its flag
	dir, err := os.Open(p.dir)
	if err != nil {
		return err
	}
	// Without the mount, the folder is on the machine's own file system, which this would stop.
	var stat unix.Stat_t
	if err := unix.Fstat(int(dir.Fd()), &stat); err != nil || stat.Dev != p.device {
		return errors.Join(fmt.Errorf("%s is not on the round's loop device", p.dir), err, dir.Close())
	}
	return errors.Join(unix.IoctlSetPointerInt(int(dir.Fd()), shutdown, noLogFlush), dir.Close(), p.unmount())
}

func (p *power) unmount() error {
	if p.device == 0 {
		return nil
	}
	p.device = 0
	return run("umount", "--lazy", p.dir)
}

// restore takes a new loop device, since the former one, and its dead file system, can live on in another's mount namespace.
func (p *power) restore() error {
	out, err := exec.Command("losetup", "--find", "--show", p.image).CombinedOutput()
	if err != nil {
		return fmt.Errorf("losetup: %w: %s", err, out)
	}
	device := strings.TrimSpace(string(out))
	// The device has no cache of its own to lose, so barriers would only cost time.
	if err = run("mount", "-t", "ext4", "-o", "noatime,noinit_itable,nobarrier", device, p.dir); err == nil {
		var stat unix.Stat_t
		err = unix.Stat(device, &stat)
		p.device = stat.Rdev
	}
	// A device that is in use is released once it is unmounted.
	return errors.Join(err, run("losetup", "--detach", device))
}

// The folder is on a tmpfs, so that a cut which skipped the check could stop nothing.
func TestPowerIsCutOnlyOnTheLoopDevice(t *testing.T) {
	err := (&power{dir: "/dev/shm"}).cut()
	if err == nil || !strings.Contains(err.Error(), "not on the round's loop device") {
		t.Fatalf("a cut of another file system gave %v", err)
	}
}
