package database

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

// SQLite commits once a transaction has been open this long, or its log is this large.
const (
	aheadFor   = 50 * time.Millisecond
	aheadBytes = 1 << 20
)

// ahead makes inserts durable without a commit, which would write whole pages of every index. Their statements go to a redo log
// in one small write, and SQLite's transaction stays open for the next. If that is lost, by a crash or a rollback, they are run again.
//
// The log counts only while its generation is the file's user_version. The commit that takes its inserts in changes that, so none is made twice.
// Only whoever has the writer's turn may use an ahead, but for its atomic fields.
type ahead struct {
	path string
	file *os.File // nil until the first frame
	// generation is 0 unless the last transaction ended in a commit that set it. After a failure, nobody knows which one a crash would bring back.
	generation int32
	// frames are those that SQLite has yet to commit, and tables the ones to which they add.
	frames []byte
	tables atomic.Pointer[[]string]
	paused atomic.Int32
	due    *time.Timer
}

// record notes a statement that has changed rows. Anything but an insert needs a commit.
func (tx *Tx) record(query string, args []any) {
	if tx.redo == nil {
		return
	}
	if query != tx.redo.query {
		verb, rest, _ := strings.Cut(query, " INTO ")
		table, _, _ := strings.Cut(rest, " ")
		if tx.tables = append(tx.tables, table); !strings.HasPrefix(verb, "INSERT") {
			tx.redo = nil
			return
		}
	}
	if !tx.redo.add(query, args) {
		tx.redo = nil
	}
}

// log reports whether it has made the transactions durable. If not, SQLite must commit.
func (a *ahead) log(done []*Tx) bool {
	if syncedWrites == 0 || a.generation == 0 || a.paused.Load() > 0 || slices.ContainsFunc(done, func(tx *Tx) bool { return tx.redo == nil }) {
		return false
	}
	body, tables := done[0].redo.body, done[0].tables
	for _, tx := range done[1:] {
		body, tables = append(body, tx.redo.body...), append(tables, tx.tables...)
	}
	if len(body) == 0 || len(a.frames)+len(body) > aheadBytes || a.open() != nil {
		return false
	}
	at := len(a.frames)
	frames := appendFrame(a.frames, a.generation, body)
	if _, err := a.file.WriteAt(frames[at:], int64(at)); err != nil {
		return false
	}
	if a.frames = frames; at == 0 {
		a.due.Reset(aheadFor)
	} else {
		tables = append(tables, *a.tables.Load()...)
	}
	slices.Sort(tables)
	a.tables.Store(new(slices.Compact(tables)))
	return true
}

func (a *ahead) open() error {
	if a.file != nil {
		return nil
	}
	file, err := os.OpenFile(a.path, os.O_WRONLY|os.O_CREATE|syncedWrites, 0o600)
	if err != nil {
		return err
	}
	// Without this, a power cut may take the file's name.
	folder, err := os.Open(filepath.Dir(a.path))
	if err == nil {
		err = errors.Join(folder.Sync(), folder.Close())
	}
	if err != nil {
		return errors.Join(err, file.Close())
	}
	a.file = file
	return nil
}

// hides reports whether a query may miss an insert that SQLite has yet to commit.
func (a *ahead) hides(query string) bool {
	tables := a.tables.Load()
	return tables != nil && slices.ContainsFunc(*tables, func(table string) bool { return strings.Contains(query, table) })
}

// commitAhead commits, and starts a new generation if the log has been used or is about to be.
func (e *sqliteEngine) commitAhead(done []*Tx) error {
	a := &e.ahead
	if len(a.frames) == 0 && !slices.ContainsFunc(done, func(tx *Tx) bool { return tx.redo != nil && len(tx.redo.body) > 0 }) {
		return e.run("COMMIT")
	}
	next := 1 + rand.Int32N(math.MaxInt32)
	if _, err := e.writer.ExecContext(context.Background(), fmt.Sprintf("PRAGMA user_version = %d; COMMIT", next)); err != nil {
		return err
	}
	a.generation, a.frames = next, a.frames[:0]
	a.tables.Store(nil)
	a.due.Stop()
	return nil
}

// redo runs again, in the present transaction, what the log has and the file has not.
func (e *sqliteEngine) redo(log []byte) (err error) {
	var generation int32
	if err := e.writer.QueryRowContext(context.Background(), "PRAGMA user_version").Scan(&generation); err != nil {
		return err
	}
	frames, err := replay(log, generation, func(query string, args []any) error {
		_, err := e.exec(query, args...)
		return err
	})
	if err == nil {
		e.ahead.frames = frames
	}
	return err
}

// recoverAhead takes in the log that a crash has left. It comes before any migration, so the statements find the tables that they were written for.
func (e *sqliteEngine) recoverAhead(ctx context.Context) error {
	log, err := os.ReadFile(e.ahead.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		err = e.write(ctx, &Tx{db: e.db}, func(*Tx) error { return e.redo(log) })
	}
	if err != nil {
		return fmt.Errorf("take in %s: %w", e.ahead.path, err)
	}
	return nil
}

// catchUp has SQLite commit what only the log has.
func (e *sqliteEngine) catchUp(ctx context.Context) error {
	return e.write(ctx, &Tx{db: e.db}, func(*Tx) error { return nil })
}

// withoutAhead empties the log, and leaves SQLite's lock free between commits while work runs.
func (e *sqliteEngine) withoutAhead(ctx context.Context, work func() error) error {
	e.ahead.paused.Add(1)
	defer e.ahead.paused.Add(-1)
	if err := e.catchUp(ctx); err != nil {
		return e.db.classify(err)
	}
	if err := os.Truncate(e.ahead.path, 0); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Storage.Outage(err)
	}
	return work()
}

// closeAhead leaves a log behind only if SQLite cannot commit.
func (e *sqliteEngine) closeAhead() error {
	a := &e.ahead
	if a.due.Stop(); a.file == nil {
		return nil
	}
	caughtUp := e.catchUp(context.Background()) == nil
	if err := a.file.Close(); err != nil || !caughtUp {
		return err
	}
	return os.Remove(a.path)
}
