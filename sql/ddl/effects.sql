-- What a DDL command does, and telling the person who ran it what that means for a stream table.

-- These are described in ext/ddl/commands.c.
CREATE FUNCTION pgtrickle_internal.keeps_results(pg_ddl_command) RETURNS boolean
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'pgt_keeps_results';
CREATE FUNCTION pgtrickle_internal.reshapes_type(pg_ddl_command) RETURNS boolean
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'pgt_reshapes_type';
CREATE FUNCTION pgtrickle_internal.restricts_rows(pg_ddl_command) RETURNS boolean
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'pgt_restricts_rows';
CREATE FUNCTION pgtrickle_internal.sets_schema(pg_ddl_command) RETURNS boolean
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'pgt_sets_schema';
CREATE FUNCTION pgtrickle_internal.adds_referential_action(pg_ddl_command) RETURNS boolean
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'pgt_adds_referential_action';
CREATE FUNCTION pgtrickle_internal.grant_objects(pg_ddl_command) RETURNS oid[]
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'pgt_grant_objects';

CREATE FUNCTION pgtrickle_internal.count_notices(plan jsonb, kind text) RETURNS integer
LANGUAGE sql IMMUTABLE
RETURN jsonb_array_length(jsonb_path_query_array(plan, '$.notices[*] ? (@.kind == $kind)', jsonb_build_object('kind', kind)));

-- Says how the table's maintenance will differ from what its plan says. Only a new query, or new facts about its functions
-- and policies, need compiling to tell. A warning is not worth waiting for a lock or holding one, so the work is done in a
-- subtransaction that is rolled back. A caller that goes on to call warn_of_row_security() passes false for of_filters.
CREATE FUNCTION pgtrickle_internal.warn_of_fallback(st oid, compile boolean DEFAULT false, of_filters boolean DEFAULT true) RETURNS void
LANGUAGE plpgsql STABLE SET lock_timeout = '200ms' AS $$
DECLARE
    options pgtrickle_internal.stream := (SELECT s FROM pgtrickle_internal.stream s WHERE relid = st);
    old     pgtrickle_internal.plan := (SELECT p FROM pgtrickle_internal.plan p WHERE relid = st);
    owner   oid := pgtrickle_internal.owner_of(st);
    new     record;
    notice  record;
    lookups CONSTANT jsonpath := '$.sources[*] ? (@.lookup == true).relation';
BEGIN
    IF options.relid IS NULL OR old.relid IS NULL THEN
        RETURN;
    END IF;
    IF compile OR old.plan ->> 'facts' <> pgtrickle_internal.digest((pgtrickle_internal.collect_usage(options.view_oid, owner, options.settings)).facts::text) THEN
        new := pgtrickle_internal.decide(pgtrickle_internal.inspect(st), owner, options.settings, pgtrickle_internal.side_table_prefix(st));
        IF NOT new.incremental AND (old.incremental OR new.on_clock AND NOT old.on_clock) THEN
            RAISE WARNING 'stream table % can now only be refreshed in FULL: %', st::regclass, new.reason USING
                DETAIL = CASE WHEN new.on_clock THEN 'Its whole query must run again and again, whether or not anything has changed.'
                              ELSE 'Its whole query must run again after every change.' END,
                HINT = coalesce(pgtrickle_internal.remedies(new.plan), 'See pgtrickle.explain().');
        ELSIF new.on_clock AND NOT old.on_clock THEN
            RAISE WARNING 'stream table % now depends on the current time', st::regclass USING
                DETAIL = 'It must be refreshed again and again, whether or not anything has changed.';
        ELSIF new.incremental AND NOT old.incremental THEN
            RAISE NOTICE 'stream table % can now be refreshed incrementally', st::regclass;
        END IF;
        FOR notice IN SELECT * FROM jsonb_to_recordset(new.plan -> 'notices') n (kind text, "table" text, message text, detail text, hint text) LOOP
            IF notice.kind = 'lookup' AND NOT jsonb_path_query_array(old.plan, lookups) @> jsonb_path_query_array(new.plan, lookups)
               OR (notice.kind = 'exposed' OR notice.kind = 'filtered' AND of_filters)
                  AND pgtrickle_internal.count_notices(new.plan, notice.kind) > pgtrickle_internal.count_notices(old.plan, notice.kind)
                  AND NOT coalesce(old.plan -> 'notices', '[]') @> jsonb_build_array(jsonb_build_object('kind', notice.kind, 'table', notice."table")) THEN
                RAISE WARNING 'stream table % %', st::regclass, notice.message USING DETAIL = notice.detail, HINT = notice.hint;
            END IF;
        END LOOP;
        -- A table that was only renamed is still filtered, under its new name.
        IF pgtrickle_internal.count_notices(new.plan, 'filtered') < pgtrickle_internal.count_notices(old.plan, 'filtered') THEN
            RAISE WARNING 'stream table % will now also show rows that row-level security has kept out of it', st::regclass USING
                HINT = 'Check who may read the stream table.';
        END IF;
    END IF;
    RAISE SQLSTATE 'PT000';
