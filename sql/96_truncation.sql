-- Test frameworks empty every table that they find, ours too.

-- A refresh fires no BEFORE statement trigger, so this write to a side table is a user's.
CREATE FUNCTION pgtrickle_internal.side_table_written() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM pgtrickle_internal.invalidate(tg_argv[0]::oid, 'STATE_MISSING');
    RETURN NULL;
END $$;

-- The catalog is a cache of the guards, and is rebuilt as after a restore.
CREATE FUNCTION pgtrickle_internal.catalog_truncated() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    st oid;
BEGIN
    FOR st IN SELECT tgrelid FROM pg_trigger WHERE tgfoid = 'pgtrickle_internal.guard()'::regprocedure ORDER BY 1 LOOP
        PERFORM pgtrickle_internal.lock_refresh(st, true), pgtrickle_internal.register(st);
        PERFORM pgtrickle_internal.invalidate(relid, 'STATE_MISSING') FROM pgtrickle_internal.stream WHERE relid = st;
    END LOOP;
    RETURN NULL;
END $$;

DO $$
DECLARE
    name text;
BEGIN
    FOREACH name IN ARRAY '{stream,plan,input,progress,change,invalidation}'::text[] LOOP
        EXECUTE format('CREATE TRIGGER truncated AFTER TRUNCATE ON pgtrickle_internal.%1$I
                            EXECUTE FUNCTION pgtrickle_internal.catalog_truncated();
                        ALTER TABLE pgtrickle_internal.%1$I ENABLE ALWAYS TRIGGER truncated', name);
    END LOOP;
END $$;
