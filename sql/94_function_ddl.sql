-- DDL that changes what a function returns.

CREATE FUNCTION pgtrickle_internal.after_function_ddl() RETURNS event_trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    touched oid[] := ARRAY(SELECT objid FROM pg_event_trigger_ddl_commands() WHERE classid = 'pg_proc'::regclass);
BEGIN
    PERFORM pgtrickle_internal.require_current_plans(NULL);
    PERFORM pgtrickle_internal.invalidate(relid, NULL) FROM pgtrickle_internal.plan
    WHERE pgtrickle_internal.user_functions_behind(functions) && touched;
END $$;

CREATE EVENT TRIGGER pgtrickle_after_function_ddl ON ddl_command_end
WHEN TAG IN ('CREATE FUNCTION', 'ALTER FUNCTION', 'ALTER ROUTINE', 'CREATE AGGREGATE')
EXECUTE FUNCTION pgtrickle_internal.after_function_ddl();
ALTER EVENT TRIGGER pgtrickle_after_function_ddl ENABLE ALWAYS;

-- A configuration can be named in a value, so all that may search text are refilled.
CREATE FUNCTION pgtrickle_internal.after_text_search_ddl() RETURNS event_trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM pgtrickle_internal.require_current_plans(NULL);
    PERFORM pgtrickle_internal.invalidate(relid, 'SCHEMA_CHANGED') FROM pgtrickle_internal.plan
    WHERE EXISTS (
        SELECT FROM pg_proc WHERE oid = ANY (functions || pgtrickle_internal.user_functions_behind(functions))
        AND concat(proname, ' ', prosrc, pg_get_function_sqlbody(oid)) ~* 'to_tsvector|to_tsquery|ts_headline|ts_lexize|ts_match_t|unaccent|@@');
END $$;

CREATE EVENT TRIGGER pgtrickle_after_text_search_ddl ON ddl_command_end
WHEN TAG IN ('ALTER TEXT SEARCH CONFIGURATION', 'ALTER TEXT SEARCH DICTIONARY')
EXECUTE FUNCTION pgtrickle_internal.after_text_search_ddl();
ALTER EVENT TRIGGER pgtrickle_after_text_search_ddl ENABLE ALWAYS;
