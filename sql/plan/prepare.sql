-- From a definition to a plan that the executor can run. Everything made here is a
-- cache: creation, DDL, a restore and pg_upgrade all end in prepare().

-- Compiles a query, and settles how it is refreshed.
CREATE FUNCTION pgtrickle_internal.decide(
    inspection pgtrickle_internal.inspection, owner oid, settings jsonb, prefix text,
    OUT plan jsonb, OUT incremental boolean, OUT reason text, OUT on_clock boolean)
LANGUAGE plpgsql AS $$
BEGIN
    BEGIN
        plan := jsonb_strip_nulls(pgtrickle_internal.compile(inspection, owner, settings, prefix));
    EXCEPTION WHEN object_not_in_prerequisite_state OR undefined_file OR external_routine_exception OR insufficient_resources THEN
        -- The binary may be missing, or of a release that the server has not loaded yet. A commit goes on without it.
        IF NOT pgtrickle_internal.is_committing() THEN
            RAISE;
        END IF;
        -- Until it is compiled, every change that can be captured leads to a FULL refresh.
        on_clock := inspection.uses_clock OR inspection.facts @? '$.units[*].reads[*] ? (@.uncaptured != "" || @.permitted == false || @.virtual == true)';
        plan := jsonb_strip_nulls(jsonb_build_object(
            'version', pgtrickle_internal.plan_version(), 'incremental', false, 'failed', true, 'provisional', true,
            'reason', 'the compiler could not be run: ' || SQLERRM, 'on_clock', on_clock,
            'sources', CASE WHEN NOT on_clock THEN inspection.sources END));
    END;
    -- DDL compares this digest, to tell whether it must compile the query to know what it has done to the table.
    plan := plan || jsonb_build_object('facts', pgtrickle_internal.digest(inspection.facts::text));
    SELECT * INTO incremental, reason, on_clock FROM jsonb_to_record(plan) p (incremental boolean, reason text, on_clock boolean);
END $$;

-- Whether prepare() has anything to do.
CREATE FUNCTION pgtrickle_internal.outdated(st oid) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
DECLARE
    compiled pgtrickle_internal.plan := (SELECT p FROM pgtrickle_internal.plan p WHERE p.relid = st);
    present  pgtrickle_internal.inspection;
    key      text[];
BEGIN
    IF compiled.meaning IS NULL THEN
        RETURN EXISTS (SELECT FROM pgtrickle_internal.stream WHERE relid = st);
    ELSIF (compiled.plan ->> 'version')::integer IS DISTINCT FROM pgtrickle_internal.plan_version()
          OR (compiled.plan ? 'provisional' AND NOT pgtrickle_internal.is_committing()) THEN
        RETURN true;
    END IF;
    present := pgtrickle_internal.inspect(st);
    key := pgtrickle_internal.key_columns(present.view_oid, compiled.plan);
    RETURN (present.names_digest, present.semantics_digest) <> (compiled.spelling, compiled.meaning)
        OR NOT pgtrickle_internal.inputs_intact(st, compiled.plan)
        OR NOT pgtrickle_internal.side_tables_intact(st, compiled.plan)
        OR pgtrickle_internal.lacks_lookup_index(st, key);
END $$;

-- Makes the next refresh FULL, and lets go of the pending changes. Needs the refresh lock.
CREATE FUNCTION pgtrickle_internal.drop_frontier(st oid, reason text) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    -- The table still lacks those changes, and any that committed unseen since this transaction began.
    stale_since timestamptz := least((pgtrickle_internal.pending(st)).oldest, now());
BEGIN
    IF pgtrickle_internal.clear_frontier(st) THEN
        PERFORM pgtrickle_internal.invalidate(st, reason, stale_since);
    END IF;
END $$;

-- Refuses on_commit for a query whose result can change with no commit that we see.
CREATE FUNCTION pgtrickle_internal.check_on_commit(options pgtrickle_internal.stream, compiled pgtrickle_internal.plan) RETURNS void
LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF options.target_kind = 'on_commit' AND compiled.on_clock THEN
        RAISE feature_not_supported USING
            MESSAGE = format('target_freshness ''on_commit'' is not possible for this query: %s',
                             coalesce(compiled.reason, 'it depends on the current time')),
            DETAIL = format('Stream table %s could change with no commit that pg_trickle sees.', options.relid::regclass),
            HINT = 'Use an interval as the target.';
    END IF;
END $$;

-- Without capture, it only compiles. Without add_to_sources, it leaves set_inputs() to the caller. Either way it holds up no writer.
CREATE FUNCTION pgtrickle_internal.prepare(st oid, capture boolean DEFAULT true, add_to_sources boolean DEFAULT true) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    options pgtrickle_internal.stream;
    present pgtrickle_internal.inspection;
    old     pgtrickle_internal.plan;
    new     pgtrickle_internal.plan;
    upgraded boolean;   -- the old plan, if any, is another compiler's
    rebuild  boolean;   -- the side tables must be made again
