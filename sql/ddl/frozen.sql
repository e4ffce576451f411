-- DDL on what a frozen_where uses. The condition is saved as text, so PostgreSQL knows of no dependency. But another
-- body for a function could thaw rows unnoticed, and without the function every refresh would fail. So both are refused.

CREATE FUNCTION pgtrickle_internal.check_frozen_uses(object oid) RETURNS void
LANGUAGE plpgsql STABLE AS $$
DECLARE
    s      record;
    intact boolean;
BEGIN
    FOR s IN
        SELECT relid, view_oid, settings, plan -> 'frozen_uses' AS uses FROM pgtrickle_internal.plan p,
             LATERAL (SELECT view_oid, settings FROM pgtrickle_internal.stream WHERE relid = p.relid OFFSET 0) stream
        WHERE plan ? 'frozen_uses' AND plan #> '{frozen_uses,objects}' @> to_jsonb(object::bigint)
    LOOP
        BEGIN
            intact := pgtrickle_internal.frozen_uses(s.view_oid, pgtrickle_internal.owner_of(s.relid), s.settings) -> 'functions' = s.uses -> 'functions';
        EXCEPTION WHEN syntax_error_or_access_rule_violation OR invalid_schema_name OR data_exception OR feature_not_supported THEN
            intact := false;
        END;
        IF intact IS FALSE THEN
            RAISE dependent_objects_still_exist USING
                MESSAGE = format('cannot change or drop an object that the frozen_where of stream table %s uses', s.relid::regclass),
                DETAIL = 'The condition would no longer be valid, or could thaw rows that are frozen.',
                HINT = 'First give the table a frozen_where that does without the object, with pgtrickle.alter_stream_table().';
        END IF;
    END LOOP;
END $$;

-- Event triggers fire in the order of their names, so pgtrickle_after_drop has already unregistered the tables that the command dropped.
CREATE FUNCTION pgtrickle_internal.after_frozen_use_ddl() RETURNS event_trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF tg_event = 'sql_drop' THEN
        PERFORM pgtrickle_internal.call_at_latest('pgtrickle_internal.check_frozen_uses', objid) FROM pg_event_trigger_dropped_objects()
        WHERE classid IN ('pg_proc'::regclass, 'pg_type'::regclass, 'pg_operator'::regclass, 'pg_collation'::regclass) AND (original OR normal);
    ELSE
        PERFORM pgtrickle_internal.call_at_latest('pgtrickle_internal.check_frozen_uses', objid) FROM pg_event_trigger_ddl_commands()
        WHERE objid IS NOT NULL;
    END IF;
END $$;

CREATE EVENT TRIGGER pgtrickle_after_frozen_use_ddl ON ddl_command_end
WHEN TAG IN ('CREATE FUNCTION', 'ALTER FUNCTION', 'ALTER ROUTINE', 'ALTER TYPE', 'ALTER DOMAIN', 'ALTER OPERATOR', 'ALTER COLLATION', 'ALTER SCHEMA')
EXECUTE FUNCTION pgtrickle_internal.after_frozen_use_ddl();
ALTER EVENT TRIGGER pgtrickle_after_frozen_use_ddl ENABLE ALWAYS;

CREATE EVENT TRIGGER pgtrickle_after_frozen_use_drop ON sql_drop EXECUTE FUNCTION pgtrickle_internal.after_frozen_use_ddl();
ALTER EVENT TRIGGER pgtrickle_after_frozen_use_drop ENABLE ALWAYS;