EXCEPTION
    WHEN SQLSTATE 'PT000' OR lock_not_available OR deadlock_detected THEN
        RETURN;
    WHEN OTHERS THEN
        RAISE WARNING 'stream table % cannot be refreshed now: %', st::regclass, SQLERRM;
END $$;

-- Warns of each stream table that reads the table, and whose owner the table's policies apply to.
CREATE FUNCTION pgtrickle_internal.warn_of_row_security(source regclass) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    st regclass;
BEGIN
    FOR st IN SELECT relid FROM pgtrickle_internal.plan WHERE relations @> ARRAY[source::oid] AND source = ANY (sources) ORDER BY relid LOOP
        CONTINUE WHEN pgtrickle_internal.run_as_owner(st, format('SELECT row_security_active(%s::oid)', source::oid)) <> 't';
        RAISE WARNING 'stream table % will show only the rows of % that row-level security lets role % see',
            st, source, pgtrickle_internal.owner_of(st)::regrole USING
            DETAIL = 'A stream table is computed with its owner''s rights. With no policy for that role, it sees no row.',
            HINT = 'To keep every row, give the stream table to a role that has BYPASSRLS.';
    END LOOP;
END $$;

-- ext/ddl/utility.c calls this after a command on roles, which no event trigger sees. As in warn_of_fallback(), no lock is kept.
CREATE FUNCTION pgtrickle_internal.warn_of_role_change() RETURNS void
LANGUAGE plpgsql STABLE SET lock_timeout = '200ms' AS $$
DECLARE
    compiled record;
BEGIN
    FOR compiled IN SELECT relid, meaning FROM pgtrickle_internal.plan
                    WHERE meaning IS NOT NULL AND plan @? '$.notices[*] ? (@.kind == "filtered" || @.kind == "exposed")'
                      -- Earlier DDL would be taken for this command's doing.
                      AND NOT EXISTS (SELECT FROM pgtrickle_internal.invalidation i WHERE i.relid = plan.relid AND reason IS NULL)
                    ORDER BY relid LOOP
        BEGIN
            IF compiled.meaning <> (pgtrickle_internal.inspect(compiled.relid)).semantics_digest THEN
                RAISE WARNING 'row-level security now lets stream table % see other rows than before', compiled.relid::regclass USING
                    DETAIL = format('It is computed with the rights of role %s, and its next refresh will be FULL.',
                                    pgtrickle_internal.owner_of(compiled.relid)::regrole),
                    HINT = 'Check who may read the stream table.';
            END IF;
            RAISE SQLSTATE 'PT000';
        EXCEPTION
            WHEN lock_not_available OR deadlock_detected THEN
                RETURN;
            WHEN OTHERS THEN
                CONTINUE;
        END;
    END LOOP;
END $$;

-- This is no error, because a dump that has such a foreign key must still restore.
CREATE FUNCTION pgtrickle_internal.warn_of_referential_action(st regclass) RETURNS void
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RAISE WARNING 'a foreign key cannot delete or update the rows of stream table %', st USING
        DETAIL = 'Only a refresh writes to a stream table. A statement that sets off CASCADE, SET NULL or SET DEFAULT will fail, '
                 'even if no row of the stream table refers to the row that it changes.',
        HINT = 'Drop the foreign key, or add it without those actions.';
END $$;

CREATE FUNCTION pgtrickle_internal.after_revoke() RETURNS event_trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    objects oid[] := ARRAY(SELECT unnest(pgtrickle_internal.grant_objects(command)) FROM pg_event_trigger_ddl_commands()
                           WHERE object_type IN ('TABLE', 'SCHEMA'));
BEGIN
    objects := objects || ARRAY(SELECT objid FROM pg_depend WHERE refclassid = 'pg_namespace'::regclass AND refobjid = ANY (objects)
                                                              AND classid = 'pg_class'::regclass);
    PERFORM pgtrickle_internal.warn_of_fallback(relid) FROM pgtrickle_internal.plan WHERE relations && objects;
END $$;

CREATE EVENT TRIGGER pgtrickle_after_revoke ON ddl_command_end WHEN TAG IN ('REVOKE') EXECUTE FUNCTION pgtrickle_internal.after_revoke();
ALTER EVENT TRIGGER pgtrickle_after_revoke ENABLE ALWAYS;