BEGIN
    -- Only refreshes use what is replaced here, and each reads it again once it has this lock.
    PERFORM pgtrickle_internal.lock_refresh(st, true), pgtrickle_internal.require_current_plans(ARRAY[st]);
    IF NOT pgtrickle_internal.outdated(st) THEN
        RETURN;
    END IF;
    SELECT * INTO options FROM pgtrickle_internal.stream WHERE relid = st;
    DELETE FROM pgtrickle_internal.plan WHERE relid = st RETURNING * INTO old;
    present := pgtrickle_internal.inspect(st);

    SELECT st, d.*,
           present.relations || ARRAY(SELECT r::oid FROM jsonb_array_elements_text(d.plan -> 'relations') r WHERE r::oid <> ALL (present.relations)),
           present.relations || present.views || present.inner_relations, present.types, present.functions || present.inner_functions,
           pgtrickle_internal.digest(present.definitions[1]), present.names_digest, CASE WHEN capture THEN present.semantics_digest END
    INTO new
    FROM pgtrickle_internal.decide(present, pgtrickle_internal.owner_of(st), options.settings,
                                   pgtrickle_internal.side_table_prefix(st)) d;

    upgraded := old.plan -> 'version' IS DISTINCT FROM new.plan -> 'version';
    -- DDL that an on_commit table cannot follow fails as it commits. After any other cause, such as an
    -- upgrade, a restore or a change of roles, writers go on, and the worker refreshes the table on the clock.
    IF NOT options.paused AND NOT upgraded AND NOT old.on_clock AND pgtrickle_internal.invalidated_by_transaction(st) THEN
        PERFORM pgtrickle_internal.check_on_commit(options, new);
    END IF;
    IF NOT new.incremental AND options.view_oid = ANY (old.relations) AND (old.incremental OR old.plan ? 'fallback') THEN
        new.plan := new.plan || '{"fallback": "ddl"}';
    END IF;
    IF old.meaning = new.meaning AND old.incremental = new.incremental THEN
        -- Any key serves, and another index would lock out readers.
        new.plan := jsonb_strip_nulls(new.plan || jsonb_build_object('key', old.plan -> 'key', 'single', old.plan -> 'single'));
    END IF;
    IF options.view_oid <> st AND options.view_oid = ANY (old.relations) AND old.definition <> new.definition THEN
        -- The text that the user gave has old names in it.
        EXECUTE format('COMMENT ON VIEW %s IS NULL', options.view_oid::regclass);
    END IF;
    INSERT INTO pgtrickle_internal.plan VALUES (new.*);
    PERFORM pgtrickle_internal.tie_view(options.view_oid, st) WHERE options.view_oid <> st;
    PERFORM pgtrickle_internal.set_lookup_index(st, pgtrickle_internal.key_columns(options.view_oid, new.plan)),
            pgtrickle_internal.wake_worker();

    IF NOT capture THEN
        RETURN;
    END IF;

    -- A session that has run a function's body would go on using the objects that its names stood for then.
    PERFORM pgtrickle_internal.discard_cached_plans() WHERE old.meaning <> new.meaning AND 16384 <= ANY (new.functions);

    rebuild := old.meaning IS NULL OR old.plan -> 'tables' IS DISTINCT FROM new.plan -> 'tables'
               OR NOT pgtrickle_internal.side_tables_intact(st, new.plan);
    -- A new compiler may have corrected the plan, and a new library the hashes of user-defined types.
    IF rebuild OR (old.meaning, old.incremental) <> (new.meaning, new.incremental)
       OR (upgraded AND (old.plan -> 'fill' IS DISTINCT FROM new.plan -> 'fill' OR new.types <> '{}'))
       OR NOT pgtrickle_internal.inputs_intact(st, new.plan) THEN
        PERFORM pgtrickle_internal.drop_frontier(st, 'SCHEMA_CHANGED');
        PERFORM pgtrickle_internal.set_side_tables(st, new.plan) WHERE rebuild;
        PERFORM pgtrickle_internal.set_inputs(st, new.plan, old.plan) WHERE add_to_sources;
    END IF;
END $$;

-- The settings to save with a query, with its search_path resolved as the owner sees it.
CREATE FUNCTION pgtrickle_internal.settings_for(owner oid, search_path text) RETURNS jsonb
LANGUAGE sql
RETURN (SELECT jsonb_object_agg(name, current_setting(name)) FROM unnest(pgtrickle_internal.saved_settings()) name)
    || jsonb_build_object('search_path', pgtrickle_internal.run_as(owner, jsonb_build_object('search_path', search_path), $$
           SELECT pg_catalog.string_agg(pg_catalog.quote_ident(name), ', ')
           FROM pg_catalog.unnest(pg_catalog.current_schemas(true)) name
           WHERE NOT pg_catalog.starts_with(name, 'pg_temp_') $$) || ', pg_temp');

-- What creation would decide. The view is made in a subtransaction that is rolled back.
CREATE FUNCTION pgtrickle_internal.analyze_query(
    caller pgtrickle_internal.caller, query text,
    OUT inspection pgtrickle_internal.inspection, OUT plan jsonb, OUT incremental boolean,
    OUT reason text, OUT on_clock boolean, OUT planner_cost float8)
LANGUAGE plpgsql AS $$
DECLARE
    settings jsonb := pgtrickle_internal.settings_for(caller.role, caller.search_path);
    view_oid oid;
BEGIN
    PERFORM pgtrickle_internal.require_given('query', query);
    view_oid := pgtrickle_internal.define_view(caller.role, caller.search_path, 'preview', query);
    settings := pgtrickle_internal.with_settings_read(settings, view_oid, caller.role);
    inspection := pgtrickle_internal.inspect(view_oid, caller.role, settings);
    SELECT * INTO plan, incremental, reason, on_clock FROM pgtrickle_internal.decide(inspection, caller.role, settings, 'preview');
    planner_cost := pgtrickle_internal.run_as(caller.role, settings, format(
        'EXPLAIN (FORMAT JSON) SELECT * FROM %s', inspection.view_oid::regclass))::jsonb #>> '{0,Plan,Total Cost}';
    RAISE SQLSTATE 'PT000';
EXCEPTION WHEN SQLSTATE 'PT000' THEN
    RETURN;
END $$;
