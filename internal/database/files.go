package database

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

func sqliteConnections() int { return 2 + max(4, runtime.GOMAXPROCS(0)) }

// Files is the most files and sockets that one service's database keeps open.
func (c Config) Files() int {
	if c.URL != "" {
		return cmp.Or(c.Connections, directConnections)
	}
	return 2*sqliteConnections() + 2 // each has the database and its journal, and they share an index and a redo log
}

// openFile opens the service's SQLite file. A first one gets its name only once it has a header, so that a crash leaves none that looks emptied.
// After a loss the file must start empty, since SQLite would otherwise apply the lost one's journal to it.
func (db *DB) openFile(ctx context.Context, path string) (*sql.DB, error) {
	if !db.restarted && !exists(path) {
		draft := path + ".new"
		pool, err := openPrivate(draft, os.O_TRUNC)
		if err == nil {
			err = errors.Join(pool.PingContext(ctx), pool.Close())
		}
		if err == nil {
			err = os.Rename(draft, path)
		}
		if err != nil {
			return nil, err
		}
	}
	return openPrivate(path, 0)
}

func openPrivate(path string, flag int) (*sql.DB, error) {
	// SQLite would make the file readable by everyone; its journal takes the file's mode.
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|flag, 0o600)
	if err != nil {
		return nil, err
	}
	_ = file.Close()
	address := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: sqlitePragmas}
	return sql.Open("sqlite", address.String())
}
