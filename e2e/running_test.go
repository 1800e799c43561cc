package e2e_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/postern/postern/e2e/internal/rig"
)

// typedCommand is a line after a prompt, with the lines that continue it.
var typedCommand = regexp.MustCompile(`(?m)^\$ ((?:.*\\\n)*.*)$`)

func TestTheOperatorsFirstPageLeadsToAWorkingTenant(t *testing.T) {
	t.Parallel()
	rig.Need(t, "curl")
	page, err := os.ReadFile(filepath.Join(rig.Root(), "docs", "running.md"))
	if err != nil {
		t.Fatal(err)
	}
	bin, dir, port := t.TempDir(), t.TempDir(), rig.FreePort(t)
	if err := os.Symlink(rig.Binary(t), filepath.Join(bin, "postern")); err != nil {
		t.Fatal(err)
	}
	// Each command has a shell of its own, so that the test can wait where the reader does. The file carries the page's two variables over.
	run := func(command string) *rig.Process {
		shell := exec.Command(rig.Need(t, "bash"), "-ec", "touch variables; . ./variables; "+command+"\ndeclare -p POSTERN_ADMIN_TOKEN ${KEY+KEY} > variables")
		shell.Dir, shell.Env = dir, rig.Env("PATH="+bin+string(os.PathListSeparator)+os.Getenv("PATH"), "POSTERN_PORT="+port, "POSTERN_URL=http://127.0.0.1:"+port)
		return rig.Start(t, shell)
	}
	var last string
	for _, match := range typedCommand.FindAllStringSubmatch(string(page), -1) {
		last = strings.ReplaceAll(match[1], ":5219", ":"+port)
		if serve, background := strings.CutSuffix(last, " &"); background {
			run("exec " + serve).Expect(`"msg":"serving"`)
		} else {
			run(last).Exits(0)
		}
	}
	rig.Eventually(t, "the page's last command shows the page session", func() bool {
		return regexp.MustCompile(`page_session\.created +ada +key:web`).MatchString(run(last).Exits(0).Stdout())
	})
}
