-- Giving a stream table the columns of a new query, and keeping what still fits.

CREATE FUNCTION pgtrickle_internal.columns_of(relid oid)
RETURNS TABLE (name name, "position" bigint, type text)
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT attname, row_number() OVER (ORDER BY attnum),
           format_type(atttypid, atttypmod) || coalesce(' COLLATE ' || nullif(attcollation, 0)::regcollation::text, '')
    FROM pg_attribute WHERE attrelid = relid AND attnum > 0 AND NOT attisdropped;
END;

-- The columns that have another type or collation in the view than in the table, each with the view's.
CREATE FUNCTION pgtrickle_internal.retyped_columns(st oid, view_oid oid) RETURNS TABLE (name name, type text)
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT name, v.type FROM pgtrickle_internal.columns_of(st) t JOIN pgtrickle_internal.columns_of(view_oid) v USING (name)
    WHERE t.type <> v.type ORDER BY v.position;
END;

-- The users' indexes and constraints, by name, with the statements that create them.
CREATE FUNCTION pgtrickle_internal.indexes_and_constraints(st regclass) RETURNS TABLE (name name, statement text)
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT conname, format('ALTER TABLE %s ADD CONSTRAINT %I %s', st, conname, pg_get_constraintdef(oid))
    FROM pg_constraint WHERE conrelid = st AND contype IN ('p', 'u', 'x', 'c', 'f')
    UNION ALL
    SELECT c.relname, pg_get_indexdef(c.oid) FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid
    WHERE i.indrelid = st AND c.oid NOT IN (SELECT pgtrickle_internal.own_indexes(st))
      AND NOT EXISTS (SELECT FROM pg_constraint WHERE conrelid = st AND conindid = c.oid AND contype <> 'f');
END;

-- A column can be retyped, or moved to the end, only by dropping it. Its grants and comment come back.
CREATE FUNCTION pgtrickle_internal.recreate_column(st regclass, column_name name, type text) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    statement text;
BEGIN
    FOREACH statement IN ARRAY
        format('ALTER TABLE %s DROP COLUMN %I, ADD COLUMN %2$I %s', st, column_name, type) || ARRAY(
            SELECT format('GRANT %s (%I) ON %s TO %s%s', g.privilege_type, column_name, st,
                          coalesce(nullif(g.grantee, 0)::regrole::text, 'PUBLIC'),
                          CASE WHEN g.is_grantable THEN ' WITH GRANT OPTION' END)
            FROM pg_attribute a, aclexplode(a.attacl) g WHERE (a.attrelid, a.attname) = (st, column_name)
            UNION ALL
            SELECT format('COMMENT ON COLUMN %s.%I IS %L', st, column_name, col_description(st, attnum))
            FROM pg_attribute WHERE (attrelid, attname) = (st, column_name))
    LOOP
        PERFORM pgtrickle_internal.run_as_owner(st, statement);
    END LOOP;
END $$;

-- Puts the columns in the query's order, unless other objects depend on one that would move.
CREATE FUNCTION pgtrickle_internal.reorder_columns(st regclass, view_oid oid) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    wanted record;
    behind bigint := 0;
    moving boolean := false;
BEGIN
    FOR wanted IN
        SELECT v.name, v.type, t.position
        FROM pgtrickle_internal.columns_of(view_oid) v JOIN pgtrickle_internal.columns_of(st) t USING (name)
        ORDER BY v.position
    LOOP
        IF NOT moving AND wanted.position < behind THEN
            moving := true;
            PERFORM pgtrickle_internal.run_as_owner(st, format('TRUNCATE %s', st));
        END IF;
        IF moving THEN
            PERFORM pgtrickle_internal.recreate_column(st, wanted.name, wanted.type);
        END IF;
        behind := wanted.position;
    END LOOP;
EXCEPTION WHEN dependent_objects_still_exist OR feature_not_supported THEN
    RAISE NOTICE 'the columns of % are not in the order of its query', st
        USING DETAIL = 'Other objects depend on columns that would have to move.';
END $$;

CREATE FUNCTION pgtrickle_internal.reshape(st regclass, view_oid oid) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    to_restore jsonb := (SELECT jsonb_object_agg(name, statement) FROM pgtrickle_internal.indexes_and_constraints(st));
    change   record;
    -- The stream tables below follow once all the columns are in place. The caller refills them.
    released jsonb := pgtrickle_internal.release_columns(
        st, ARRAY(SELECT name FROM pgtrickle_internal.retyped_columns(st, view_oid)));
BEGIN
    FOR change IN
        SELECT name, t.type AS old, v.type AS new
        FROM pgtrickle_internal.columns_of(st) t FULL JOIN pgtrickle_internal.columns_of(view_oid) v USING (name)
        WHERE t.type IS DISTINCT FROM v.type ORDER BY v.position NULLS FIRST
    LOOP
        IF change.new IS NULL THEN
            PERFORM pgtrickle_internal.run_as_owner(st, format('ALTER TABLE %s DROP COLUMN %I', st, change.name));
        ELSIF change.old IS NULL THEN
            PERFORM pgtrickle_internal.run_as_owner(st, format('ALTER TABLE %s ADD COLUMN %I %s', st, change.name, change.new));
        ELSE
            PERFORM pgtrickle_internal.run_as_owner(st, format('TRUNCATE %s', st));
            BEGIN
                PERFORM pgtrickle_internal.run_as_owner(st, format(
                    'ALTER TABLE %s ALTER COLUMN %I TYPE %s USING NULL', st, change.name, change.new));
            EXCEPTION WHEN syntax_error_or_access_rule_violation THEN
                -- An index or a constraint does not take the new type.
                PERFORM pgtrickle_internal.recreate_column(st, change.name, change.new);
            END;
        END IF;
    END LOOP;
    PERFORM pgtrickle_internal.reorder_columns(st, view_oid);

    FOR change IN
        SELECT * FROM jsonb_each_text(to_restore) WHERE key NOT IN (SELECT name FROM pgtrickle_internal.indexes_and_constraints(st))
    LOOP
        BEGIN
            PERFORM pgtrickle_internal.run_as_owner(st, change.value);
        EXCEPTION WHEN syntax_error_or_access_rule_violation THEN
            RAISE NOTICE 'dropped "%", which does not fit the new columns', change.key;
        END;
    END LOOP;
    PERFORM pgtrickle_internal.follow_retyping(released);
END $$;
