package main

import (
	"bytes"
	"encoding/csv"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/postern/postern/internal/wire"
)

// One text goes through each of the commands' small readers and writers, since they share no state and each is quick.
func FuzzText(f *testing.F) {
	for _, text := range []string{
		"7d", " -1.5D", "2026-01-31t09:00:00z", "a=b:=1", `n:=[1.10]`, "=1;\" @x", "it's \x1b[2J\u202e",
		"data: {\"result\":1}\r\n\r\n", "data: {\"result\":1}x\n\n", "data: {\"error\":{},\n\n",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if strings.ContainsFunc(harmless(text)+auditText(text), func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Bidi_Control) }) {
			t.Errorf("a terminal gets %q and %q", harmless(text), auditText(text))
		}
		checkCell(t, text)
		checkMoment(t, text)
		if utf8.ValidString(text) {
			checkArguments(t, text)
			checkEventStream(t, text)
		}
	})
}

var formula = regexp.MustCompile(`(^|;)[\s"]*[=+@-]`)

func checkCell(t *testing.T, text string) {
	rows, err := csv.NewReader(bytes.NewReader(appendAuditCell(nil, text))).ReadAll()
	if err != nil || len(rows) != 1 || len(rows[0]) != 1 || formula.MatchString(rows[0][0]) {
		t.Errorf("a spreadsheet gets %q, %v", rows, err)
	}
}

// An age is never in the future, as one that overflowed would be.
func checkMoment(t *testing.T, text string) {
	var moment auditTime
	if moment.UnmarshalText([]byte(text)) == nil && strings.Count(text, "-") < 2 && moment.at.AsTime().After(time.Now().Add(time.Minute)) {
		t.Errorf("the age is read as %v", moment.at.AsTime())
	}
}

func checkArguments(t *testing.T, text string) {
	input, err := parseInput([]string{"title=" + text})
	if read, _ := wire.String(input["title"]); err != nil || len(input) != 1 || read != text {
		t.Errorf("title= is read as %s, %v", input, err)
	}
	if input, err = parseInput([]string{text}); err == nil && wire.Encode(input).Kind() != '{' {
		t.Errorf("the input is %s", input)
	}
}

// The text stays inside its message, and as a stream of its own it gives a response or an error.
func checkEventStream(t *testing.T, text string) {
	quoted := string(wire.Quote(text))
	stream := ": alive\r\n\r\ndata: {\"method\":\"note\",\r\ndata: \"params\":" + quoted + "}\r\n\r\nid: 1\ndata:{\"result\":" + quoted + "}\n\n"
	var noted string
	response, err := readEvents(strings.NewReader(stream), "note", func(params wire.Raw) { noted += string(params) })
	if err != nil || noted != quoted || string(member(response, "result")) != quoted {
		t.Errorf("the stream gives %s and %s, %v", noted, response, err)
	}
	if response, err = readEvents(strings.NewReader(text), "note", nil); err == nil {
		if _, whole := wire.Members(response); !whole {
			t.Errorf("the response is %s", response)
		}
	}
}
