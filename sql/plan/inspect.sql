-- What a defining query reads, and digests by which to tell that this has changed.

CREATE TYPE pgtrickle_internal.inspection AS (
    view_oid         oid,
    views            oid[],    -- the defining view, then all under it, then those that its functions and policies read
    definitions      text[],   -- their queries
    relations        oid[],    -- the tables that the query names, through its views
    functions        oid[],    -- all that it calls itself
    types            oid[],    -- only user-defined ones
    inner_relations  oid[],    -- the tables that its functions and policies read
    inner_functions  oid[],    -- all that they call
    uses_clock       boolean,  -- the query itself does
    facts            jsonb,    -- an analysis.Facts
    sources          jsonb,    -- the columns read of all those tables, in the form of a plan's sources
    names_digest     text,     -- of the names and indexes that the compiler sees: a change has the query compiled again
    semantics_digest text      -- of what the result depends on besides the sources' rows: a change has the table filled again
);

-- The bytes are those of the database's encoding, so that every session gets the same digest.
CREATE FUNCTION pgtrickle_internal.digest(text) RETURNS text
LANGUAGE sql STABLE
RETURN encode(sha256(convert_to($1, getdatabaseencoding())), 'base64');

-- The columns in walk_view()'s reads. Number 0 is the whole row, whose column names can show in a result.
-- The traits are what a plan may assume, of the rows at the last refresh as well as of the present ones.
-- A primary key counts only if the compiler may trust it.
CREATE FUNCTION pgtrickle_internal.columns_read(reads jsonb)
RETURNS TABLE (relation oid, inherit boolean, attnum smallint, attname name, traits text)
LANGUAGE sql STABLE AS $$
    SELECT r.relation, r.inherit, a.attnum, a.attname,
           concat_ws(' ', a.attnum, a.atttypid, a.attnotnull, CASE WHEN bool_or(r.attnum = 0) THEN a.attname END,
                     ARRAY(SELECT concat(contype, conkey) FROM pg_constraint
                           WHERE conrelid = r.relation AND a.attnum = ANY (conkey)
                             AND (contype = 'p' AND pgtrickle_internal.enforced_key(r.relation) IS NOT NULL
                                  OR contype = 'n' AND NOT convalidated) ORDER BY 1))
    FROM jsonb_to_recordset(reads) r (relation oid, inherit boolean, attnum smallint)
    LEFT JOIN LATERAL (SELECT attnum, attname, atttypid, attnotnull, attisdropped FROM pg_attribute WHERE attrelid = r.relation OFFSET 0) a
           ON r.attnum IN (0, a.attnum) AND a.attnum > 0 AND NOT a.attisdropped
    GROUP BY r.relation, r.inherit, a.attnum, a.attname, a.atttypid, a.attnotnull
$$;

-- Described in ext/inspect/collect_usage.c.
CREATE FUNCTION pgtrickle_internal.usage(
    view_oid oid, owner oid, settings jsonb, may_lock boolean,
    OUT functions oid[], OUT types oid[], OUT text_search oid[], OUT any_text_search boolean, OUT invalid_setting text, OUT units jsonb,
    OUT views oid[], OUT definitions text[], OUT relations oid[], OUT calls oid[], OUT reads jsonb, OUT semantics text)
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'pgt_usage';

-- One object that these views name in a schema that the owner may not use. A view refers to an
-- object by its OID, which needs no right on the schema, but a plan's statements must name it.
CREATE FUNCTION pgtrickle_internal.unusable_object(views oid[], owner oid) RETURNS jsonb
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (
        SELECT jsonb_build_object('schema', o.schema, 'object', o.type || ' ' || o.identity)
        FROM (SELECT DISTINCT d.refclassid, d.refobjid
              FROM pg_rewrite r JOIN pg_depend d ON (d.classid, d.objid) = ('pg_rewrite'::regclass, r.oid)
              WHERE r.ev_class = ANY (views) AND r.ev_type = '1' AND d.refobjid <> ALL (views)) named,
             pg_identify_object(refclassid, refobjid, 0) o
        WHERE NOT has_schema_privilege(owner, to_regnamespace(o.schema), 'USAGE')
        ORDER BY refobjid LIMIT 1);
END $$;

