package database

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"net"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/postern/postern/internal/fault"
)

// Trouble is a way in which a database fails that is no fault of a query. Its values are metric labels.
type Trouble string

// The troubles.
const (
	Unreachable Trouble = "unreachable"
	Stalled     Trouble = "stalled"
	ReadOnly    Trouble = "read_only"
	Full        Trouble = "full"
	Storage     Trouble = "storage"
)

// Troubles has each trouble's sentence.
var Troubles = map[Trouble]string{
	Unreachable: "The database cannot be reached.",
	Stalled:     "The database does not answer, or does not confirm commits, in time.",
	ReadOnly:    "The database is read-only.",
	Full:        "The database's disk is full.",
	Storage:     "The database cannot read or write its files.",
}

var errUnconfirmed = errors.New("the commit was not confirmed")

// Outage is the error of a call that the trouble has stopped. cause may be nil.
func (t Trouble) Outage(cause error) error { return &fault.Outage{What: Troubles[t], Cause: cause} }

// troubleOf returns "" for an error of a query's own, or of its caller's.
func troubleOf(err error) Trouble {
	if _, ours := errors.AsType[*fault.Error](err); ours || err == nil || errors.Is(err, ErrNoRows) || errors.Is(err, context.Canceled) {
		return ""
	}
	if outage, ok := errors.AsType[*fault.Outage](err); ok {
		for trouble, what := range Troubles {
			if what == outage.What {
				return trouble
			}
		}
		return ""
	}
	if failure, ok := errors.AsType[*sqlite.Error](err); ok {
		return sqliteTroubles[failure.Code()&0xff]
	}
	if _, ok := errors.AsType[*pgconn.ConnectError](err); ok {
		return Unreachable
	}
	refusal, refused := errors.AsType[*pgconn.PgError](err)
	_, network := errors.AsType[net.Error](err)
	switch {
	case refused:
		return postgresTrouble(refusal.Code, errors.Is(err, errUnconfirmed))
	case errors.Is(err, context.DeadlineExceeded):
		return Stalled
	case network, errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, driver.ErrBadConn), errors.Is(err, sql.ErrConnDone), pgconn.SafeToRetry(err):
		return Unreachable
	case errors.Is(err, errUnconfirmed) && !errors.Is(err, pgx.ErrTxCommitRollback):
		return Stalled // the server gave up waiting for a standby
	}
	return ""
}

// MayPass reports whether err is a trouble that waiting can mend.
func MayPass(err error) bool {
	trouble := troubleOf(err)
	return trouble != "" && trouble != ReadOnly && !misconfigured(err)
}

// misconfigured reports a wrong password (class 28) or a missing database (3D).
func misconfigured(err error) bool {
	refusal, answered := errors.AsType[*pgconn.PgError](err)
	return answered && (strings.HasPrefix(refusal.Code, "28") || strings.HasPrefix(refusal.Code, "3D"))
}

var sqliteTroubles = map[int]Trouble{
	sqlite3.SQLITE_BUSY: Stalled, sqlite3.SQLITE_READONLY: ReadOnly, sqlite3.SQLITE_FULL: Full, sqlite3.SQLITE_IOERR: Storage, sqlite3.SQLITE_CANTOPEN: Storage,
}

func postgresTrouble(code string, committing bool) Trouble {
	switch {
	// A standby refuses the message that confirms a read with no code of its own.
	case code == "25006", committing && code == "XX000":
		return ReadOnly
	case code == "53100":
		return Full
	case strings.HasPrefix(code, "58"):
		return Storage
	case code == "57014", code == "55P03", code == "25P03", code == "25P04": // the server's own timeouts
		return Stalled
	case strings.HasPrefix(code, "08"), strings.HasPrefix(code, "53"), strings.HasPrefix(code, "57"):
		return Unreachable
	}
	return ""
}

// classify marks an error of the database itself as an outage.
func (db *DB) classify(err error) error {
	trouble := troubleOf(err)
	if trouble == "" {
		return err
	}
	db.health.saw(trouble)
	return trouble.Outage(err)
}

// lostWith is the error of the writes that shared a transaction with one whose failure has ended it. It does not wrap that: it is not their answer.
func lostWith(failure error) error {
	lost := errors.New("the shared transaction was lost: " + failure.Error())
	if trouble := troubleOf(failure); trouble != "" {
		return trouble.Outage(lost)
	}
	return lost
}
