-- What is dumped of a stream table is the table, its view, and its guard trigger,
-- whose one argument is a JSON object with the view's name and the options. Every
-- later release must read that object as it is written here. An adopted materialized view
-- is its own defining view, and has the same object, without the name, as a security label.

CREATE FUNCTION pgtrickle_internal.guard_of(st oid) RETURNS SETOF pg_trigger
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN QUERY SELECT * FROM pg_trigger WHERE tgrelid = st AND tgfoid = 'pgtrickle_internal.guard()'::regprocedure;
END $$;

CREATE FUNCTION pgtrickle_internal.label_of(st oid) RETURNS text
LANGUAGE sql STABLE
RETURN (SELECT label FROM pg_seclabel WHERE (objoid, classoid, objsubid, provider) = (st, 'pg_class'::regclass, 0, 'pg_trickle'));

-- The stream tables as a dump would have them, whatever the catalog says.
CREATE FUNCTION pgtrickle_internal.defined_tables() RETURNS SETOF oid
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT tgrelid FROM pg_trigger WHERE tgfoid = 'pgtrickle_internal.guard()'::regprocedure
    UNION ALL
    SELECT objoid FROM pg_seclabel WHERE provider = 'pg_trickle';
END;

CREATE FUNCTION pgtrickle_internal.saved_definition(st oid) RETURNS jsonb
LANGUAGE sql STABLE
RETURN coalesce((SELECT convert_from(substr(tgargs, 1, length(tgargs) - 1), getdatabaseencoding()) FROM pgtrickle_internal.guard_of(st)),
                pgtrickle_internal.label_of(st))::jsonb;

CREATE FUNCTION pgtrickle_internal.view_named_by_guard(st oid) RETURNS oid
LANGUAGE sql STABLE
RETURN to_regclass(format('pgtrickle_store.%I', pgtrickle_internal.saved_definition(st) ->> 'view'));

-- Brings the catalog in line with the guard or the label.
CREATE FUNCTION pgtrickle_internal.register(st oid) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    saved   jsonb := pgtrickle_internal.saved_definition(st);
    defined oid := CASE WHEN pgtrickle_internal.is_materialized_view(st) THEN st ELSE pgtrickle_internal.view_named_by_guard(st) END;
BEGIN
    IF defined IS NULL THEN
        RAISE WARNING 'stream table % has no defining query, and will not be refreshed', st::regclass USING
            DETAIL = format('View pgtrickle_store.%I is missing.', saved ->> 'view'),
            HINT = 'A dump of stream tables must include the schema pgtrickle_store.';
        RETURN;
    END IF;
    INSERT INTO pgtrickle_internal.stream
    SELECT st, defined, o.* FROM jsonb_to_record(saved) o (
        target_kind text, target interval, refresh_mode text, refresh_interval interval,
        batch_size integer, concurrency integer, paused boolean, settings jsonb)
    ON CONFLICT (relid) DO UPDATE
    SET (view_oid, target_kind, target, refresh_mode, refresh_interval, batch_size, concurrency, paused, settings) =
        (excluded.view_oid, excluded.target_kind, excluded.target, excluded.refresh_mode, excluded.refresh_interval,
         excluded.batch_size, excluded.concurrency, excluded.paused, excluded.settings);
    INSERT INTO pgtrickle_internal.progress (relid)
    SELECT st WHERE NOT EXISTS (SELECT FROM pgtrickle_internal.progress WHERE relid = st);
    PERFORM pgtrickle_internal.tie_view(defined, st) WHERE defined <> st;
    PERFORM pgtrickle_internal.wake_worker();
END $$;

-- Writes the options to the guard or the label, and from there to the catalog.
CREATE FUNCTION pgtrickle_internal.save(options pgtrickle_internal.stream) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    st    regclass := options.relid;
    guard name := coalesce((SELECT tgname FROM pgtrickle_internal.guard_of(st)), 'pgtrickle_guard');
    saved jsonb;
BEGIN
    IF options.view_oid <> st THEN
        PERFORM pgtrickle_internal.name_view(st, options.view_oid);
        PERFORM pgtrickle_internal.replace_numbered_names(st, options.view_oid);
    END IF;
    saved := jsonb_strip_nulls(to_jsonb(options) - '{relid,view_oid}'::text[] || jsonb_build_object(
        'view', (SELECT relname FROM pg_class WHERE oid = options.view_oid AND oid <> st),
        'target', pgtrickle_store.format_duration(options.target),
        'refresh_interval', pgtrickle_store.format_duration(options.refresh_interval)));
    IF options.view_oid = st THEN
        PERFORM pgtrickle_internal.store_label(st, saved::text);
    ELSE
        EXECUTE format('CREATE OR REPLACE TRIGGER %I BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON %s
                        FOR EACH STATEMENT EXECUTE FUNCTION pgtrickle_internal.guard(%L)', guard, st, saved);
        EXECUTE format('ALTER TABLE %s ENABLE ALWAYS TRIGGER %I', st, guard);
        PERFORM pgtrickle_internal.set_frozen_row_guard(options);
    END IF;
    PERFORM pgtrickle_internal.register(st);
END $$;

-- Stores a query as a view, with the text that the user gave as its comment.
CREATE FUNCTION pgtrickle_internal.store_query(owner oid, search_path text, table_name text, query text) RETURNS oid
LANGUAGE plpgsql AS $$
DECLARE
    defined regclass := pgtrickle_internal.define_view(owner, search_path, table_name, query);
BEGIN
    PERFORM pgtrickle_internal.refuse_use_of_side_table('pg_class'::regclass, defined, 'a stream table');
    EXECUTE format('COMMENT ON VIEW %s IS %L', defined, query);
    RETURN defined;
END $$;

-- Removes all that served only this stream table, except its view.
CREATE FUNCTION pgtrickle_internal.drop_internal_state(st oid) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM pgtrickle_internal.stream WHERE relid = st;
    IF NOT FOUND THEN
        RETURN;
    END IF;
    DELETE FROM pgtrickle_internal.plan WHERE relid = st;
    PERFORM pgtrickle_internal.delete_refresh_records(st);
    PERFORM pgtrickle_internal.set_side_tables(st, '{}'), pgtrickle_internal.set_inputs(st, '{}');
    PERFORM pgtrickle_internal.delete_consumed_changes(), pgtrickle_internal.wake_worker();
    PERFORM pgtrickle_internal.clean_up_at_commit(st);
END $$;
