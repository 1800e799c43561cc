package database

import (
	"context"
	"reflect"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
)

// Set is one statement for many rows, in the form that each engine runs fastest.
type Set struct {
	// Each is SQLite's. It runs for each row.
	Each string
	// All is PostgreSQL's. It runs once, and each of its arguments is an array with that value of every row.
	All string
	// Order names the text columns by which PostgreSQL gets its rows, so that two replicas cannot deadlock on the same keys.
	Order []int
}

// Rows are a Set and what it runs on. The values of a column have one type, and the first column is a key.
type Rows struct {
	Set
	Values [][]any
}

// ByKeys completes a SELECT that ends in a unique column, so that it finds the row for each key in a []string argument, such as "$1".
// A key that is repeated may be found more than once.
// Given {in $1}, PostgreSQL plans each run anew, and reads a table whole until it has thousands of rows. The LIMIT makes it look up each key.
func (db *DB) ByKeys(selection, argument string) string {
	if db.Shared() {
		return `SELECT found.* FROM {list ` + argument + `}, LATERAL (` + selection + ` = list.value LIMIT 1) AS found`
	}
	return selection + ` {in ` + argument + `}`
}

// ExecSet runs a Set. It reports which rows took effect, provided that the key is text and All returns it.
func (tx *Tx) ExecSet(rows Rows) ([]bool, error) {
	if len(rows.Values) == 0 || !tx.db.Shared() {
		changed := make([]bool, len(rows.Values))
		counts, err := tx.ExecEach(rows.Each, rows.Values)
		for i, count := range counts {
			changed[i] = count > 0
		}
		return changed, err
	}
	var batch pgx.Batch
	changed := tx.queue(&batch, rows)
	return changed, tx.send(&batch)
}

// WriteSets is WriteByKey for nothing but Sets, and reports as ExecSet does for each. PostgreSQL gets them and the commit in one round trip.
func (db *DB) WriteSets(ctx context.Context, sets ...Rows) ([][]bool, error) {
	tx, changed := &Tx{db: db, byKey: true}, make([][]bool, len(sets))
	if db.Shared() {
		tx.whole, tx.wrote = &pgx.Batch{}, true
		tx.whole.Queue(beginWhole)
	}
	return changed, db.commit(ctx, tx, func(tx *Tx) (err error) {
		for i := 0; i < len(sets) && err == nil; i++ {
			if tx.whole == nil {
				changed[i], err = tx.ExecSet(sets[i])
			} else if len(sets[i].Values) > 0 {
				changed[i] = tx.queue(tx.whole, sets[i])
			}
		}
		return err
	})
}

// queue returns a list that is filled in once the batch has run.
func (tx *Tx) queue(batch *pgx.Batch, rows Rows) []bool {
	sorted := slices.Clone(rows.Values)
	slices.SortStableFunc(sorted, func(a, b []any) (order int) {
		for i := 0; i < len(rows.Order) && order == 0; i++ {
			order = strings.Compare(a[rows.Order[i]].(string), b[rows.Order[i]].(string))
		}
		return order
	})
	changed := make([]bool, len(sorted))
	batch.Queue(tx.db.translate(rows.All), columns(sorted)...).Query(func(result pgx.Rows) error {
		returned := map[any]bool{}
		for result.Next() {
			returned[string(result.RawValues()[0])] = true
		}
		for i, row := range rows.Values {
			changed[i] = returned[row[0]]
		}
		tx.note(rows.All, result.CommandTag().RowsAffected())
		return result.Err()
	})
	return changed
}

// columns makes a slice of each, with its type, so that pgx can encode it without asking the server.
func columns(rows [][]any) []any {
	all := make([]any, len(rows[0]))
	for c := range all {
		column := reflect.MakeSlice(reflect.SliceOf(reflect.TypeOf(rows[0][c])), len(rows), len(rows))
		for i, row := range rows {
			column.Index(i).Set(reflect.ValueOf(row[c]))
		}
		all[c] = column.Interface()
	}
	return all
}
