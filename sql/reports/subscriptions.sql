-- Sources that logical replication fills. A commit on the publisher that has not arrived is in no
-- change buffer, so the worker compares each subscription with its publisher (worker/publisher).

-- The subscriptions that feed each stream table, directly or through other stream tables.
-- awaited is false if a paused or manual table lies between, since that counts as a base table.
-- copying says that the first copy of one of the sources has not finished.
CREATE FUNCTION pgtrickle_internal.feeding_subscriptions()
RETURNS TABLE (relid oid, subscription oid, awaited boolean, copying boolean)
LANGUAGE plpgsql STABLE ROWS 100 SET search_path = pg_catalog, pg_temp SET jit = off AS $$
#variable_conflict use_column
BEGIN
    IF NOT EXISTS (SELECT FROM pg_subscription_rel) THEN
        RETURN;
    END IF;
    RETURN QUERY
    -- A subscription can name a partition of a source, or the partitioned table above one.
    WITH RECURSIVE related (relid, subscription, copying, upward) AS (
        SELECT srrelid, srsubid, srsubstate <> 'r', upward FROM pg_subscription_rel, (VALUES (true), (false)) direction (upward)
        UNION
        SELECT step.next, r.subscription, r.copying, r.upward FROM related r
        JOIN (SELECT inhrelid, inhparent, true FROM pg_inherits UNION ALL SELECT inhparent, inhrelid, false FROM pg_inherits)
            step (relid, next, upward) USING (relid, upward)),
    reading AS MATERIALIZED (
        SELECT p.relid AS reader, source, coalesce(s.paused OR s.target_kind = 'manual', false) AS holds
        FROM pgtrickle_internal.plan p CROSS JOIN unnest(p.sources) source LEFT JOIN pgtrickle_internal.stream s ON s.relid = source),
    fed (relid, subscription, awaited, copying) AS (
        SELECT reader, subscription, true, copying FROM related JOIN reading ON source = relid
        UNION
        SELECT reader, subscription, awaited AND NOT holds, copying FROM fed JOIN reading ON source = relid)
    SELECT relid, subscription, bool_or(awaited), bool_or(copying) FROM fed GROUP BY 1, 2;
END
$$;

-- For worker/catalog: the subscriptions that feed some stream table. On PostgreSQL 16 and later, one whose owner
-- is no superuser must log in with a password. Earlier versions lack the column, and trust every connection string.
CREATE FUNCTION pgtrickle_internal.subscriptions_to_watch()
RETURNS TABLE (oid oid, name text, conninfo text, publications text[], enabled boolean, password_required boolean, target_seconds float8)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT s.oid, s.subname::text, s.subconninfo, s.subpublications, s.subenabled,
           coalesce((to_jsonb(s) -> 'subpasswordrequired')::boolean, false) AND NOT (SELECT rolsuper FROM pg_roles WHERE oid = s.subowner),
           coalesce(f.target_seconds, 0)
    FROM pg_subscription s
    JOIN (SELECT subscription, min(CASE t.target_kind WHEN 'on_commit' THEN 1 ELSE extract(epoch FROM t.target) END)::float8
          FROM pgtrickle_internal.feeding_subscriptions() JOIN pgtrickle_internal.stream t USING (relid) GROUP BY 1) f (oid, target_seconds) USING (oid)
$$;

-- The process that applies a subscription's commits, if it has heard from the publisher. It has applied every commit
-- up to applied_lsn. received_lsn is set before a message is applied, so it counts in full only once the process is idle.
CREATE FUNCTION pgtrickle_internal.apply_worker(subscription oid) RETURNS TABLE (applied_lsn pg_lsn, heard_at timestamptz)
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT greatest(w.latest_end_lsn, CASE WHEN (SELECT wait_event FROM pg_stat_get_activity(w.pid)) = 'LogicalApplyMain'
                                           THEN w.received_lsn ELSE w.received_lsn - 1 END),
           w.last_msg_receipt_time
    FROM pg_stat_get_subscription(NULL) w WHERE w.subid = subscription AND w.relid IS NULL AND w.received_lsn IS NOT NULL
