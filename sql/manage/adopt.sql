-- Adopting and releasing materialized views. ext/adopt/adoption.c calls these, after PostgreSQL has
-- checked that the caller owns the view. An adopted view is a stream table that is its own defining view.

CREATE FUNCTION pgtrickle_internal.mark_populated(relid oid) RETURNS void
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'pgt_mark_populated';

CREATE FUNCTION pgtrickle_internal.is_ordered(view_oid oid) RETURNS boolean
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'pgt_is_ordered';

-- All of adoption that holds up no writer: compiling, the index and the side tables.
CREATE FUNCTION pgtrickle_internal.plan_adoption(st oid) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pgtrickle_internal.switch_to_on_commit_at_commit(st) FROM pgtrickle_internal.stream WHERE relid = st AND target_kind = 'on_commit';
    PERFORM pgtrickle_internal.prepare(st, capture => pgtrickle_internal.is_populated(st), add_to_sources => false);
    PERFORM pgtrickle_internal.check_options(st);
END $$;

CREATE FUNCTION pgtrickle_internal.save_adoption(caller pgtrickle_internal.caller, st oid, target_freshness text) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    options pgtrickle_internal.stream := pgtrickle_internal.with_options(NULL, target_freshness, NULL, NULL, NULL, NULL);
BEGIN
    options.relid := st;
    options.view_oid := st;
    options.settings := pgtrickle_internal.with_settings_read(
        pgtrickle_internal.settings_for(pgtrickle_internal.owner_of(st), caller.search_path), st, pgtrickle_internal.owner_of(st));
    PERFORM pgtrickle_internal.save(options), pgtrickle_internal.plan_adoption(st);
END $$;

-- The view keeps its rows until its first refresh writes the difference. That refresh is part of the
-- statement only if asked for, or if no commit may find the view behind.
CREATE FUNCTION pgtrickle_internal.start_maintenance(st oid, fill boolean) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF NOT pgtrickle_internal.is_populated(st) THEN
        RETURN;
    END IF;
    PERFORM pgtrickle_internal.set_inputs(st, plan) FROM pgtrickle_internal.plan WHERE relid = st;
    IF fill OR EXISTS (SELECT FROM pgtrickle_internal.stream WHERE relid = st AND target_kind = 'on_commit' AND NOT paused) THEN
        PERFORM pgtrickle_internal.fill(st);
    END IF;
END $$;

CREATE FUNCTION pgtrickle_internal.notify_of_order(caller pgtrickle_internal.caller, st oid) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF pgtrickle_internal.is_ordered(st) THEN
        RAISE NOTICE 'refreshes of materialized view % will not keep its rows in the order of its ORDER BY',
            pgtrickle_internal.display_name(caller, st) USING HINT = 'Put the ORDER BY in the queries that read it.';
    END IF;
END $$;

-- Errors that are about the target get the statement that sets one as their hint.
CREATE FUNCTION pgtrickle_internal.check_target_of_view(caller pgtrickle_internal.caller, st oid, target_freshness text, created boolean)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    detail text;
    example text := CASE WHEN created THEN 'CREATE MATERIALIZED VIEW %s WITH (%s) AS <query>' ELSE 'ALTER MATERIALIZED VIEW %s SET (%s)' END;
BEGIN
    PERFORM pgtrickle_internal.parse_target(target_freshness);
EXCEPTION WHEN invalid_parameter_value THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
    RAISE invalid_parameter_value USING MESSAGE = SQLERRM, DETAIL = detail,
        HINT = format('Use an interval, ''on_commit'' or ''manual'', as in %s.',
                      format(example, pgtrickle_internal.display_name(caller, st), 'pg_trickle.target_freshness = ''2 seconds'''));
END $$;

