package main

import (
	"io/fs"
	"maps"
	"regexp"
	"testing"

	"github.com/postern/postern/web"
)

func TestTheCommandAndTheConsoleWordAnOutcomeAlike(t *testing.T) {
	source, err := fs.ReadFile(web.Console(), "console/meaning.js")
	if err != nil {
		t.Fatal(err)
	}
	console := map[string]string{}
	for _, entry := range regexp.MustCompile(`(?m)^  "(.+)": "(.+)",`).FindAllStringSubmatch(string(source), -1) {
		console[entry[1]] = entry[2]
	}
	if !maps.Equal(console, auditMeanings) {
		t.Errorf("the console has %q, and the command %q", console, auditMeanings)
	}
}
