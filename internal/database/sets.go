package database

import (
	"reflect"

	"github.com/jackc/pgx/v5/stdlib"
)

// Set is one statement for many rows, in the form that each engine runs fastest.
type Set struct {
	// Each is SQLite's. It runs for each row.
	Each string
	// All is PostgreSQL's. It runs once, and each of its arguments is an array with that value of every row.
	All string
}

// ByKeys completes a SELECT that ends in a unique column, so that it finds the row for each key in a []string argument, such as "$1".
// Given {in $1}, PostgreSQL plans each run anew, and reads a table whole until it has thousands of rows. The LIMIT makes it look up each key.
func (db *DB) ByKeys(selection, argument string) string {
	if db.Shared() {
		return `SELECT found.* FROM {list ` + argument + `}, LATERAL (` + selection + ` = list.value LIMIT 1) AS found`
	}
	return selection + ` {in ` + argument + `}`
}

// ExecSet runs a Set. The values of a column have one type, and the first column is a key.
// It reports which rows took effect, provided that the key is text and All returns it.
func (tx *Tx) ExecSet(set Set, rows [][]any) ([]bool, error) {
	changed := make([]bool, len(rows))
	if len(rows) == 0 || !tx.db.Shared() {
		counts, err := tx.ExecEach(set.Each, rows)
		for i, count := range counts {
			changed[i] = count > 0
		}
		return changed, err
	}
	returned := map[any]bool{}
	err := tx.conn.Raw(func(raw any) error {
		result, err := raw.(*stdlib.Conn).Conn().Query(tx.ctx, tx.db.translate(set.All), columns(rows)...)
		if err != nil {
			return err
		}
		for result.Next() {
			returned[string(result.RawValues()[0])] = true
		}
		tx.note(set.All, result.CommandTag().RowsAffected())
		return result.Err()
	})
	for i, row := range rows {
		changed[i] = returned[row[0]]
	}
	return changed, err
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
