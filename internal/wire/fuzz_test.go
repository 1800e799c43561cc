package wire_test

import (
	"bytes"
	"encoding/json"
	"reflect"
	"testing"

	"github.com/postern/postern/internal/wire"
)

// An object that Decode accepts means the same to the standard library after it was split, joined or encoded again.
func FuzzObject(f *testing.F) {
	for _, seed := range []string{`{}`, ` {"a" : [1, {"b":null}], "c":"\ud83d"} `, `{"a":1,"\u0061":2}`, `{"n":12345678901234567890.0e0}`, `{"a":1}{`, `[]`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		members, split := wire.Members(data)
		var fields map[string]wire.Raw
		if wire.Decode(data, &fields) != nil {
			return
		}
		compact, valid := wire.Compact(data)
		if !split || !valid || len(members) != len(fields) {
			t.Fatalf("Decode finds %d members, Members %d (%v), and Compact says %v", len(fields), len(members), split, valid)
		}
		for _, again := range []wire.Raw{members.Raw(), compact, wire.Encode(fields), wire.ValidText(data)} {
			if !reflect.DeepEqual(meaning(t, again), meaning(t, data)) {
				t.Fatalf("%s became %s", data, again)
			}
		}
	})
}

func meaning(t *testing.T, data []byte) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		t.Fatalf("%s: %v", data, err)
	}
	return value
}
