-- Logical replication. PostgreSQL cannot leave a table out of FOR ALL TABLES.

CREATE FUNCTION pgtrickle_internal.warn_of_publications() RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    names text := (SELECT string_agg(quote_ident(pubname), ', ' ORDER BY pubname) FROM pg_publication WHERE puballtables);
BEGIN
    IF names IS NOT NULL THEN
        RAISE WARNING 'publication % is FOR ALL TABLES, so it includes pg_trickle''s own tables', names USING
            DETAIL = 'A subscriber stops at the first change to a table that it lacks, such as a stream table''s side tables.',
            HINT = 'Publish FOR TABLES IN SCHEMA or FOR TABLE instead.';
    END IF;
END $$;

CREATE FUNCTION pgtrickle_internal.after_publication() RETURNS event_trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM pgtrickle_internal.warn_of_publications()
    WHERE EXISTS (SELECT FROM pg_event_trigger_ddl_commands() c JOIN pg_publication p ON p.oid = c.objid WHERE p.puballtables);
END $$;

CREATE EVENT TRIGGER pgtrickle_after_publication ON ddl_command_end
WHEN TAG IN ('CREATE PUBLICATION') EXECUTE FUNCTION pgtrickle_internal.after_publication();
ALTER EVENT TRIGGER pgtrickle_after_publication ENABLE ALWAYS;

-- A publisher's rows mean nothing in our tables, and the apply worker fires no guard. It
-- skips a table that is not in pg_subscription_rel. An error here would leak the remote slot.
CREATE FUNCTION pgtrickle_internal.after_subscription() RETURNS event_trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    skipped text;
BEGIN
    WITH ours AS (
        DELETE FROM pg_subscription_rel r USING pg_class c
        WHERE c.oid = r.srrelid AND (c.relnamespace IN ('pgtrickle_internal'::regnamespace, 'pgtrickle_store'::regnamespace)
                                     OR EXISTS (SELECT FROM pgtrickle_internal.guard_of(c.oid)))
        RETURNING c.oid::regclass::text AS name)
    SELECT string_agg(name, ', ' ORDER BY name) INTO skipped FROM ours;
    IF skipped IS NOT NULL THEN
        RAISE NOTICE 'the subscription leaves out the tables that pg_trickle maintains in this database' USING DETAIL = skipped;
    END IF;
END $$;

CREATE EVENT TRIGGER pgtrickle_after_subscription ON ddl_command_end
WHEN TAG IN ('CREATE SUBSCRIPTION', 'ALTER SUBSCRIPTION') EXECUTE FUNCTION pgtrickle_internal.after_subscription();
ALTER EVENT TRIGGER pgtrickle_after_subscription ENABLE ALWAYS;
