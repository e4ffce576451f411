CREATE FUNCTION pgtrickle.refresh_stream_table(name text, refresh_mode text DEFAULT NULL) RETURNS text
LANGUAGE c AS 'MODULE_PATHNAME', 'pgt_refresh_stream_table';
COMMENT ON FUNCTION pgtrickle.refresh_stream_table
IS 'Refreshes a stream table now, upstream tables first, and returns DIFFERENTIAL, FULL or NO_CHANGES';

CREATE FUNCTION pgtrickle.verify(name text, OUT missing_rows bigint, OUT extra_rows bigint)
LANGUAGE c AS 'MODULE_PATHNAME', 'pgt_verify';
COMMENT ON FUNCTION pgtrickle.verify IS 'Refreshes a stream table, then compares it with its query in the same snapshot';

-- A failed refresh is rolled back, so the worker notes it afterwards.
CREATE FUNCTION pgtrickle_internal.record_failure(relid oid, mode text, started_at timestamptz, error text) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
    INSERT INTO pgtrickle_internal.history (relid, refresh_mode, started_at, finished_at, error)
    SELECT s.relid, coalesce(mode, CASE WHEN p.incremental AND s.refresh_mode <> 'FULL' THEN 'DIFFERENTIAL' ELSE 'FULL' END),
           started_at, clock_timestamp(), error
    FROM pgtrickle_internal.stream s LEFT JOIN pgtrickle_internal.plan p USING (relid)
    WHERE s.relid = record_failure.relid;
    SELECT pgtrickle_internal.trim_history(relid);
END;

-- A table's pending changes may take as much room as its sources do, and at least this
-- much. Past that a FULL refresh is cheaper anyway.
CREATE FUNCTION pgtrickle_internal.buffer_bound(st oid) RETURNS bigint
LANGUAGE sql STABLE
RETURN greatest(16 * 1024 * 1024, (SELECT sum(pg_table_size(source))
                                   FROM (SELECT DISTINCT source FROM pgtrickle_internal.input WHERE relid = st) i));

-- Deletes the changes that nobody needs. Returns whether any are left.
CREATE FUNCTION pgtrickle_internal.sweep() RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    lagging record;
BEGIN
    IF pg_table_size('pgtrickle_internal.change') > pgtrickle_internal.buffer_bound(0) THEN
        FOR lagging IN
            SELECT relid, p.bytes FROM pgtrickle_internal.progress, pgtrickle_internal.pending(relid) p
            WHERE p.bytes > pgtrickle_internal.buffer_bound(0)
        LOOP
            IF lagging.bytes > pgtrickle_internal.buffer_bound(lagging.relid) THEN
                PERFORM pgtrickle_internal.drop_frontier(lagging.relid, 'BUFFER_OVERFLOW')
                WHERE pgtrickle_internal.lock_refresh(lagging.relid, false);
            END IF;
        END LOOP;
    END IF;
    PERFORM pgtrickle_internal.delete_consumed_changes(), pgtrickle_internal.drop_idle_triggers();
    RETURN EXISTS (SELECT FROM pgtrickle_internal.change);
END $$;
