package web_test

import (
	"io/fs"
	"regexp"
	"testing"

	"github.com/postern/postern/web"
)

func TestSDKHoldsEveryModuleThatPageImports(t *testing.T) {
	imports := regexp.MustCompile(`from "(?:\./)?([^"]+)"`)
	seen := map[string]bool{"page.js": true}
	for queue := []string{"page.js"}; len(queue) > 0; queue = queue[1:] {
		source, err := fs.ReadFile(web.SDK(), queue[0])
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range imports.FindAllStringSubmatch(string(source), -1) {
			if !seen[match[1]] {
				seen[match[1]] = true
				queue = append(queue, match[1])
			}
		}
	}
	entries, err := fs.ReadDir(web.SDK(), ".")
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range entries {
		if !seen[entry.Name()] {
			t.Errorf("%s is served, but no module refers to it", entry.Name())
		}
	}
}
