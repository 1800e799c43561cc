package auditlog

import (
	"crypto/sha256"
	"fmt"
	"math/bits"
	"slices"

	"golang.org/x/mod/sumdb/tlog"
)

// Frontier is a Merkle tree's right edge: all that is needed to add a leaf or to tell the root.
type Frontier struct {
	Size int64
	// peaks are the roots of the complete subtrees, the largest first.
	peaks []tlog.Hash
}

// Node is the root of the Nth complete subtree of 2^Level leaves.
type Node struct {
	Level int
	N     int64
	Hash  tlog.Hash
}

// ParseFrontier is the reverse of Bytes.
func ParseFrontier(size int64, data []byte) (Frontier, error) {
	if size < 0 || len(data) != tlog.HashSize*bits.OnesCount64(uint64(size)) {
		return Frontier{}, fmt.Errorf("the stored tree does not fit a log of %d entries", size)
	}
	f := Frontier{Size: size}
	for peak := range slices.Chunk(data, tlog.HashSize) {
		f.peaks = append(f.peaks, tlog.Hash(peak))
	}
	return f, nil
}

// ReadFrontier reads the edge that a stored tree had at an earlier size.
func ReadFrontier(size int64, tree tlog.HashReader) (Frontier, error) {
	var indexes []int64
	for level := bits.Len64(uint64(size)) - 1; level >= 0; level-- {
		if size>>level&1 == 1 {
			indexes = append(indexes, tlog.StoredHashIndex(level, size>>level-1))
		}
	}
	peaks, err := tree.ReadHashes(indexes)
	return Frontier{Size: size, peaks: peaks}, err
}

// Bytes is the form in which a Frontier is stored, beside its size.
func (f *Frontier) Bytes() []byte {
	data := []byte{}
	for _, peak := range f.peaks {
		data = append(data, peak[:]...)
	}
	return data
}

// Peak returns the root of the nth complete subtree of 2^level leaves, if that is one of the edge's.
func (f *Frontier) Peak(level int, n int64) (tlog.Hash, bool) {
	if f.Size>>level != n+1 || n%2 == 1 {
		return tlog.Hash{}, false
	}
	return f.peaks[bits.OnesCount64(uint64(n))], true
}

// Append adds a leaf's hash, and tells completed, if not nil, of each subtree that this completes.
func (f *Frontier) Append(hash tlog.Hash, completed func(Node)) {
	for level := 1; f.Size>>(level-1)&1 == 1; level++ {
		last := len(f.peaks) - 1
		hash, f.peaks = tlog.NodeHash(f.peaks[last], hash), f.peaks[:last]
		if completed != nil {
			completed(Node{Level: level, N: f.Size >> level, Hash: hash})
		}
	}
	f.peaks = append(f.peaks, hash)
	f.Size++
}

// Tree returns the size and the root.
func (f *Frontier) Tree() tlog.Tree {
	if f.Size == 0 {
		return tlog.Tree{Hash: sha256.Sum256(nil)}
	}
	root := f.peaks[len(f.peaks)-1]
	for _, peak := range slices.Backward(f.peaks[:len(f.peaks)-1]) {
		root = tlog.NodeHash(peak, root)
	}
	return tlog.Tree{N: f.Size, Hash: root}
}
