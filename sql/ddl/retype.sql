-- After a column has changed its type: defining the stream tables that use it again, from the top
-- of each chain down, and then refilling those that need it. readers.sql has what comes before.

-- A new view with the stream table's query, analysed for the new types.
CREATE FUNCTION pgtrickle_internal.analyze_again(s pgtrickle_internal.stream, noted pgtrickle_internal.before_retyping)
RETURNS oid LANGUAGE plpgsql AS $$
DECLARE
    -- If the command also added or dropped a column, a * or an unqualified name could now mean something else.
    query   text := coalesce(CASE WHEN noted.names = (pgtrickle_internal.source_layout(s.view_oid)).names THEN noted.written END,
                             noted.printed);
    defined regclass;
BEGIN
    IF query IS NULL THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE = 'names have changed since it was written, and PostgreSQL cannot print it';
    END IF;
    defined := pgtrickle_internal.define_view_like(s.view_oid, s.settings, query);
    EXECUTE format('COMMENT ON VIEW %s IS %L', defined, query);
    RETURN defined;
EXCEPTION WHEN OTHERS THEN
    PERFORM pgtrickle_internal.refuse_retyping(s.relid, 'Its query would no longer be valid', SQLSTATE, SQLERRM);
END $$;

-- Gives the table the types of its view. Indexes, constraints, grants and comments stay.
CREATE FUNCTION pgtrickle_internal.retype_result(st regclass, view_oid oid, keep_rows boolean) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    changes text := (SELECT string_agg(format('ALTER %I TYPE %s%s', name, type, CASE WHEN NOT keep_rows THEN ' USING NULL' END), ', ')
                     FROM pgtrickle_internal.retyped_columns(st, view_oid));
    detail  text;
BEGIN
    IF changes IS NULL THEN
        RETURN;
    ELSIF NOT keep_rows AND pg_relation_size(st) > 0 THEN
        PERFORM pgtrickle_internal.run_as_owner(st, format('TRUNCATE %s', st));
    END IF;
    PERFORM pgtrickle_internal.run_as_owner(st, format('ALTER TABLE %s %s', st, changes));
EXCEPTION WHEN feature_not_supported OR syntax_error_or_access_rule_violation THEN
    -- PostgreSQL has refused, because of a view, an index or a constraint that a user put on the stream table.
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
    RAISE USING
        ERRCODE = SQLSTATE, MESSAGE = SQLERRM,
        DETAIL = concat_ws(E'\n', nullif(detail, ''), format('Stream table %s must change the type of its column too.', st)),
        HINT = format('Drop what is in the way on %s, or first cast the column to its present type in the query, with pgtrickle.alter_stream_table().', st);
END $$;

-- A plan's side tables without the types of their columns.
CREATE FUNCTION pgtrickle_internal.side_table_shapes(plan jsonb) RETURNS jsonb
LANGUAGE sql IMMUTABLE
RETURN (SELECT jsonb_agg(t || jsonb_build_object('columns', (SELECT jsonb_agg(c - '{type,typmod}'::text[]) FROM jsonb_array_elements(t -> 'columns') c)))
        FROM jsonb_array_elements(coalesce(plan -> 'tables', '[]')) t);

-- Gives the side tables the types of a new plan, if that is all they need. Returns whether it was.
CREATE FUNCTION pgtrickle_internal.retype_side_tables(st oid, old jsonb, new jsonb) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    commands text[];
    safe     boolean;
    command  text;
BEGIN
    IF pgtrickle_internal.side_table_shapes(old) IS DISTINCT FROM pgtrickle_internal.side_table_shapes(new)
       OR NOT pgtrickle_internal.side_tables_intact(st, old) THEN
        RETURN false;
    END IF;
    -- Only the superuser may alter a side table, so no cast or domain constraint of a user's may run.
    SELECT array_agg(statement), bool_and(builtin) INTO commands, safe FROM (
        SELECT format('ALTER TABLE %s %s', a.attrelid::regclass,
                      string_agg(format('ALTER %I TYPE %s%s', c.name, format_type(c.type, c.typmod),
                                        ' COLLATE ' || nullif(a.attcollation, 0)::regcollation), ', ')),
               bool_and(c.type = a.atttypid OR c.type = t.typbasetype AND (SELECT typtype <> 'd' FROM pg_type WHERE oid = c.type)
                        OR ARRAY[c.type, coalesce(nullif(t.typbasetype, 0), t.oid)]::regtype[] <@ '{text,varchar,text[],varchar[]}')
        FROM jsonb_to_recordset(coalesce(new -> 'tables', '[]')) side (name text, columns jsonb),
             jsonb_to_recordset(side.columns) c (name name, type oid, typmod integer), pg_attribute a, pg_type t
        WHERE (a.attrelid, a.attname) = (to_regclass(format('pgtrickle_store.%I', side.name)), c.name) AND t.oid = a.atttypid
          AND (a.atttypid, a.atttypmod) <> (c.type, c.typmod)
        GROUP BY a.attrelid) altered (statement, builtin);
    IF NOT safe THEN
        RETURN false;
    END IF;
    FOREACH command IN ARRAY coalesce(commands, '{}') LOOP
        EXECUTE command;
    END LOOP;
    RETURN true;
END $$;

