package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgconn/ctxwatch"
	"github.com/jackc/pgx/v5/pgproto3"
)

// applicationName marks the worker's sessions in pg_stat_activity.
const applicationName = "pg_trickle worker"

// hangUpTimeout bounds the wait for a backend to obey a cancellation or to exit.
const hangUpTimeout = time.Second

// parameters override whatever a database or role has set.
var parameters = map[string]string{
	"application_name":                    applicationName,
	"search_path":                         "pg_catalog, pg_temp",
	"role":                                "none",
	"client_min_messages":                 "error",
	"default_transaction_isolation":       "read committed",
	"default_transaction_read_only":       "off",
	"statement_timeout":                   "0",
	"idle_session_timeout":                "0",
	"idle_in_transaction_session_timeout": "0",
	"standard_conforming_strings":         "on",
	"jit":                                 "off",
	// A refresh never waits long for a lock, and so never has others queue behind
	// it. It also looks for a deadlock long before a user would, and so loses it.
	"lock_timeout":     "50ms",
	"deadlock_timeout": "10ms",
	// Or a killed worker's refresh would run on.
	"client_connection_check_interval": "250ms",
	// A refresh that a failover loses is simply done again.
	"synchronous_commit": "local",
}

// setUp does what cannot be asked of every server at connection time. A
// database in SQL_ASCII can promise no encoding, so its bytes come as they are.
const setUp = `
	SELECT set_config('transaction_timeout', '0', false) WHERE current_setting('transaction_timeout', true) IS NOT NULL;
	SELECT set_config('client_encoding', CASE getdatabaseencoding() WHEN 'SQL_ASCII' THEN 'SQL_ASCII' ELSE 'UTF8' END, false)`

// Server says how to reach the cluster.
type Server struct {
	SocketDirectories, Port, Role string
	// Conninfo holds keyword=value options that take precedence.
	Conninfo string
}

// ConnectError is a failure to open a session. It does not unwrap, so that the
// server's refusal is not taken for an error in the work that needed the session.
type ConnectError struct{ Cause error }

func (e *ConnectError) Error() string {
	if refusal, ok := errors.AsType[*pgconn.PgError](e.Cause); ok {
		return refusal.Message
	}
	return e.Cause.Error()
}

var quote = strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace

func (s Server) config(database string) (*pgx.ConnConfig, error) {
	directory, _, _ := strings.Cut(s.SocketDirectories, ",")
	host := cmp.Or(strings.Trim(directory, ` "`), "localhost")
	config, err := pgx.ParseConfig(fmt.Sprintf("host='%s' port=%s user='%s' dbname='%s' %s",
		quote(host), s.Port, quote(s.Role), quote(database), s.Conninfo))
	if err != nil {
		// The parser's error quotes its input, which may hold a password.
		return nil, errors.New("pg_trickle.worker_conninfo is not a valid list of keyword=value options")
	}
	config.Database = database
	maps.Copy(config.RuntimeParams, parameters)
	config.BuildContextWatcherHandler = func(conn *pgconn.PgConn) ctxwatch.Handler {
		return &pgconn.CancelRequestContextWatcherHandler{Conn: conn, DeadlineDelay: hangUpTimeout}
	}
	return config, nil
}

func (s Server) dial(ctx context.Context, database string) (*pgx.Conn, error) {
	config, err := s.config(database)
	if err != nil {
		return nil, &ConnectError{err}
	}
	// Hanging up in mid-handshake would put a FATAL in the server log, so give it time to finish.
	handshake, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(hangUpTimeout/4, abandon) })()

	conn, err := pgx.ConnectConfig(handshake, config)
	if err != nil {
		return nil, &ConnectError{err}
	}
	if _, err := conn.Exec(handshake, setUp); err != nil {
		hangUp(conn)
		return nil, &ConnectError{err}
	}
	return conn, nil
}

// hangUp ends a session and waits for its backend to exit, which is when the
// server closes the socket. Only then is the database free of it.
func hangUp(conn *pgx.Conn) {
	raw, err := conn.PgConn().Hijack()
	if err != nil {
		_ = conn.PgConn().Conn().Close() // it is broken already
		return
	}
	// Whatever fails here, the session ends.
	_ = raw.Conn.SetDeadline(time.Now().Add(hangUpTimeout))
	raw.Frontend.Send(&pgproto3.Terminate{})
	_ = raw.Frontend.Flush()
	_, _ = io.Copy(io.Discard, raw.Conn)
	_ = raw.Conn.Close()
}
