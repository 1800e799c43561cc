package pages

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"

	"github.com/postern/postern/client"
	"github.com/postern/postern/internal/wire"
)

// Whatever a page sends as file frames and names in its answer, a client finds only links to whole files of ours, and the room comes back.
func FuzzFileFrames(f *testing.F) {
	f.Add(`[{"index":0,"name":"../a","mediaType":"text/CSV","size":3,"offset":0,"data":"ab"},{"index":0,"offset":2,"data":"c"}]`, `{"a":[{"$file":{"index":0}}]}`)
	f.Add(`[{"index":0,"size":2,"offset":0,"data":"a"},{"index":1,"size":1e9}]`, `{"a":{"$file":{"index":0}},"b":{"$file":{"index":1,"name":"a/b"}}}`)
	f.Add(`[]`, `{"\u0024file":{"URL":"https://other.example"},"b":{"$file":{"c":{"$file":{"url":"x"}}}},"c":["$file",{"url":"x"}]}`)
	f.Fuzz(func(t *testing.T, frames, answer string) {
		if wire.Decode([]byte(answer), &struct{}{}) != nil {
			t.Skip("the socket refuses it")
		}
		const size, address = 64 << 10, "https://gateway.example/v1/surface/requests/r/files/"
		files := &parcel{tenant: "acme", room: newRoom(size)}
		for _, frame := range wire.Objects(wire.Raw(frames)) {
			files.add(frame, []byte(frame.Text("data")), true)
		}
		linked := (&Hub{baseURL: "https://gateway.example"}).link(wire.Raw(answer), "r", files)
		if !json.Valid(linked) {
			t.Fatalf("the answer became %s", linked)
		}
		files.keep()
		for _, named := range (&client.Outcome{Result: json.RawMessage(linked)}).Files() {
			if named.URL == "" {
				continue
			}
			number, ours := strings.CutPrefix(named.URL, address)
			index, _ := strconv.ParseInt(number, 10, 64)
			if held, _ := files.find(index); !ours || held == nil || int64(len(held.data)) != named.Size || strings.ContainsAny(named.Name, `/\`) {
				t.Fatalf("the agent gets %+v", named)
			}
		}
		if files.release(); files.room.free != size {
			t.Fatalf("%d bytes of room are lost", size-files.room.free)
		}
	})
}
