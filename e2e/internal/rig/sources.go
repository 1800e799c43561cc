package rig

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// Sources are edited copies of Postern's files, by their path in the repository. The shipped program has no switch for any of this.
type Sources map[string]string

// Source reads a file of the repository.
func Source(t testing.TB, path string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(Root(), path))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// Build compiles postern with these files in the place of the real ones.
func (s Sources) Build(t testing.TB) string {
	t.Helper()
	dir, replace := t.TempDir(), map[string]string{}
	write := func(name, text string) string {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return filepath.Join(dir, name)
	}
	for path, text := range s {
		replace[filepath.Join(Root(), path)] = write(strconv.Itoa(len(replace)), text)
	}
	overlay, _ := json.Marshal(map[string]any{"Replace": replace})
	binary := filepath.Join(dir, "postern")
	cmd := exec.Command("go", "build", "-overlay", write("overlay.json", string(overlay)), "-o", binary, "./cmd/postern")
	cmd.Dir = Root()
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("the edited source does not build: %v\n%s", err, out)
	}
	return binary
}

// Replace edits a file, which must still have the old text.
func (s Sources) Replace(t testing.TB, path, old, with string) {
	t.Helper()
	text, edited := s[path]
	if !edited {
		text = Source(t, path)
	}
	if !strings.Contains(text, old) {
		t.Fatalf("%s no longer has %q: update the edit", path, old)
	}
	s[path] = strings.ReplaceAll(text, old, with)
}
