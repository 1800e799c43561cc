package database_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/postern/postern/internal/database"
	"github.com/postern/postern/internal/database/databasetest"
)

func insertByKey(t *testing.T, db *database.DB, id string) {
	t.Helper()
	must(t, db.WriteByKey(t.Context(), func(tx *database.Tx) error {
		_, err := tx.Exec(`INSERT INTO notes (id, body) VALUES ($1, $2)`, id, []byte(id))
		if err == nil {
			_, err = tx.Exec(`INSERT INTO log (at) VALUES ($1)`, int64(-1))
		}
		return err
	}))
}

var errRefused = errors.New("refused")

// crashed returns a copy of the files as they are, which it takes inside a write so that no commit comes between.
func crashed(t *testing.T, db *database.DB, config database.Config) database.Config {
	t.Helper()
	image := databasetest.SQLite(t)
	if err := db.Write(t.Context(), func(*database.Tx) error {
		return errors.Join(os.CopyFS(image.Dir, os.DirFS(config.Dir)), errRefused)
	}); err.Error() != errRefused.Error() {
		t.Fatal(err)
	}
	return image
}

func TestWhatWasAnsweredIsThereOnceAfterAnyCrash(t *testing.T) {
	t.Parallel()
	config, ctx, random := databasetest.SQLite(t), t.Context(), rand.New(rand.NewPCG(3, 4))
	db := open(t, config)
	must(t, db.Migrate(ctx, quiet, "notes", first))
	_, err := db.Exec(ctx, `CREATE TABLE tags (note TEXT REFERENCES notes DEFERRABLE INITIALLY DEFERRED)`)
	must(t, err)
	var want []string
	inserted, onlyInTheLog := 0, 0
	notes := func(db *database.DB) []string {
		return ids(t, db.Query(ctx, `SELECT id FROM notes WHERE CAST(body AS TEXT) = id ORDER BY id`))
	}
	for step := range 300 {
		switch random.IntN(12) {
		case 0:
			if len(want) > 0 {
				_, err := db.Exec(ctx, `DELETE FROM notes WHERE id = $1`, want[len(want)-1])
				must(t, err)
				want = want[:len(want)-1]
			}
		case 1:
			if _, err := db.Exec(ctx, `INSERT INTO tags VALUES ('none')`); err == nil {
				t.Fatal("the commit was to fail")
			}
		case 2:
			if got := notes(db); !slices.Equal(got, want) {
				t.Fatalf("step %d: a read gives %v, want %v", step, got, want)
			}
		case 3:
			image, without := crashed(t, db, config), databasetest.SQLite(t)
			must(t, os.CopyFS(without.Dir, os.DirFS(image.Dir)))
			must(t, os.RemoveAll(filepath.Join(without.Dir, "notes.db-redo")))
			onlyInTheLog += len(want) - len(notes(open(t, without)))
			for range 2 {
				restarted := open(t, image)
				if got, log := notes(restarted), ids(t, restarted.Query(ctx, `SELECT seq FROM log WHERE at = -1`)); !slices.Equal(got, want) || len(log) != inserted {
					t.Fatalf("step %d: a crash leaves %v of %d inserts, want %v of %d", step, got, len(log), want, inserted)
				}
			}
		default:
			want, inserted = append(want, fmt.Sprintf("%03d", step)), inserted+1
			insertByKey(t, db, want[len(want)-1])
		}
	}
	if onlyInTheLog == 0 {
		t.Error("no crash needed the redo log")
	}
}

func TestTheRedoLogKeepsNothingOfAScrubbedRowNorOutlastsAStop(t *testing.T) {
	t.Parallel()
	config, ctx := databasetest.SQLite(t), t.Context()
	db, err := database.Open(ctx, config, "notes")
	must(t, err)
	must(t, db.Migrate(ctx, quiet, "notes", first))
	insertByKey(t, db, "first")
	insertByKey(t, db, gone)
	log := filepath.Join(config.Dir, "notes.db-redo")
	if info, err := os.Stat(log); err != nil || info.Size() == 0 || info.Mode().Perm() != 0o600 {
		t.Fatalf("the log is %v: %v", info, err)
	}
	_, err = db.Exec(ctx, `DELETE FROM notes`)
	must(t, err)
	for page := int64(1); page != 0; {
		page, err = db.Scrub(ctx, page, database.Timeout)
		must(t, err)
	}
	if count := bytesWith(t, config.Dir, gone); count > 0 {
		t.Errorf("the files have the row %d times", count)
	}
	insertByKey(t, db, "last")
	must(t, db.Close())
	if _, err := os.Stat(log); err == nil {
		t.Error("a stop has left the log")
	}
	db = open(t, config)
	if got := ids(t, db.Query(ctx, `SELECT id FROM notes`)); !slices.Equal(got, []string{"last"}) {
		t.Errorf("after a stop the rows are %v", got)
	}
}

func TestAnInsertLeavesTheFileFreeForOtherPrograms(t *testing.T) {
	t.Parallel()
	config := databasetest.SQLite(t)
	db, other := open(t, config), open(t, config)
	must(t, db.Migrate(t.Context(), quiet, "notes", first))
	insertByKey(t, db, "a")
	insertByKey(t, db, "b")
	if deleted, err := other.Exec(t.Context(), `DELETE FROM notes`); deleted != 2 {
		t.Errorf("deleted %d: %v", deleted, err)
	}
}