-- ALTER MATERIALIZED VIEW ... SET. A view that this statement has created is filled at once, if it is populated.
CREATE FUNCTION pgtrickle_internal.adopt(caller pgtrickle_internal.caller, st oid, target_freshness text, created boolean DEFAULT false)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pgtrickle_internal.check_target_of_view(caller, st, target_freshness, created), pgtrickle_internal.require_current_plans(ARRAY[st]);
    IF EXISTS (SELECT FROM pgtrickle_internal.stream WHERE relid = st) THEN
        PERFORM pgtrickle_internal.api_alter_stream_table(caller, st::regclass::text, target_freshness, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
        RETURN;
    END IF;
    PERFORM pgtrickle_internal.save_adoption(caller, st, target_freshness);
    PERFORM pgtrickle_internal.notify_of_plan(caller, st), pgtrickle_internal.notify_of_order(caller, st);
    -- Writers are held up from start_maintenance() on, so a warning that needs no measurement comes before it.
    PERFORM pgtrickle_internal.warn_about(st) WHERE NOT created;
    PERFORM pgtrickle_internal.start_maintenance(st, fill => created);
    PERFORM pgtrickle_internal.warn_about(st) WHERE created;
END $$;

-- CREATE MATERIALIZED VIEW ... WITH NO DATA.
CREATE FUNCTION pgtrickle_internal.adopt_without_data(caller pgtrickle_internal.caller, st oid, target_freshness text) RETURNS void
LANGUAGE sql
RETURN pgtrickle_internal.adopt(caller, st, target_freshness, created => true);

-- CREATE MATERIALIZED VIEW, once PostgreSQL has created it empty. Returns the number of its rows.
CREATE FUNCTION pgtrickle_internal.adopt_and_fill(caller pgtrickle_internal.caller, st oid, target_freshness text) RETURNS bigint
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pgtrickle_internal.mark_populated(st), pgtrickle_internal.adopt(caller, st, target_freshness, created => true);
    RETURN (SELECT delta_rows FROM pgtrickle_internal.history WHERE relid = st ORDER BY id DESC LIMIT 1);
END $$;

-- ALTER MATERIALIZED VIEW ... RESET.
CREATE FUNCTION pgtrickle_internal.release(caller pgtrickle_internal.caller, st oid) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pgtrickle_internal.lock_refresh(st, true), pgtrickle_internal.require_current_plans(ARRAY[st]);
    PERFORM pgtrickle_internal.store_label(st, NULL), pgtrickle_internal.drop_internal_state(st);
END $$;

-- REFRESH MATERIALIZED VIEW ... WITH NO DATA. The next REFRESH prepares the view again.
CREATE FUNCTION pgtrickle_internal.stop_maintenance(caller pgtrickle_internal.caller, st oid) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pgtrickle_internal.lock_refresh(st, true), pgtrickle_internal.require_current_plans(ARRAY[st]);
    PERFORM pgtrickle_internal.set_side_tables(st, '{}'), pgtrickle_internal.set_inputs(st, '{}'), pgtrickle_internal.clear_frontier(st);
    UPDATE pgtrickle_internal.plan SET meaning = NULL WHERE relid = st;
    UPDATE pgtrickle_internal.progress SET data_as_of = NULL WHERE relid = st;
    PERFORM pgtrickle_internal.wake_worker();
END $$;

-- PostgreSQL's own REFRESH has replaced the view's rows.
CREATE FUNCTION pgtrickle_internal.invalidate_contents(caller pgtrickle_internal.caller, st oid, reason text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pgtrickle_internal.invalidate(st, reason);
    IF reason = 'REFRESHED_IN_WRITE' THEN
        RAISE NOTICE 'materialized view % was recomputed in full', pgtrickle_internal.display_name(caller, st) USING
            DETAIL = 'It cannot be refreshed incrementally from inside a statement that changes a table that it reads.',
            HINT = format('If a trigger refreshes it, drop the trigger, and run ALTER MATERIALIZED VIEW %s SET (pg_trickle.target_freshness = ''on_commit'').',
                          pgtrickle_internal.display_name(caller, st));
    END IF;
END $$;

-- Registers the view with the options in its label, which its owner could have written.
CREATE FUNCTION pgtrickle_internal.register_labelled(st oid) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pgtrickle_internal.register(st);
    PERFORM pgtrickle_internal.with_options(NULL, target::text, refresh_mode, refresh_interval, batch_size, concurrency),
            jsonb_path_query_array(settings, 'strict $.search_path.type() ? (@ == "string")')
    FROM pgtrickle_internal.stream WHERE relid = st;
EXCEPTION WHEN data_exception OR integrity_constraint_violation THEN
    RAISE invalid_parameter_value USING
        MESSAGE = format('invalid pg_trickle label for materialized view %s', st::regclass),
        DETAIL = 'pg_trickle writes this label itself, and pg_dump copies it.',
        HINT = format('Use ALTER MATERIALIZED VIEW %s SET (pg_trickle.target_freshness = ''1 minute'').', st::regclass);
END $$;

-- SECURITY LABEL. In a dump it comes before the sources' rows, when the view is not populated and nothing may start.
CREATE FUNCTION pgtrickle_internal.follow_label(caller pgtrickle_internal.caller, st oid) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF EXISTS (SELECT FROM pgtrickle_internal.stream WHERE relid = st) THEN
        PERFORM pgtrickle_internal.lock_refresh(st, true), pgtrickle_internal.drop_internal_state(st);
    END IF;
    IF pgtrickle_internal.label_of(st) IS NULL THEN
        RETURN;
    END IF;
    PERFORM pgtrickle_internal.register_labelled(st);
    IF pgtrickle_internal.is_populated(st) THEN
        PERFORM pgtrickle_internal.plan_adoption(st), pgtrickle_internal.start_maintenance(st, false);
    END IF;
END $$;

-- DROP EXTENSION. PostgreSQL knows of no dependency between a label and the extension.
CREATE FUNCTION pgtrickle_internal.before_uninstall(caller pgtrickle_internal.caller, unused oid, behavior text) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    adopted regclass[] := ARRAY(SELECT relid FROM pgtrickle_internal.stream WHERE relid = view_oid ORDER BY relid);
    index   regclass;
BEGIN
    IF adopted <> '{}' AND behavior <> 'CASCADE' THEN
        RAISE dependent_objects_still_exist USING
            MESSAGE = 'cannot drop extension pg_trickle because other objects depend on it',
            DETAIL = (SELECT string_agg(format('materialized view %s is maintained by pg_trickle', st), E'\n') FROM unnest(adopted) st),
            HINT = 'Use DROP ... CASCADE, which leaves them as ordinary materialized views.';
    END IF;
    PERFORM pgtrickle_internal.release(caller, st) FROM unnest(adopted) st;
    FOR index IN SELECT pgtrickle_internal.own_indexes(st) FROM unnest(adopted) st LOOP
        EXECUTE format('DROP INDEX %s', index);
    END LOOP;
    PERFORM pgtrickle_internal.drop_idle_triggers();
END $$;
