package modeltools

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/postern/postern/internal/mcptools"
	"github.com/postern/postern/internal/wire"
)

// A page's text cannot take the name of one of our tools, add a line or a cell to a table, or break a result's JSON.
func FuzzPageText(f *testing.F) {
	f.Add("approve@order:7", `[{"id":"7","label":"a\tb","fields":{"x\ny":"1","id":2}},{"id":"007","fields":{"z":{"a":"\u2028"}}}]`)
	f.Add("postern_do", `[{"a":"data:image/png;base64,aGk=","b":[{"$file":{"url":"/files/0","size":2}}]}]`)
	f.Add("9 löschen 删除", `[null,{"id":"\"","fields":[]}]`)
	f.Add(strings.Repeat("B", maxName+1), "[]")
	ours := map[string]bool{mcptools.Pair: true}
	for _, own := range mcptools.V2() {
		ours[own.Name] = true
	}
	f.Fuzz(func(t *testing.T, id, sent string) {
		tools := []*tool{{id: id}, {id: id + "@"}}
		nameAll(tools)
		for i, each := range tools {
			if !usableName.MatchString(each.name) || ours[each.name] || each.name == tools[1-i].name {
				t.Fatalf("the tools are named %q and %q", tools[0].name, tools[1].name)
			}
		}

		value, valid := wire.Compact(wire.Raw(sent))
		if !valid || wire.TooDeep(value, wire.MaxDepth) {
			return
		}
		records := wire.Objects(value)
		lines := strings.Split(table(records), "\n")
		for _, line := range lines {
			if len(lines) != len(records)+1 || strings.Count(line, "\t") != strings.Count(lines[0], "\t") || strings.Contains(line, "\r") {
				t.Fatalf("%d records make the table %q", len(records), lines)
			}
		}
		if lifted := new(Result).lift("r", value); !json.Valid(lifted) {
			t.Fatalf("the result became %s", lifted)
		}
	})
}
