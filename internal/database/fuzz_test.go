package database

import (
	"database/sql"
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
