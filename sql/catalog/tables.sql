-- Rails' schema.rb creates every schema that it found, ours too, before it creates the extensions. Such
-- a schema is empty. It is dropped rather than used, since its owner could put anything in it later.
DO $$
DECLARE
    found_schema regnamespace;
BEGIN
    FOR found_schema IN
        SELECT n.oid FROM pg_namespace n WHERE nspname IN ('pgtrickle', 'pgtrickle_store', 'pgtrickle_internal')
        AND NOT EXISTS (SELECT FROM pg_depend WHERE (refclassid, refobjid) = (n.tableoid, n.oid))
    LOOP
        EXECUTE format('DROP SCHEMA %s', found_schema);
    END LOOP;
END $$;

\echo Use "CREATE EXTENSION pg_trickle" to load this file. \quit

-- pgtrickle           what users call
-- pgtrickle_store     each stream table's defining view and side tables, and
--                     the functions that plans and indexes name
-- pgtrickle_internal  the catalog and the code behind the API; closed to users
CREATE SCHEMA pgtrickle;
CREATE SCHEMA pgtrickle_store;
CREATE SCHEMA pgtrickle_internal;

-- No table here is dumped. A stream table's definition is its view and the
-- arguments of its guard trigger, and all of this is rebuilt from those.
-- The library reads and writes these tables directly. It takes them to be heaps,
-- and knows their columns by position and their indexes by name.
--
-- Direct writes fire no trigger, so a tool that copies a table online, such as
-- pg_repack, would lose them. Such tools pass over a table that has no unique
-- index on NOT NULL columns. So no table has a primary key, and a CHECK stands in
-- for NOT NULL under each unique index.
--
-- A change to this file needs the same change in sql/updates/.

-- A stream table's options, copied from its guard trigger.
CREATE TABLE pgtrickle_internal.stream (
    relid            oid CONSTRAINT stream_pkey UNIQUE CHECK (relid IS NOT NULL),
    view_oid         oid UNIQUE CHECK (view_oid IS NOT NULL),
    target_kind      text NOT NULL CHECK (target_kind IN ('interval', 'on_commit', 'manual')),
    target           interval CHECK ((target IS NOT NULL) = (target_kind = 'interval')),
    refresh_mode     text NOT NULL CHECK (refresh_mode IN ('AUTO', 'FULL', 'DIFFERENTIAL')),
    refresh_interval interval,
    batch_size       integer,
    concurrency      integer,
    paused           boolean NOT NULL,
    settings         jsonb NOT NULL        -- TimeZone, search_path and the like, as at creation
) USING heap;

-- What compiling its query gave. A restored table has no row until it is prepared.
CREATE TABLE pgtrickle_internal.plan (
    relid       oid CONSTRAINT plan_pkey UNIQUE CHECK (relid IS NOT NULL),
    plan        jsonb NOT NULL,            -- compiler.Plan
    incremental boolean NOT NULL,
    reason      text,                      -- why not
    on_clock    boolean NOT NULL,          -- it goes stale with no write that we see
    sources     oid[] NOT NULL,            -- the tables it reads, through any views, functions and policies
    relations   oid[] NOT NULL,            -- those, the views, and what functions read that is not captured
    types       oid[] NOT NULL,            -- the user-defined ones that it uses
    functions   oid[] NOT NULL,            -- all that it calls, at any depth
    definition  text NOT NULL,             -- digest of its query as PostgreSQL prints it
    -- These two keep the names that release 0.1.0 gave them. They hold the digests that inspect() returned for this plan.
    spelling    text NOT NULL,             -- names_digest: of the names and indexes that the compiler saw
    meaning     text                       -- semantics_digest: of the parsed query, its functions, column types and
                                           -- settings; NULL until capture is set up
) USING heap;
-- DDL finds the plans that it concerns through these. 16384 is the first OID of a user's object.
CREATE INDEX plan_relations ON pgtrickle_internal.plan USING gin (relations) WITH (fastupdate = off);
CREATE INDEX plan_user_code ON pgtrickle_internal.plan (relid) WHERE types <> '{}' OR 16384 <= ANY (functions);
CREATE INDEX plan_frozen_uses ON pgtrickle_internal.plan (relid) WHERE plan ? 'frozen_uses';

-- The tables whose changes a stream table consumes: partitions, not their parent.
CREATE TABLE pgtrickle_internal.input (
    relid   oid CHECK (relid IS NOT NULL),
    source  oid NOT NULL,
    store   text NOT NULL,                 -- where the plan wants them
    attnums smallint[] NOT NULL,
    CONSTRAINT input_pkey UNIQUE (relid, source, store)
) USING heap;
CREATE INDEX input_source ON pgtrickle_internal.input (source);