-- Brings the plan in line with a new view. If the rows are still right and the side tables can stay, prepare()
-- finds the new semantics digest already stored, and so keeps the frontier and the pending changes. Otherwise
-- the plan is left with an empty names digest, by which refill_retyped() knows the table.
CREATE FUNCTION pgtrickle_internal.replan(s pgtrickle_internal.stream, old_view oid, keep_rows boolean, filled boolean) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    st      oid := s.relid;
    old     pgtrickle_internal.plan := (SELECT p FROM pgtrickle_internal.plan p WHERE relid = st);
    present pgtrickle_internal.inspection := pgtrickle_internal.inspect(st);
    new     record;
BEGIN
    -- A restored table has no plan yet.
    PERFORM pgtrickle_internal.prepare(st, capture => false) WHERE old.relid IS NULL;
    UPDATE pgtrickle_internal.plan
    SET relations = array_replace(relations, old_view, s.view_oid), definition = pgtrickle_internal.digest(present.definitions[1]),
        spelling = '', meaning = NULL
    WHERE relid = st;
    IF keep_rows THEN
        new := pgtrickle_internal.decide(present, pgtrickle_internal.owner_of(st), s.settings, pgtrickle_internal.side_table_prefix(st));
        IF new.incremental = old.incremental AND pgtrickle_internal.retype_side_tables(st, old.plan, new.plan) THEN
            UPDATE pgtrickle_internal.plan
            SET meaning = present.semantics_digest, plan = jsonb_strip_nulls(plan || jsonb_build_object('tables', new.plan -> 'tables'))
            WHERE relid = st;
            PERFORM pgtrickle_internal.prepare(st);
            RETURN;
        END IF;
    END IF;
    PERFORM pgtrickle_internal.drop_frontier(st, 'SCHEMA_CHANGED'), pgtrickle_internal.warn_of_fallback(st, compile => true);
    IF NOT filled THEN
        PERFORM pgtrickle_internal.prepare(st, capture => old.meaning IS NOT NULL);
    END IF;
END $$;

-- Defines the stream tables that release_columns() returned again, and then those that use a column which this retypes.
-- In a diamond, a query may be valid only once both of its inputs have changed, so each table waits for all above it.
-- Returns the tables, for refill_retyped().
CREATE FUNCTION pgtrickle_internal.follow_retyping(released jsonb) RETURNS oid[]
LANGUAGE plpgsql AS $$
DECLARE
    done      oid[] := '{}';
    s         pgtrickle_internal.stream;
    noted     pgtrickle_internal.before_retyping;
    old_view  regclass;
    filled    boolean;
    keep_rows boolean;
    aside     pgtrickle_internal.set_aside;
BEGIN
    LOOP
        -- The same command may have dropped some of them, with CASCADE.
        SELECT * INTO s FROM pgtrickle_internal.stream WHERE relid = (pgtrickle_internal.upstream_first(
            ARRAY(SELECT relid FROM pgtrickle_internal.stream WHERE released ? relid::text AND relid <> ALL (done))))[1];
        EXIT WHEN NOT FOUND;
        done := done || s.relid;
        noted := jsonb_populate_record(NULL::pgtrickle_internal.before_retyping, released -> s.relid::text);
        -- A restored table has rows, and no record of a refresh.
        filled := s.target_kind = 'on_commit' OR pg_relation_size(s.relid) > 0
                  OR EXISTS (SELECT FROM pgtrickle_internal.progress WHERE relid = s.relid AND data_as_of IS NOT NULL);

        old_view := s.view_oid;
        s.view_oid := pgtrickle_internal.analyze_again(s, noted);
        keep_rows := noted.computation_digest IS NOT NULL AND noted.files = (pgtrickle_internal.source_layout(old_view)).files
                     AND noted.computation_digest = pgtrickle_internal.computation_digest(s);
        released := pgtrickle_internal.release_columns(
            s.relid, ARRAY(SELECT name FROM pgtrickle_internal.retyped_columns(s.relid, s.view_oid)), released);

        -- Until register() it is an ordinary table, whose columns may differ from its view's.
        DELETE FROM pgtrickle_internal.stream WHERE relid = s.relid;
        EXECUTE format('DROP VIEW %s', old_view);
        PERFORM pgtrickle_internal.name_view(s.relid, s.view_oid);
        aside := CASE WHEN NOT keep_rows THEN pgtrickle_internal.set_aside_frozen_rows(s, s, thaw => false) END;
        PERFORM pgtrickle_internal.retype_result(s.relid, s.view_oid, keep_rows);
        PERFORM pgtrickle_internal.put_back_frozen_rows(s, aside);
        PERFORM pgtrickle_internal.register(s.relid);
        PERFORM pgtrickle_internal.replan(s, old_view, keep_rows, filled);
    END LOOP;
    RETURN done;
END $$;

-- Refills those of these tables that replan() has left for it.
CREATE FUNCTION pgtrickle_internal.refill_retyped(tables oid[], role oid) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    st oid;
BEGIN
    FOREACH st IN ARRAY pgtrickle_internal.upstream_first(
        ARRAY(SELECT relid FROM pgtrickle_internal.plan WHERE relid = ANY (tables) AND spelling = ''))
    LOOP
        BEGIN
            PERFORM pgtrickle_internal.prepare(st);
            PERFORM pgtrickle_internal.fill(st);
        EXCEPTION WHEN OTHERS THEN
            -- The message can quote values from tables that the role may not read.
            PERFORM pgtrickle_internal.refuse_retyping(
                st, 'It could not be filled again', SQLSTATE,
                CASE WHEN pgtrickle_internal.may_read_errors(role, st) THEN SQLERRM ELSE 'SQLSTATE ' || SQLSTATE END);
        END;
    END LOOP;
END $$;
