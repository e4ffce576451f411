-- health_check(). The checks are in report/health.go.

-- The stream tables that a role may see, less those that are plainly in order. Gathering a table's facts takes
-- twenty times as long as this. It gives no verdict, and must let through every table of which a check could find something.
CREATE FUNCTION pgtrickle_internal.worth_checking(caller pgtrickle_internal.caller) RETURNS oid[]
LANGUAGE plpgsql SET jit = off AS $$
DECLARE
    at       timestamptz := clock_timestamp();
    database oid := pgtrickle_internal.this_database();
    -- The reasons for a FULL refresh that mean that something is broken.
    broken   CONSTANT text[] := '{DATA_CORRUPTED,PLAN_MISMATCH,DIFFERENTIAL_FAILED,STATE_MISSING}';
    readers  oid[] := ARRAY(SELECT p.relid FROM (SELECT relid, unnest(sources) AS source FROM pgtrickle_internal.plan) p
                            WHERE source IN (SELECT relid FROM pgtrickle_internal.stream));
BEGIN
    RETURN ARRAY(
        SELECT st FROM (
            SELECT unnest(readers)
            UNION
            SELECT relid FROM pgtrickle_internal.feeding_subscriptions()
            UNION
            SELECT s.relid
            FROM pgtrickle_internal.stream s LEFT JOIN pgtrickle_internal.plan p USING (relid) LEFT JOIN pgtrickle_internal.progress g USING (relid),
                 LATERAL (SELECT pgtrickle_internal.pending(s.relid) AS waiting, pgtrickle_internal.ms(s.target) AS target_ms,
                                 pgtrickle_internal.window_start(at, s.target) AS since OFFSET 0) t
            WHERE (p.incremental AND NOT p.on_clock AND s.refresh_mode <> 'FULL' AND g.last_full_reason <> ALL (broken) AND g.frozen_in_doubt IS NOT TRUE
                   AND ((waiting).oldest IS NULL AND (waiting).bytes = 0 OR NOT s.paused AND at - (waiting).oldest <= s.target)
                   AND pgtrickle_internal.board_note(database, s.relid) -> 'infeasible' IS DISTINCT FROM 'true'
                   -- No late commit is in the window, which must end within these rows, and no refresh has failed.
                   AND NOT EXISTS (
                       SELECT FROM (SELECT error, finished_at, sample_ms, row_number() OVER (ORDER BY id DESC ROWS CURRENT ROW) AS n
                                    FROM pgtrickle_internal.history WHERE relid = s.relid ORDER BY id DESC LIMIT 16) h
                       WHERE error IS NOT NULL OR target_ms IS NOT NULL AND finished_at >= since AND (n = 16 OR target_ms < ANY (sample_ms)))
                   AND (g.full_refreshes = 1 OR NOT EXISTS (
                       SELECT FROM (SELECT reason FROM pgtrickle_internal.history WHERE relid = s.relid AND error IS NULL ORDER BY id DESC LIMIT 32) h
                       WHERE reason = ANY (broken)))
                  ) IS NOT TRUE) suspect (st)
        WHERE pgtrickle_internal.may_read(caller.role, st));
END
$$;

CREATE FUNCTION pgtrickle_internal.api_health_check(caller pgtrickle_internal.caller)
RETURNS TABLE (check_name text, severity text, stream_table text, detail text, hint text)
LANGUAGE plpgsql SET jit = off AS $$
DECLARE
    tables jsonb := pgtrickle_internal.state_facts(caller, pgtrickle_internal.worth_checking(caller), 32, false);
    findings jsonb;
    unchecked text;
BEGIN
    BEGIN
        findings := pgtrickle_internal.report('health', tables);
    EXCEPTION WHEN OTHERS THEN
        unchecked := 'the stream tables were not checked, because pg_trickle_worker could not be asked: ' || SQLERRM;
    END;
    IF unchecked IS NULL THEN
        RETURN QUERY SELECT * FROM jsonb_to_recordset(findings) AS f (check_name text, severity text, stream_table text, detail text, hint text);
        RETURN;
    END IF;

    -- The binary is missing or of another version. That is a finding, even if a worker that started earlier still runs.
    RETURN QUERY
    SELECT 'worker', 'ERROR', NULL::text, concat_ws('; ', max(w.detail), unchecked),
           concat_ws(' ', coalesce(max(w.hint), 'Install the library and pg_trickle_worker from the same release, and restart the server.'),
                     'Meanwhile pgtrickle.freshness() shows which tables are behind.')
    FROM pgtrickle_internal.worker_findings() w WHERE w.check_name = 'worker'
    UNION ALL
    SELECT w.check_name, w.severity, NULL, w.detail, w.hint FROM pgtrickle_internal.worker_findings() w WHERE w.check_name <> 'worker';
END
$$;

CREATE FUNCTION pgtrickle.health_check()
RETURNS TABLE (check_name text, severity text, stream_table text, detail text, hint text)
LANGUAGE c AS 'MODULE_PATHNAME', 'pgt_privileged';
COMMENT ON FUNCTION pgtrickle.health_check IS
    'Checks the worker, breaches, infeasible targets, failing refreshes, the change buffer, fallbacks, stale upstream tables, subscriptions and frozen rows';
