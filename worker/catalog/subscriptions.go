package catalog

import (
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
)

// Subscription is one that feeds some stream table. Release 0.1.0's catalog reports none.
type Subscription struct {
	OID          uint32
	Name         string
	Conninfo     string
	Publications []string
	Enabled      bool
	// PasswordRequired says that its owner may not use the server's own means of logging in to the publisher.
	PasswordRequired bool
	// TargetSeconds is the tightest target among the tables that it feeds, or zero if all are manual.
	TargetSeconds float64
}

// Target is TargetSeconds as a duration.
func (s Subscription) Target() time.Duration { return seconds(s.TargetSeconds) }

func (s Session) readSubscriptions() ([]Subscription, error) {
	rows, _ := s.conn.Query(s.ctx, "SELECT * FROM pgtrickle_internal.subscriptions_to_watch()") // CollectRows returns the error
	return pgx.CollectRows(rows, pgx.RowToStructByPos[Subscription])
}

// SubscriptionProgress is the progress of a subscription. It is zero unless the subscription is running.
type SubscriptionProgress struct {
	// LSN is the position in the publisher's WAL up to which every commit has been applied.
	LSN int64
	// HeardAt is when the last message came from the publisher.
	HeardAt time.Time
}

// ReadApplied reads the progress of a subscription.
func (s Session) ReadApplied(subscription uint32) (SubscriptionProgress, error) {
	var a SubscriptionProgress
	err := s.conn.QueryRow(s.ctx, "SELECT (applied_lsn - '0/0')::bigint, heard_at FROM pgtrickle_internal.apply_worker($1)",
		subscription).Scan(&a.LSN, &a.HeardAt)
	if errors.Is(err, pgx.ErrNoRows) {
		err = nil
	}
	return a, err
}

// ReplicatedTable is a table on either side of a subscription.
type ReplicatedTable struct {
	// Name is qualified and quoted.
	Name    string
	Columns []string
	// Subscribed is false for a table on the subscriber that the subscription passes over.
	Subscribed bool
}

// ReadReplicated reads the tables of a subscription, and any others that have one of the given names.
func (s Session) ReadReplicated(subscription uint32, names []string) ([]ReplicatedTable, error) {
	rows, _ := s.conn.Query(s.ctx, `
		SELECT name, ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped),
		       r.srrelid IS NOT NULL
		FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
		LEFT JOIN pg_subscription_rel r ON (r.srsubid, r.srrelid) = ($1, c.oid), format('%I.%I', n.nspname, c.relname) name
		WHERE c.relkind IN ('r', 'p') AND (r.srrelid IS NOT NULL OR name IN (SELECT unnest($2::text[]))) ORDER BY 1`,
		subscription, names) // CollectRows returns the error
	return pgx.CollectRows(rows, pgx.RowToStructByPos[ReplicatedTable])
}
