package tasks

import (
	"bytes"
	"slices"
	"testing"

	"github.com/postern/postern/internal/wire"
)

// A checkpoint that is taken comes back with the owner's members as they were, and no lease that the owner made up.
func FuzzCheckpoint(f *testing.F) {
	const start = `{"version":2,"sessionId":"t","revision":7,"status":"active","summary":"","messages":[],"events":[]`
	f.Add(start + `}`)
	f.Add(start + `, "lease\u0049d" : "forged", "n":1.0e400, "goal":"\ud83d"} `)
	f.Fuzz(func(t *testing.T, text string) {
		task, err := parseEnvelope(text)
		if err != nil {
			return
		}
		task.Revision = 41
		written, err := envelope(task)
		var got map[string]wire.Raw
		if err != nil || wire.Decode([]byte(written), &got) != nil || string(got["revision"]) != "41" || got["leaseId"] != nil || got["ownerId"] != nil {
			t.Fatalf("it comes back as %s, %v", written, err)
		}
		sent, _ := wire.Members(wire.Raw(text))
		for _, member := range sent {
			ours := slices.Contains([]string{"sessionId", "revision", "status", "updatedAt", "ownerId", "leaseId", "leaseExpiresAt"}, member.Name)
			if want, _ := wire.Compact(member.Value); !ours && !bytes.Equal(got[member.Name], want) {
				t.Fatalf("%s was %s, and comes back as %s", member.Name, want, got[member.Name])
			}
		}
	})
}