-- Those of the tables that are computed from a defining view. PostgreSQL does not know
-- what a function's body reads, so nothing keeps that from closing a cycle.
CREATE FUNCTION pgtrickle_internal.computed_from(defining_view oid, tables oid[]) RETURNS bigint[]
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN ARRAY(
        WITH RECURSIVE reach (start, node) AS (
            SELECT t, t FROM unnest(tables) t
            UNION
            SELECT start, source FROM reach JOIN pgtrickle_internal.plan p ON p.relid = node, unnest(p.sources) source)
        SELECT DISTINCT start::bigint FROM reach JOIN pgtrickle_internal.stream s ON s.relid = node WHERE s.view_oid = defining_view ORDER BY 1);
END $$;

-- The settings to save with a query: those that every query has, and those that this one reads. A setting
-- that this session does not have is saved as false. One that a session may not change is not saved.
CREATE FUNCTION pgtrickle_internal.with_settings_read(settings jsonb, view_oid oid, owner oid) RETURNS jsonb
LANGUAGE plpgsql AS $$
DECLARE
    units jsonb := (pgtrickle_internal.usage(view_oid, owner, settings, true)).units;
BEGIN
    -- Asking starts a process.
    IF NOT units @? '$[*] ? (@.builtins.setting != "" || @.function.extension != "")' THEN
        RETURN settings;
    END IF;
    RETURN settings || coalesce((
        SELECT jsonb_object_agg(s.name, coalesce(to_jsonb(coalesce(nullif(value, ''), s."default", value)), 'false'))
        FROM jsonb_to_recordset(pgtrickle_internal.ask('settings', jsonb_build_object('units', units))) s (name text, "default" text),
             pgtrickle_internal.run_as(owner, '{}', format('SELECT current_setting(%L, true)', s.name)) value
        WHERE NOT EXISTS (SELECT FROM pg_settings known WHERE lower(known.name) = s.name AND known.context <> 'user')), '{}');
END $$;

-- What walk_view() finds in the query, and usage() in its functions and policies.
-- It raises an error if the query cannot be run as it was defined.
CREATE FUNCTION pgtrickle_internal.collect_usage(
    view_oid oid, owner oid, settings jsonb,
    OUT views oid[], OUT definitions text[], OUT relations oid[], OUT functions oid[], OUT types oid[],
    OUT inner_relations oid[], OUT inner_functions oid[], OUT uses_clock boolean, OUT facts jsonb,
    OUT reads jsonb, OUT called oid[], OUT inner_semantics text)
LANGUAGE plpgsql STABLE AS $$
DECLARE
    used record;
BEGIN
    SELECT w.views, w.definitions, w.relations, w.functions, w.types, w.uses_clock, w.reads
    INTO views, definitions, relations, functions, types, uses_clock, reads
    FROM pgtrickle_internal.walk_view(view_oid, owner, settings) w;
    used := pgtrickle_internal.usage(view_oid, owner, settings, true);
    IF used.invalid_setting IS NOT NULL THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('the query of stream table %s depends on %s = %L, which is no longer valid',
                             (SELECT s.relid::regclass FROM pgtrickle_internal.stream s WHERE s.view_oid = collect_usage.view_oid),
                             used.invalid_setting, settings ->> used.invalid_setting),
            DETAIL = 'The setting was saved with the query, and another value could give other rows.',
            HINT = 'Make that value valid again, or pass the query to pgtrickle.alter_stream_table() in a session that has the value you want.';
    END IF;
    facts := jsonb_build_object(
        'units', used.units, 'owner', owner::regrole::text, 'assumed', settings -> 'assume_deterministic',
        'unusable', pgtrickle_internal.unusable_object(views, owner),
        'saved', (SELECT jsonb_agg(jsonb_build_object('name', key, 'unset', value = 'false')) FROM jsonb_each(settings)));
    called := used.functions;
    inner_relations := used.relations;
    inner_functions := used.calls || used.functions;
    inner_semantics := used.semantics;
    IF used.relations <> '{}' OR used.views <> '{}' THEN
        facts := facts || jsonb_build_object('cycles', pgtrickle_internal.computed_from(view_oid, used.relations));
        reads := reads || used.reads;
        types := types || used.types;
        SELECT views || array_agg(v.oid), definitions || array_agg(v.definition) INTO views, definitions
        FROM unnest(used.views, used.definitions) v (oid, definition) WHERE v.oid <> ALL (views);
    END IF;
END $$;

