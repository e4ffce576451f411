package publisher

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pg-trickle/pg_trickle/worker/catalog"
	"github.com/pg-trickle/pg_trickle/worker/libpq"
)

const (
	// patience bounds each question, with the time to connect.
	patience = 5 * time.Second
	// A smart shutdown of the publisher waits for every session, so none is kept for longer than this.
	longestSession = time.Minute
)

// connection is the worker's own session on a publisher. It opens when it is needed.
type connection struct {
	conn     *pgx.Conn
	openedAt time.Time
}

func configFor(s catalog.Subscription) (*pgx.ConnConfig, error) {
	config, err := pgx.ParseConfig(s.Conninfo)
	if err != nil {
		return nil, errors.New("its connection string has an option that the worker cannot use") // the error would quote the string
	}
	if err := libpq.DropClientOptions(config); err != nil {
		return nil, err
	}
	config.RuntimeParams["application_name"] = "pg_trickle subscriber"
	config.RuntimeParams["search_path"] = "pg_catalog, pg_temp"
	config.RuntimeParams["client_encoding"] = "UTF8"
	config.RuntimeParams["jit"] = "off"
	if s.PasswordRequired {
		config.RequireAuth = "password,md5,scram-sha-256"
	}
	return config, nil
}

// use runs work in the session, which it closes after any error.
func (c *connection) use(ctx context.Context, s catalog.Subscription, work func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if time.Since(c.openedAt) > longestSession {
		c.close()
	}
	if c.conn == nil {
		config, err := configFor(s)
		if err != nil {
			return err
		}
		if c.conn, err = pgx.ConnectConfig(ctx, config); err != nil {
			return err
		}
		c.openedAt = time.Now()
	}
	err := work(ctx)
	if err != nil {
		c.close()
	}
	return err
}

func (c *connection) close() {
	if c.conn != nil {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = c.conn.Close(ctx) // the socket is closed either way
		c.conn = nil
	}
}

func (c *connection) position(ctx context.Context, s catalog.Subscription) (p position, err error) {
	err = c.use(ctx, s, func(ctx context.Context) error {
		return c.conn.QueryRow(ctx, `
			SELECT lsn, lsn % current_setting('wal_block_size')::int = 0, pg_current_snapshot()::text
			FROM (SELECT (CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_flush_lsn() END - '0/0')::bigint
			      OFFSET 0) w (lsn)`).Scan(&p.lsn, &p.atPageEnd, &p.snapshot)
	})
	return p, err
}

// tables reads what the subscription's publications hold. Before PostgreSQL 15 the view
// has no attnames, and those of its first releases include generated columns, which are not sent.
func (c *connection) tables(ctx context.Context, s catalog.Subscription) (tables []catalog.ReplicatedTable, err error) {
	err = c.use(ctx, s, func(ctx context.Context) error {
		rows, _ := c.conn.Query(ctx, `
			SELECT DISTINCT format('%I.%I', t.schemaname, t.tablename), ARRAY(
			    SELECT attname::text FROM pg_attribute
			    WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped AND attgenerated = ''
			      AND coalesce(to_jsonb(t) -> 'attnames' ? attname, true) ORDER BY attnum), true
			FROM pg_publication_tables t
			JOIN pg_namespace n ON n.nspname = t.schemaname JOIN pg_class c ON (c.relnamespace, c.relname) = (n.oid, t.tablename)
			WHERE t.pubname = ANY ($1) ORDER BY 1`, s.Publications) // CollectRows returns the error
		tables, err = pgx.CollectRows(rows, pgx.RowToStructByPos[catalog.ReplicatedTable])
		return err
	})
	return tables, err
}
