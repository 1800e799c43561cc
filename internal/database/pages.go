package database

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
)

// This file finds the bytes of a SQLite page that mean nothing, as https://sqlite.org/fileformat2.html lays them out.

// The first byte of a tree's page. Any other page that is in use continues a long row.
const (
	indexBranch = 2
	tableBranch = 5
	indexLeaf   = 10
	tableLeaf   = 13
)

var errLayout = errors.New("the SQLite file is damaged")

// file is a SQLite file's pages, which are numbered from 1 to last.
type file struct {
	read  func(number int64) ([]byte, error)
	write func(number int64, page []byte) error
	last  int64
	// usable is a page's size, less what is reserved at its end.
	usable int
}

// span is a range of a page's bytes.
type span struct{ from, to int }

// blank writes zeros over spans of a page, unless they are there already.
func (f *file) blank(number int64, page []byte, spans ...span) error {
	clean := slices.Clone(page)
	for _, s := range spans {
		if s.from > s.to || s.to > f.usable {
			return errLayout
		}
		clear(clean[s.from:s.to])
	}
	if bytes.Equal(clean, page) {
		return nil
	}
	return f.write(number, clean)
}

// freePages follows the free list. For each free page in a range of numbers, it tells how many of its bytes the list itself uses.
func (f *file) freePages(trunk, from, to int64) (map[int64]int, error) {
	free := map[int64]int{}
	for left := f.last; trunk != 0; left-- {
		page, err := f.read(trunk)
		if err != nil {
			return nil, err
		}
		used := 8 + 4*int(binary.BigEndian.Uint16(page[6:]))
		if used > f.usable || left < 0 {
			return nil, errLayout
		}
		free[trunk] = used
		for at := 8; at < used; at += 4 {
			if leaf := pointer(page[at:]); from <= leaf && leaf < to {
				free[leaf] = 0
			}
		}
		trunk = pointer(page)
	}
	return free, nil
}

// clean clears all that is unused in a page, and after the ends of its long rows.
func (f *file) clean(number int64, free map[int64]int) error {
	page, err := f.read(number)
	if err != nil {
		return err
	}
	if used, isFree := free[number]; isFree {
		return f.blank(number, page, span{used, f.usable})
	}
	header := 0
	if number == 1 {
		header = 100
	}
	kind, cells := page[header], header+8
	switch kind {
	case indexBranch, tableBranch:
		cells += 4
	case indexLeaf, tableLeaf:
	default:
		return nil
	}
	// Between the list of cells and the first of them, and in the holes between them.
	gap := span{cells + 2*short(page[header+3:]), (short(page[header+5:])-1)&0xffff + 1}
	unused := []span{gap}
	for hole, floor := short(page[header+1:]), gap.to; hole != 0; hole = short(page[hole:]) {
		if hole < floor || hole+4 > f.usable {
			return errLayout
		}
		floor = max(hole+short(page[hole+2:]), hole+1)
		unused = append(unused, span{hole + 4, floor})
	}
	if err := f.blank(number, page, unused...); err != nil || kind == tableBranch {
		return err
	}
	for at := cells; at < gap.from; at += 2 {
		cell := short(page[at:])
		if cell < gap.to || cell+4 > f.usable {
			return errLayout
		}
		if err := f.cleanOverflow(kind, page[cell:f.usable]); err != nil {
			return err
		}
	}
	return nil
}

// cleanOverflow clears the rest of the last page of a row that is too long for its cell.
func (f *file) cleanOverflow(kind byte, cell []byte) error {
	if kind == indexBranch {
		cell = cell[4:]
	}
	size, cell := varint(cell)
	most, least, room := (f.usable-12)*64/255-23, (f.usable-12)*32/255-23, f.usable-4
	if kind == tableLeaf {
		_, cell = varint(cell) // the row's number
		most = f.usable - 35
	}
	if size <= most {
		return nil
	}
	local := least + (size-least)%room
	if local > most {
		local = least
	}
	// A row longer than the file could lead round a circle of pages without end.
	if local+4 > len(cell) || int64((size-local)/room) > f.last {
		return errLayout
	}
	for number, rest := pointer(cell[local:]), size-local; ; rest -= room {
		page, err := f.read(number)
		switch {
		case err != nil:
			return err
		case (pointer(page) == 0) != (rest <= room):
			return errLayout
		case rest <= room:
			return f.blank(number, page, span{4 + rest, f.usable})
		}
		number = pointer(page)
	}
}

func short(data []byte) int     { return int(binary.BigEndian.Uint16(data)) }
func pointer(data []byte) int64 { return int64(binary.BigEndian.Uint32(data)) }

// varint skips a number of up to nine bytes. Its value is right for the shorter ones, which every size is.
func varint(data []byte) (value int, rest []byte) {
	for i, b := range data {
		if value = value<<7 | int(b&0x7f); b < 0x80 || i == 8 {
			return value, data[i+1:]
		}
	}
	return value, nil
}