CREATE FUNCTION pgtrickle_internal.inspect(view_oid oid, owner oid, settings jsonb)
RETURNS pgtrickle_internal.inspection LANGUAGE plpgsql STABLE
SET plan_cache_mode = force_generic_plan SET search_path = pg_catalog, pg_temp SET quote_all_identifiers = off AS $$
DECLARE
    seen    record := pgtrickle_internal.collect_usage(view_oid, owner, settings);
    tables  oid[] := seen.relations || seen.inner_relations;
    sources jsonb;
    columns text;
    unlogged boolean;
BEGIN
    SELECT jsonb_agg(jsonb_build_object('relation', relation::bigint, 'inherit', inherit, 'columns', names,
                                        'store', CASE WHEN inherit THEN 'all' ELSE 'only' END || relation)),
           string_agg(concat(relation, inherit, traits), ';' ORDER BY relation, inherit),
           bool_or(EXISTS (SELECT FROM pgtrickle_internal.leaves(relation, inherit, '{}') l
                           WHERE (SELECT relpersistence FROM pg_class WHERE oid = l.source) = 'u'))
    INTO sources, columns, unlogged
    FROM (SELECT relation, inherit, array_remove(array_agg(attname ORDER BY attnum), NULL) AS names,
                 array_agg(traits ORDER BY attnum) AS traits
          FROM pgtrickle_internal.columns_read(seen.reads) GROUP BY relation, inherit) c;

    RETURN ROW(
        view_oid, seen.views, seen.definitions, seen.relations, seen.functions, seen.types,
        seen.inner_relations, seen.inner_functions, seen.uses_clock, seen.facts, coalesce(sources, '[]'),
        pgtrickle_internal.digest(concat(
            seen.definitions, seen.facts, seen.types::regtype[], sources,
            ARRAY(SELECT concat_ws(' ', attrelid, attname, atttypid::regtype, attcollation::regcollation) FROM pg_attribute
                  WHERE attrelid = ANY (tables) AND attnum > 0 ORDER BY attrelid, attnum),
            -- A key is no longer unique once its table has a child.
            ARRAY(SELECT c.oid FROM pg_class c WHERE c.oid = ANY (tables) AND c.relkind = 'r'
                                                 AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid) ORDER BY 1),
            ARRAY(SELECT pgtrickle_internal.indexed_columns(r) FROM unnest(tables) r ORDER BY r),
            ARRAY(SELECT indexrelid FROM pg_index
                  WHERE indrelid = ANY (tables) AND indisunique AND indisvalid ORDER BY 1))),
        pgtrickle_internal.digest(concat(
            ARRAY(SELECT ev_action::text FROM pg_rewrite WHERE ev_class = ANY (seen.views) AND ev_type = '1' ORDER BY ev_class),
            ARRAY(SELECT concat(prosrc, probin, prosqlbody, proconfig, proisstrict, proargdefaults,
                                (SELECT a FROM pg_aggregate a WHERE aggfnoid = p.oid AND p.prokind = 'a'))
                  FROM pg_proc p WHERE oid = ANY (seen.called) ORDER BY oid),
            -- The constant keeps the digests of release 0.1.0.
            columns, true, settings, seen.inner_semantics,
            -- pg_upgrade keeps the catalog's rows, and a crash empties unlogged tables.
            current_setting('server_version_num')::integer / 10000,
            CASE WHEN unlogged THEN extract(epoch FROM pgtrickle_internal.shared_memory_epoch()) END))
    )::pgtrickle_internal.inspection;
END $$;

CREATE FUNCTION pgtrickle_internal.inspect(relid oid) RETURNS pgtrickle_internal.inspection
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT pgtrickle_internal.inspect(s.view_oid, pgtrickle_internal.owner_of(s.relid), s.settings)
            FROM pgtrickle_internal.stream s WHERE s.relid = inspect.relid);
END $$;

-- Whether the semantics digest or the inputs differ from the plan's. Asked at the end of a refresh during which an
-- invalidation arrived. The library calls it by this name in the script of release 0.1.0 too.
CREATE FUNCTION pgtrickle_internal.meaning_changed(st oid) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
DECLARE
    compiled pgtrickle_internal.plan := (SELECT p FROM pgtrickle_internal.plan p WHERE p.relid = st);
BEGIN
    RETURN compiled.meaning IS DISTINCT FROM (pgtrickle_internal.inspect(st)).semantics_digest
        OR NOT pgtrickle_internal.inputs_intact(st, compiled.plan);
END $$;
