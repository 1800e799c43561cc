package find_test

import (
	"slices"
	"testing"
	"unicode/utf8"

	"github.com/postern/postern/internal/find"
	"github.com/postern/postern/internal/wire"
)

// A request is refused briefly, or its pages hold each match once, whatever the order, with only the fields that it names.
func FuzzRequest(f *testing.F) {
	f.Add(`{"query":"CREME 2","sort":"-total","limit":"1","fields":["total","label"]}`)
	f.Add(`{"where":{"total":{"gte":"2","ne":null},"id":{"in":"[1,\"b\",10]"}},"sort":"tags","limit":2}`)
	f.Add(`{"where":"{\"paid\":\"true\"}","cursor":"1","fields":"[\"paid\"]"}`)
	f.Add(`{"where":{"totl":1,"tags":{"like":1}},"sort":"-","cursor":"-1"}`)
	records := []find.Record{
		{ID: "1", Label: "Crème", Fields: wire.Raw(`{"total":2,"paid":true,"tags":["a"]}`)},
		{ID: "10", Fields: wire.Raw(`{"total":2.5,"paid":false,"tags":{"b":null}}`)},
		{ID: "b", Label: "Tea", Fields: wire.Raw(`{"total":"2","paid":null}`)},
		{ID: "9", Fields: wire.Raw(`{}`)},
	}
	f.Fuzz(func(t *testing.T, sent string) {
		if wire.Decode([]byte(sent), &struct{}{}) != nil {
			t.Skip("the binding refuses it")
		}
		var request find.Request
		var found find.Found
		fields, rest, err := find.TakeFields(wire.Raw(sent))
		if err == nil {
			request, err = find.Parse(rest)
		}
		if err == nil {
			found, err = request.Run("orders", records, 1<<20)
		}
		if err != nil {
			if size := utf8.RuneCountInString(err.Error()); size == 0 || size > 2000 {
				t.Fatalf("the refusal has %d characters", size)
			}
			return
		}

		answer, _ := wire.Members(fields.Narrow(wire.Encode(found)))
		for _, record := range wire.Objects(answer.Get("records")) {
			shown, _ := wire.Members(record.Get("fields"))
			if len(fields) > 0 && slices.ContainsFunc(shown, func(m wire.Member) bool { return !slices.Contains(fields, m.Name) }) {
				t.Fatalf("the fields %q give %s", fields, record.Raw())
			}
		}

		request.Limit = max(request.Limit, 1)
		paged := walk(t, request, records)
		request.Sort, request.Limit = "", find.MaxLimit
		if whole := walk(t, request, records); len(paged) != *found.Total || !slices.Equal(paged, whole) {
			t.Fatalf("of %d matches, the pages hold %q, and one unsorted page %q", *found.Total, paged, whole)
		}
	})
}

// walk follows the cursors from the start, and returns the ids in alphabetical order.
func walk(t *testing.T, request find.Request, records []find.Record) (ids []string) {
	request.Cursor = ""
	for range records {
		page, err := request.Run("orders", records, 1<<20)
		if err != nil {
			t.Fatal(err)
		}
		for _, record := range page.Records {
			ids = append(ids, record.ID)
		}
		if request.Cursor = page.NextCursor; request.Cursor == "" {
			slices.Sort(ids)
			return ids
		}
	}
	t.Fatal("the cursors do not end")
	return nil
}