$$;

-- How far each subscription of this database is behind. The note is a publisher.Note. The worker compares
-- only now and then, so a running subscription has no lag until a comparison is overdue or has found some.
CREATE FUNCTION pgtrickle_internal.subscription_states()
RETURNS TABLE (subscription oid, name name, enabled boolean, running boolean, note jsonb, lag_ms float8)
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT oid, subname, subenabled, running, note,
           CASE WHEN NOT running OR NOT (note -> 'unverified')::boolean AND age_ms > (note -> 'allowance_ms')::float8 THEN age_ms ELSE 0 END
    FROM (SELECT oid, subname, subenabled, pgtrickle_internal.published(oid) AS note,
                 subenabled AND EXISTS (SELECT FROM pgtrickle_internal.apply_worker(oid)) AS running
          FROM pg_subscription WHERE subdbid = pgtrickle_internal.this_database() AND NOT pg_is_in_recovery()) s,
         pgtrickle_internal.ms(clock_timestamp() - coalesce(
             (note ->> 'complete_at')::timestamptz, (note ->> 'watched_since')::timestamptz,
             (SELECT greatest(heartbeat, pgtrickle_internal.shared_memory_epoch()) FROM pgtrickle_internal.worker_state()))) age_ms
$$;

-- What subscriptions add to the figures of each stream table that they feed, and its report.Subscriptions.
CREATE FUNCTION pgtrickle_internal.subscription_lags()
RETURNS TABLE (relid oid, lag_ms float8, copying boolean, facts jsonb)
LANGUAGE plpgsql ROWS 100 SET search_path = pg_catalog, pg_temp SET jit = off AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM pg_subscription_rel) THEN
        RETURN;
    END IF;
    RETURN QUERY
    WITH state AS MATERIALIZED (SELECT * FROM pgtrickle_internal.subscription_states())
    SELECT f.relid, max(s.lag_ms), bool_or(f.copying), jsonb_agg(jsonb_build_object(
               'name', quote_ident(s.name), 'enabled', s.enabled, 'running', s.running, 'copying', f.copying, 'lag_ms', s.lag_ms,
               'unreachable', s.note -> 'unreachable', 'unverified', s.note -> 'unverified', 'difference', s.note -> 'difference')
               ORDER BY s.name)
    FROM pgtrickle_internal.feeding_subscriptions() f JOIN state s USING (subscription)
    WHERE f.awaited GROUP BY f.relid;
END
$$;

-- Waits until the subscriptions under a stream table have applied every commit that their publishers
-- had when the call began. It returns false if that has not happened by a time.
CREATE FUNCTION pgtrickle_internal.wait_for_subscriptions(caller pgtrickle_internal.caller, st oid, give_up_at timestamptz)
RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    since  timestamptz := clock_timestamp();
    behind record;
BEGIN
    WHILE EXISTS (SELECT FROM pg_subscription_rel) LOOP
        SELECT s.* INTO behind FROM pgtrickle_internal.feeding_subscriptions() f JOIN pgtrickle_internal.subscription_states() s USING (subscription)
        WHERE f.relid = st AND (f.copying OR ((s.note ->> 'complete_at')::timestamptz >= since) IS NOT TRUE) LIMIT 1;
        EXIT WHEN NOT FOUND;
        IF (behind.note -> 'unverified')::boolean THEN
            RAISE object_not_in_prerequisite_state USING
                MESSAGE = format('cannot wait for stream table "%s"', pgtrickle_internal.display_name(caller, st)),
                DETAIL = format('The worker cannot ask the publisher of subscription %I what it has committed.', behind.name),
                HINT = 'The server log has the error.';
        ELSIF clock_timestamp() >= give_up_at THEN
            RETURN false;
        END IF;
        PERFORM pgtrickle_internal.request_refresh(behind.subscription);
        PERFORM pg_sleep_for(least(interval '10 ms' + (clock_timestamp() - since) / 10, interval '200 ms'));
    END LOOP;
    RETURN true;
END
$$;