-- How far each stream table has got. Written only under its refresh lock.
CREATE TABLE pgtrickle_internal.progress (
    relid              oid NOT NULL,
    frontier           pg_snapshot,        -- NULL: it needs no changes, and its next refresh is FULL
    own_xid            xid8,               -- the refreshing transaction, whose changes count as
    own_seq            bigint,             --   consumed up to this number
    side_tables_valid  boolean NOT NULL DEFAULT false,
    data_as_of         timestamptz,        -- NULL until the first fill
    source_rows        bigint NOT NULL DEFAULT 0,
    full_refreshes     bigint NOT NULL DEFAULT 0,
    diff_refreshes     bigint NOT NULL DEFAULT 0,
    last_refresh_at    timestamptz,
    last_full_reason   text,
    last_full_ms       float8,
    last_full_rows     bigint,             -- source_rows at that refresh
    differential_up_to bigint NOT NULL DEFAULT 0,   -- the cost model need not be asked up to so many changes
    model_settings     bigint NOT NULL DEFAULT 0,   --   while the digest of its settings is this
    unchanged_until    timestamptz,        -- the clock alone cannot change the result before then
    frozen_as_of       timestamptz,        -- no later refresh touches a row that was frozen at this time
    frozen_in_doubt    boolean             -- some row may have frozen without its last changes
) USING heap
  WITH (fillfactor = 30, autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);
-- Not unique: that check would visit every old version that a long-open transaction keeps.
CREATE INDEX progress_relid ON pgtrickle_internal.progress (relid);

-- The change buffer. A row packs a run of one transaction's changes to one table, or to a set of them.
CREATE TABLE pgtrickle_internal.change (
    source       oid NOT NULL,             -- the table, or the key of the set; 0 for ext/capture/partition_rows.h
    xid          xid8 NOT NULL,
    seq          bigint NOT NULL,
    changes      integer NOT NULL,         -- an update counts once
    growth       integer NOT NULL,         -- inserts less deletes
    committed_at timestamptz,              -- on the transaction's last row for this source
    origins      bytea,                    -- from a refresh: the times of the commits behind it
    data         bytea NOT NULL            -- see ext/capture/chunk.h
) USING heap
  WITH (toast_tuple_target = 8160,
        autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_threshold = 1000,
        toast.autovacuum_vacuum_scale_factor = 0.02);
CREATE INDEX change_pkey ON pgtrickle_internal.change (source, xid, seq);
ALTER TABLE pgtrickle_internal.change
    ALTER data SET STORAGE EXTERNAL, ALTER data SET STATISTICS 0, ALTER origins SET STATISTICS 0;

-- Sources that transactions often change together. See ext/capture/source_set.h.
CREATE TABLE pgtrickle_internal.source_set (
    source  oid NOT NULL,                  -- there is a row for each member
    key     oid NOT NULL,
    members oid[] NOT NULL
) USING heap;
CREATE INDEX source_set_source ON pgtrickle_internal.source_set (source);

-- Events that the change buffer cannot express. The next refresh consumes them.
CREATE TABLE pgtrickle_internal.invalidation (
    relid    oid NOT NULL,
    reason   text,                         -- why it must be FULL; NULL: only look at the definition again
    noted_at timestamptz NOT NULL DEFAULT clock_timestamp()   -- the table counts as stale from then
) USING heap;
CREATE INDEX invalidation_relid ON pgtrickle_internal.invalidation (relid);

-- Nothing draws from this sequence. It stays because a dump of 0.1.0 can hold a GRANT on it.
CREATE SEQUENCE pgtrickle_internal.history_id;

-- A row for each refresh that did work or failed.
CREATE TABLE pgtrickle_internal.history (
    relid          oid NOT NULL,
    id             bigint NOT NULL,
    refresh_mode   text NOT NULL,
    started_at     timestamptz NOT NULL,   -- once it had its locks
    finished_at    timestamptz NOT NULL,
    reason         text,                   -- why it was FULL
    changed_rows   bigint,                 -- source changes consumed
    delta_rows     bigint,                 -- rows inserted, updated or deleted in the stream table
    source_rows    bigint,
    row_width      integer,                -- mean bytes of a captured change
    predicted_ms   float8,
    batches        integer,
    workers        integer,                -- parallel workers launched
    dominant       text,                   -- the label of the costliest step
    sample_count   bigint,                 -- commits that it made visible,
    sample_ms      real[],                 --   and up to 32 evenly spaced quantiles of how long they waited
    error          text
) USING heap
  WITH (autovacuum_vacuum_scale_factor = 0.05);
CREATE INDEX history_pkey ON pgtrickle_internal.history (relid, id);

-- Under a publication FOR ALL TABLES, SQL cannot delete from a table that has no
-- replica identity. The change buffer needs none, since the library's deletes skip
-- that check, and FULL would log every buffered change a second time.
ALTER TABLE pgtrickle_internal.stream REPLICA IDENTITY FULL;
ALTER TABLE pgtrickle_internal.plan REPLICA IDENTITY FULL;
ALTER TABLE pgtrickle_internal.input REPLICA IDENTITY FULL;
ALTER TABLE pgtrickle_internal.progress REPLICA IDENTITY FULL;
ALTER TABLE pgtrickle_internal.invalidation REPLICA IDENTITY FULL;
ALTER TABLE pgtrickle_internal.source_set REPLICA IDENTITY FULL;
ALTER TABLE pgtrickle_internal.history REPLICA IDENTITY FULL;
ALTER TABLE pgtrickle_internal.change REPLICA IDENTITY NOTHING;
