package database

import (
	"database/sql"
	"reflect"
	"slices"
	"testing"
)

// However a page is damaged, cleaning it ends, stays within the file and writes only zeros.
func FuzzPage(f *testing.F) {
	const size, last = 512, 3
	leaf := func(cell ...byte) []byte {
		return append([]byte{tableLeaf, 0, 0, 0, 1, 0, 16, 0, 0, 16, 9, 9, 9, 9, 9, 9}, cell...)
	}
	f.Add(leaf(3, 1, 'a', 'b', 'c'), []byte{})
	// A row that goes on in page 3, and one of 2^55 bytes whose page 3 points to itself.
	f.Add(leaf(slices.Concat([]byte{0x83, 0x74, 1}, make([]byte, 39), []byte{0, 0, 0, 3})...), append(make([]byte, 500), 7))
	f.Add(leaf(slices.Concat([]byte{0xc0, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0, 1}, slices.Repeat([]byte{0, 0, 0, 3}, 120))...), []byte{0, 0, 0, 3})
	f.Fuzz(func(t *testing.T, second, third []byte) {
		pages, reads := map[int64][]byte{2: append(second, make([]byte, size)...)[:size], 3: append(third, make([]byte, size)...)[:size]}, 0
		db := &file{
			last: last, usable: size,
			read: func(number int64) ([]byte, error) {
				if reads++; reads > size*last {
					t.Fatal("it reads without end")
				}
				if pages[number] == nil {
					return nil, sql.ErrNoRows
				}
				return pages[number], nil
			},
			write: func(number int64, page []byte) error {
				for i, b := range page {
					if len(page) != size || b != 0 && b != pages[number][i] {
						t.Fatalf("page %d became %x", number, page)
					}
				}
				pages[number] = page
				return nil
			},
		}
		_ = db.clean(2, nil) // a refusal is as good
		if free, err := db.freePages(3, 1, last+1); err == nil {
			_ = db.clean(3, free)
		}
	})
}

// A log gives back the statements of its whole frames and no others, wherever it is torn and whatever follows. No body makes it panic.
func FuzzRedo(f *testing.F) {
	f.Add("INSERT", []byte{1, 2}, int64(-5), uint16(40), []byte{0, 0, 0, 0, 0, 0, 0, 7, 255, 255, 255, 255})
	f.Add("", []byte{}, int64(0), uint16(9999), []byte{0x12, 0xff})
	f.Fuzz(func(t *testing.T, text string, data []byte, number int64, torn uint16, junk []byte) {
		args := []any{text, append([]byte{}, data...), number}
		var r redo
		for range 2 { // the second leaves its query out
			if !r.add("q"+text, args) {
				t.Fatal("the log does not take the arguments")
			}
		}
		frame := appendFrame(nil, 7, r.body)
		log := slices.Concat(frame, frame)[:min(int(torn), 2*len(frame))]
		whole, ran := len(log)/len(frame), 0
		frames, err := replay(slices.Concat(log, appendFrame(nil, 6, r.body), junk), 7, func(query string, got []any) error {
			if ran++; query != "q"+text || !reflect.DeepEqual(got, args) {
				t.Fatalf("ran %q with %v", query, got)
			}
			return nil
		})
		// The bytes that follow may happen to be those that were torn off.
		if mended := len(frames) == (whole+1)*len(frame); err != nil || ran != 2*len(frames)/len(frame) || len(frames) != whole*len(frame) && !mended {
			t.Fatalf("ran %d statements of %d frames: %v", ran, whole, err)
		}
		_, _ = replay(appendFrame(nil, 7, junk), 7, func(string, []any) error { return nil })
	})
}
