-- drop_stream_table, and the event trigger that cleans up after any DROP.

CREATE FUNCTION pgtrickle_internal.api_drop_stream_table(caller pgtrickle_internal.caller, name text, cascade boolean, if_exists boolean)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    st        regclass := pgtrickle_internal.lookup(caller, name, 'own', coalesce(if_exists, false));
    consumers text;
BEGIN
    IF st IS NULL THEN
        RAISE NOTICE 'stream table "%" does not exist, skipping', name;
        RETURN;
    END IF;
    SELECT string_agg(format('stream table %s depends on it', relid::regclass), E'\n' ORDER BY relid) INTO consumers
    FROM pgtrickle_internal.plan WHERE relations @> ARRAY[st::oid] AND st = ANY (sources);
    IF consumers IS NOT NULL AND cascade IS NOT TRUE THEN
        RAISE dependent_objects_still_exist USING
            MESSAGE = format('cannot drop stream table %s because other objects depend on it', st),
            DETAIL = consumers,
            HINT = 'Pass cascade => true to drop the dependent objects too.';
    END IF;
    PERFORM pgtrickle_internal.run_as(caller.role, '{}', format(
        'DROP %s %s %s', CASE WHEN pgtrickle_internal.is_materialized_view(st) THEN 'MATERIALIZED VIEW' ELSE 'TABLE' END,
        st, CASE WHEN cascade THEN 'CASCADE' END));
END $$;

CREATE FUNCTION pgtrickle.drop_stream_table(name text, cascade boolean DEFAULT false, if_exists boolean DEFAULT false)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'pgt_privileged';
COMMENT ON FUNCTION pgtrickle.drop_stream_table IS 'Removes a stream table and all that served only it';

-- However a stream table, its guard, its view or one of its partitions goes.
CREATE FUNCTION pgtrickle_internal.after_drop() RETURNS event_trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    relations oid[];
    named     oid[];
    triggers  oid[];    -- the tables that lost one
    s         pgtrickle_internal.stream;
BEGIN
    SELECT array_agg(objid) FILTER (WHERE classid = 'pg_class'::regclass),
           array_agg(objid) FILTER (WHERE classid = 'pg_class'::regclass AND original),
           array_agg(CASE WHEN classid = 'pg_trigger'::regclass THEN to_regclass(format('%I.%I', address_names[1], address_names[2])) END)
               FILTER (WHERE classid = 'pg_trigger'::regclass AND (original OR normal))
    INTO relations, named, triggers
    FROM pg_event_trigger_dropped_objects() WHERE objsubid = 0 AND NOT is_temporary;
    -- One command can drop a stream table's column and add it back empty, which no later check would see.
    PERFORM pgtrickle_internal.invalidate(relid, 'SCHEMA_CHANGED') FROM pgtrickle_internal.stream
    WHERE relid = ANY (ARRAY(SELECT objid FROM pg_event_trigger_dropped_objects() WHERE classid = 'pg_class'::regclass AND objsubid > 0))
      AND relid <> ALL (coalesce(relations, '{}'));
    IF relations IS NULL AND triggers IS NULL THEN
        RETURN;
    END IF;

    PERFORM pgtrickle_internal.require_current_plans(relations || array_remove(triggers, NULL));
    FOR s IN SELECT * FROM pgtrickle_internal.stream WHERE relid = ANY (relations) LOOP
        PERFORM pgtrickle_internal.drop_internal_state(s.relid);
        -- pg_upgrade loses the dependency that takes the view along.
        IF EXISTS (SELECT FROM pg_class WHERE oid = s.view_oid) THEN
            EXECUTE format('DROP VIEW %s CASCADE', s.view_oid::regclass);
        END IF;
    END LOOP;
    IF triggers IS NOT NULL THEN
        -- The view stays, since pg_restore --clean drops the guard first and the view later.
        FOR s IN SELECT * FROM pgtrickle_internal.stream
                 WHERE relid = ANY (triggers) AND relid <> view_oid AND NOT EXISTS (SELECT FROM pgtrickle_internal.guard_of(relid)) LOOP
            RAISE WARNING '% is no longer a stream table', s.relid::regclass USING DETAIL = 'Its guard trigger held its definition.';
            PERFORM pgtrickle_internal.drop_internal_state(s.relid);
        END LOOP;
        PERFORM pgtrickle_internal.invalidate(relid, 'CAPTURE_DISABLED') FROM pgtrickle_internal.input
        WHERE tg_tag = 'DROP TRIGGER' AND source = ANY (triggers) AND (SELECT count(*) < 2 FROM pg_trigger
                                           WHERE tgrelid = source AND tgfoid = 'pgtrickle_internal.capture()'::regprocedure);
    END IF;

    FOR s IN SELECT * FROM pgtrickle_internal.stream WHERE view_oid = ANY (relations) LOOP
        IF s.view_oid = ANY (named) THEN
            RAISE dependent_objects_still_exist USING
                MESSAGE = format('cannot drop the view that defines stream table %s', s.relid::regclass),
                HINT = 'Drop the stream table instead.';
        ELSIF EXISTS (SELECT FROM pg_class WHERE oid = s.relid) THEN
            RAISE NOTICE 'drop cascades to stream table %', s.relid::regclass;
            EXECUTE format('DROP TABLE %s CASCADE', s.relid::regclass);
        END IF;
    END LOOP;

    PERFORM pgtrickle_internal.invalidate_consumers(source, 'SCHEMA_CHANGED') FROM unnest(relations) source;
END $$;

CREATE EVENT TRIGGER pgtrickle_after_drop ON sql_drop EXECUTE FUNCTION pgtrickle_internal.after_drop();
ALTER EVENT TRIGGER pgtrickle_after_drop ENABLE ALWAYS;
