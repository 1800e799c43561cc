package database

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/postern/postern/internal/fair"
)

// PostgreSQL shows a commit that no standby has, once its wait was cancelled or the server has restarted.
// A later commit that a standby confirms covers all before it, but only a transaction that wrote to the log waits for one.
// So one that may not have, ends by writing an empty message there. It does that on its own connection:
// another might lead to the standby, promoted meanwhile.
const (
	emptyMessage = `pg_logical_emit_message(true, 'postern', '')`
	hasStandbys  = `current_setting('synchronous_standby_names') <> ''`
	confirm      = `SELECT ` + emptyMessage + ` WHERE ` + hasStandbys + `; COMMIT`
)

// Without jit = off, a scan that cannot be avoided would look costly enough to be compiled.
const planByKey = `SELECT set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true),
	set_config('jit', 'off', true), set_config('plan_cache_mode', 'force_generic_plan', true)`

// beginWhole starts a transaction that is sent in one piece, and so before it is known whether it writes.
const beginWhole = planByKey + `, CASE WHEN ` + hasStandbys + ` THEN ` + emptyMessage + ` END`

// aloneFor is how long reads believe that the server has no synchronous standbys, and so save two round trips.
const aloneFor = 5 * time.Second

// warningKey is where a connection keeps the server's last warning.
const warningKey = "warning"

func onNotice(conn *pgconn.PgConn, notice *pgconn.Notice) {
	if notice.Code == reportCode {
		noteReport(conn, notice.Message)
	}
	// A cancelled wait has no code of its own, and its text is in the server's language.
	if notice.SeverityUnlocalized == "WARNING" && (notice.Code == "01000" || notice.Code == "57P01") {
		conn.CustomData()[warningKey] = notice.Message
	}
}

// note learns from a statement's count whether the transaction has written. A SELECT counts its rows too.
func (tx *Tx) note(query string, count int64) {
	verb, _, _ := strings.Cut(query, " ")
	tx.wrote = tx.wrote || count > 0 && (verb == "INSERT" || verb == "UPDATE" || verb == "DELETE")
}

func (e *postgresEngine) begin(ctx context.Context, conn *sql.Conn, byKey bool) error {
	begin := "BEGIN"
	if e.pooled.Load() {
		begin = e.beginPooled
	}
	if byKey {
		begin += "; " + planByKey
	}
	_, err := conn.ExecContext(ctx, begin)
	return err
}

func (e *postgresEngine) write(ctx context.Context, tx *Tx, change func(*Tx) error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), Timeout)
	defer cancel()
	tenant := fair.Tenant(ctx)
	if err := e.places.Take(ctx, tenant); err != nil {
		return err
	}
	defer e.places.Leave(tenant)
	conn, err := e.acquire(ctx, func(conn *sql.Conn) error {
		if tx.whole != nil && !e.pooled.Load() {
			return nil // PostgreSQL makes one transaction of a batch
		}
		return e.begin(ctx, conn, tx.byKey && tx.whole == nil)
	})
	if err != nil {
		return err
	}
	defer release(conn)
	tx.ctx, tx.conn = ctx, conn
	refusal := e.announce(tx, change(tx))
	switch {
	case refusal != nil:
		// "Already revoked" is an answer too, and it rests on what was read.
		return e.end(ctx, conn, "ROLLBACK; "+e.beginPooled+"; "+confirm, refusal)
	case tx.whole != nil:
		return confirmed(conn, func(native *pgx.Conn) error {
			if native.PgConn().TxStatus() != 'I' {
				tx.whole.Queue("COMMIT")
			}
			return native.SendBatch(ctx, tx.whole).Close()
		})
	case tx.wrote:
		return e.end(ctx, conn, "COMMIT", nil)
	}
	return e.end(ctx, conn, confirm, nil)
}

// read runs a query by itself where it can, and in a transaction if that must bring the settings or confirm what was read.
func (e *postgresEngine) read(q Query, read func(Row) error) error {
	ctx, cancel := context.WithTimeout(q.ctx, Timeout)
	defer cancel()
	tenant := fair.Tenant(ctx)
	if err := e.places.Take(ctx, tenant); err != nil {
		return err
	}
	defer e.places.Leave(tenant)
	end := "COMMIT"
	if at := e.aloneAt.Load(); !q.peek && (at == nil || time.Since(*at) > aloneFor) {
		end = confirm
	}
	var rows *sql.Rows
	var failed error
	var bare bool
	conn, err := e.acquire(ctx, func(conn *sql.Conn) error {
		if bare = end != confirm && !e.pooled.Load() && !q.byKey; !bare {
			if err := e.begin(ctx, conn, q.byKey); err != nil {
				return err
			}
		}
		if rows, failed = conn.QueryContext(ctx, q.db.translate(q.text), q.args...); errors.Is(failed, driver.ErrBadConn) {
			return failed // nothing was sent
		}
		return nil
	})
	if err != nil {
		return err
	}
	defer release(conn)
	if failed != nil {
		return failed
	}
	// A reader that stops early with an error of its own may still use the rows so far.
	if err = each(rows, read); bare {
		return err
	}
	return e.end(ctx, conn, end, err)
}

// end runs the statements that end a transaction. It returns answer if the commit was confirmed, or if answer is the database's own failure.
func (e *postgresEngine) end(ctx context.Context, conn *sql.Conn, statements string, answer error) error {
	if _, failed := errors.AsType[*pgconn.PgError](answer); failed || errors.Is(answer, driver.ErrBadConn) || answer != nil && errors.Is(answer, ctx.Err()) {
		_, _ = conn.ExecContext(ctx, "ROLLBACK")
		return answer
	}
	asked := time.Now()
	err := confirmed(conn, func(native *pgx.Conn) error {
		results, err := native.PgConn().Exec(ctx, statements).ReadAll()
		if err != nil {
			return err
		}
		if results[len(results)-1].CommandTag.String() == "ROLLBACK" {
			return pgx.ErrTxCommitRollback
		}
		if strings.HasSuffix(statements, confirm) && results[len(results)-2].CommandTag.RowsAffected() == 0 {
			e.aloneAt.Store(&asked)
		}
		return nil
	})
	switch {
	case err == nil:
		return answer
	case answer != nil:
		// Not wrapped: no caller may take it for the answer.
		return fmt.Errorf("%w (before that: %s)", err, answer.Error())
	}
	return err
}

// confirmed runs a commit, and fails unless the server has vouched for it without a warning.
func confirmed(conn *sql.Conn, commit func(*pgx.Conn) error) error {
	err := conn.Raw(func(raw any) error {
		native := raw.(*stdlib.Conn).Conn()
		delete(native.PgConn().CustomData(), warningKey)
		err := commit(native)
		if warning, warned := native.PgConn().CustomData()[warningKey]; warned {
			return fmt.Errorf("PostgreSQL warned: %s", warning)
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("%w: %w", errUnconfirmed, err)
	}
	return nil
}

// release returns a connection to the pool, unless a failure or a panic has left it in a transaction.
func release(conn *sql.Conn) {
	_ = conn.Raw(func(raw any) error {
		if native := raw.(*stdlib.Conn).Conn().PgConn(); native.IsClosed() || native.IsBusy() || native.TxStatus() != 'I' {
			return driver.ErrBadConn
		}
		return nil
	})
	_ = conn.Close()
}
