package store

import (
	"context"
	"errors"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/postern/postern/internal/auditlog"
	"github.com/postern/postern/internal/database"
)

// storedLevel is the lowest level of the tree that is stored: one node for 128 entries, instead of two for each.
const storedLevel = 8

// Tree reads the log's hashes for package tlog.
func (s *Store) Tree(ctx context.Context, l Log) tlog.HashReader {
	return tlog.HashReaderFunc(func(indexes []int64) (hashes []tlog.Hash, err error) {
		hashes = make([]tlog.Hash, len(indexes))
		for i, index := range indexes {
			level, n := tlog.SplitStoredHashIndex(index)
			if level < storedLevel {
				hashes[i], err = s.computeNode(ctx, l, n<<level, (n+1)<<level)
			} else {
				hashes[i], err = s.readNode(ctx, l, level, n)
			}
			if err != nil {
				return nil, err
			}
		}
		return hashes, nil
	})
}

func (s *Store) readNode(ctx context.Context, l Log, level int, n int64) (tlog.Hash, error) {
	var hash []byte
	err := s.db.Query(ctx, `SELECT hash FROM nodes WHERE log = $1 AND level = $2 AND n = $3`, l.id, level, n).Scan(&hash)
	if err != nil && !errors.Is(err, database.ErrNoRows) {
		return tlog.Hash{}, err
	}
	if len(hash) != tlog.HashSize {
		return tlog.Hash{}, auditlog.Tampered("the tree's hash of entries %d to %d was removed", n<<level, (n+1)<<level-1)
	}
	return tlog.Hash(hash), nil
}

func (s *Store) computeNode(ctx context.Context, l Log, from, to int64) (tlog.Hash, error) {
	hashes := make([][]byte, to-from)
	missing := len(hashes)
	err := s.db.Query(ctx, `SELECT pos, hash FROM entries WHERE pos >= $1 AND pos < $2`, l.pos(from), l.pos(to)).Each(func(row database.Row) error {
		var pos int64
		var hash []byte
		if err := row.Scan(&pos, &hash); err != nil {
			return err
		}
		hashes[pos-l.pos(from)] = hash
		missing--
		return nil
	})
	// In this order of reading, an entry that is being pruned is found in one table or the other.
	if err == nil && missing > 0 {
		err = s.eachPruned(ctx, l, from, to, func(entry auditlog.Entry) { hashes[entry.Index-from] = entry.Hash })
	}
	if err != nil {
		return tlog.Hash{}, err
	}
	var subtree auditlog.Frontier
	for i, hash := range hashes {
		if len(hash) != tlog.HashSize {
			return tlog.Hash{}, auditlog.Tampered("entry %d was removed", from+int64(i))
		}
		subtree.Append(tlog.Hash(hash), nil)
	}
	return subtree.Tree().Hash, nil
}
