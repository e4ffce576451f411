-- DDL on functions, types and text search objects. It locks no table, so it must find the stream tables that use the object.

-- Calls one of the STABLE functions below under the latest snapshot. Under REPEATABLE READ, the
-- transaction's own snapshot would overlook a stream table that was created since it began.
CREATE FUNCTION pgtrickle_internal.call_at_latest(function regproc, object oid) RETURNS void
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'pgt_call_at_latest';

-- What each table's query uses, where that can be more than what PostgreSQL has built in. A table that is
-- recomputed on the clock follows any DDL unprompted, and its functions are not read.
CREATE FUNCTION pgtrickle_internal.usages(searches_text boolean DEFAULT false)
RETURNS TABLE (relid oid, functions oid[], types oid[], text_search oid[], any_text_search boolean)
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT p.relid, p.functions || u.functions, p.types || u.types, u.text_search, u.any_text_search
    FROM pgtrickle_internal.plan p JOIN pgtrickle_internal.stream s USING (relid),
         pgtrickle_internal.usage(
             CASE WHEN (p.incremental OR NOT p.on_clock) AND (searches_text OR p.types <> '{}' OR 16384 <= ANY (p.functions)) THEN s.view_oid END,
             pgtrickle_internal.owner_of(p.relid), s.settings, may_lock => false) u;
END;

CREATE FUNCTION pgtrickle_internal.function_changed(function oid) RETURNS void
LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF function >= 16384 AND NOT EXISTS (SELECT FROM pgtrickle_internal.plan WHERE types <> '{}' OR 16384 <= ANY (functions)) THEN
        RETURN;
    END IF;
    PERFORM pgtrickle_internal.invalidate(relid, NULL), pgtrickle_internal.warn_of_fallback(relid)
    FROM pgtrickle_internal.usages() WHERE function = ANY (functions);
END $$;

-- A new function, operator or cast can be a better match for a call in a body that is a string.
CREATE FUNCTION pgtrickle_internal.after_function_ddl() RETURNS event_trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM pgtrickle_internal.call_at_latest('pgtrickle_internal.function_changed',
                CASE classid WHEN 'pg_proc'::regclass THEN objid
                             WHEN 'pg_operator'::regclass THEN (SELECT oprcode::oid FROM pg_operator WHERE oid = objid)
                             WHEN 'pg_cast'::regclass THEN (SELECT castfunc FROM pg_cast WHERE oid = objid AND castfunc >= 16384) END)
    FROM pg_event_trigger_ddl_commands();
END $$;

CREATE EVENT TRIGGER pgtrickle_after_function_ddl ON ddl_command_end
WHEN TAG IN ('CREATE FUNCTION', 'ALTER FUNCTION', 'ALTER ROUTINE', 'CREATE AGGREGATE', 'ALTER AGGREGATE', 'CREATE PROCEDURE',
             'ALTER PROCEDURE', 'CREATE OPERATOR', 'CREATE CAST')
EXECUTE FUNCTION pgtrickle_internal.after_function_ddl();
ALTER EVENT TRIGGER pgtrickle_after_function_ddl ENABLE ALWAYS;

-- A body that is a string looks its tables up as it runs, so a new table can take the place of the one that it found.
CREATE FUNCTION pgtrickle_internal.relation_named(relation oid) RETURNS void
LANGUAGE plpgsql STABLE AS $$
BEGIN
    PERFORM pgtrickle_internal.notify_writers(relid), pgtrickle_internal.invalidate(relid, NULL), pgtrickle_internal.warn_of_fallback(relid)
    FROM pgtrickle_internal.plan
    WHERE 16384 <= ANY (functions) AND relation <> ALL (relations)
      AND plan -> 'names' ? (SELECT relname::text FROM pg_class WHERE oid = relation AND relpersistence <> 't');
    -- Its row type can take the place of a type of the same name.
    PERFORM pgtrickle_internal.check_bodies_containing(relname) FROM pg_class
    WHERE oid = relation AND EXISTS (SELECT FROM pg_type t WHERE typname = relname AND (typrelid = 0 OR (SELECT relkind FROM pg_class c WHERE c.oid = typrelid) = 'c'));
END $$;

CREATE FUNCTION pgtrickle_internal.after_relation_named() RETURNS event_trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM pgtrickle_internal.call_at_latest('pgtrickle_internal.relation_named', objid)
    FROM (SELECT DISTINCT objid FROM pg_event_trigger_ddl_commands()
          WHERE classid = 'pg_class'::regclass AND objsubid = 0 AND schema_name NOT IN ('pg_temp', 'pgtrickle_store')) named;
END $$;

CREATE EVENT TRIGGER pgtrickle_after_relation_named ON ddl_command_end
WHEN TAG IN ('CREATE TABLE', 'CREATE TABLE AS', 'SELECT INTO', 'CREATE VIEW', 'CREATE MATERIALIZED VIEW', 'CREATE FOREIGN TABLE',
             'ALTER TABLE', 'ALTER VIEW', 'ALTER MATERIALIZED VIEW', 'ALTER FOREIGN TABLE')
EXECUTE FUNCTION pgtrickle_internal.after_relation_named();
ALTER EVENT TRIGGER pgtrickle_after_relation_named ENABLE ALWAYS;

-- A name in a body that is a string may now find another object, and PostgreSQL does not record which bodies
-- have the name. So this lists each table that calls such a body, provided that the body contains the given text.
CREATE FUNCTION pgtrickle_internal.callers_of_bodies(name text) RETURNS SETOF oid
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN QUERY SELECT relid FROM pgtrickle_internal.plan
    WHERE 16384 <= ANY (functions)
      AND EXISTS (SELECT FROM pg_proc p JOIN pg_language l ON l.oid = prolang
                  WHERE p.oid = ANY (functions) AND p.oid >= 16384 AND prosqlbody IS NULL AND lanname IN ('sql', 'plpgsql')
                    AND strpos(lower(prosrc), lower(name)) > 0);
END $$;

CREATE FUNCTION pgtrickle_internal.check_bodies_containing(name text) RETURNS void
LANGUAGE plpgsql STABLE AS $$
BEGIN
    PERFORM pgtrickle_internal.notify_writers(relid), pgtrickle_internal.invalidate(relid, NULL), pgtrickle_internal.warn_of_fallback(relid)
    FROM pgtrickle_internal.callers_of_bodies(name) relid;
END $$;

CREATE FUNCTION pgtrickle_internal.type_named(type oid) RETURNS void
LANGUAGE sql STABLE
RETURN pgtrickle_internal.check_bodies_containing((SELECT typname FROM pg_type WHERE oid = type));

-- The name that a schema or an operator had is no longer known after the command, so any body may have it.
CREATE FUNCTION pgtrickle_internal.name_removed(object oid) RETURNS void
LANGUAGE sql STABLE
RETURN pgtrickle_internal.check_bodies_containing('');

CREATE FUNCTION pgtrickle_internal.after_name_changed() RETURNS event_trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF tg_event = 'sql_drop' THEN
        PERFORM pgtrickle_internal.call_at_latest('pgtrickle_internal.name_removed', objid)
        FROM (SELECT objid FROM pg_event_trigger_dropped_objects() WHERE original AND NOT is_temporary LIMIT 1) dropped;
    ELSE
        PERFORM pgtrickle_internal.call_at_latest(
            CASE WHEN object_type = 'type' THEN 'pgtrickle_internal.type_named'::regproc ELSE 'pgtrickle_internal.name_removed'::regproc END, objid)
        FROM pg_event_trigger_ddl_commands() WHERE object_type IN ('type', 'schema', 'operator') AND schema_name IS DISTINCT FROM 'pg_temp';
    END IF;
END $$;

CREATE EVENT TRIGGER pgtrickle_after_name_changed ON ddl_command_end
WHEN TAG IN ('ALTER SCHEMA', 'ALTER OPERATOR', 'CREATE TYPE', 'ALTER TYPE', 'CREATE DOMAIN', 'ALTER DOMAIN')
EXECUTE FUNCTION pgtrickle_internal.after_name_changed();
ALTER EVENT TRIGGER pgtrickle_after_name_changed ENABLE ALWAYS;

CREATE EVENT TRIGGER pgtrickle_after_name_dropped ON sql_drop WHEN TAG IN ('DROP OPERATOR', 'DROP CAST')
EXECUTE FUNCTION pgtrickle_internal.after_name_changed();
ALTER EVENT TRIGGER pgtrickle_after_name_dropped ENABLE ALWAYS;

-- It is true if that cannot be found out at once. As in warn_of_fallback(), no lock is kept.
CREATE FUNCTION pgtrickle_internal.meaning_may_have_changed(st oid) RETURNS boolean
LANGUAGE plpgsql STABLE SET lock_timeout = '200ms' AS $$
DECLARE
    changed boolean := true;
BEGIN
    changed := pgtrickle_internal.meaning_changed(st);
    RAISE SQLSTATE 'PT000';
EXCEPTION WHEN OTHERS THEN
    RETURN changed;
END $$;

-- Looks at the callers of bodies that reach the function, or at all of them if that is 0.
CREATE FUNCTION pgtrickle_internal.leave_bodies_to_worker(function oid) RETURNS void
LANGUAGE plpgsql STABLE AS $$
BEGIN
    PERFORM pgtrickle_internal.notify_writers(relid), pgtrickle_internal.leave_to_worker(relid)
    FROM pgtrickle_internal.callers_of_bodies('') relid JOIN pgtrickle_internal.plan USING (relid)
    WHERE CASE WHEN function = ANY (0::oid || functions) THEN pgtrickle_internal.meaning_may_have_changed(relid) END;
END $$;

-- Such a command, a REVOKE above all, must not fail because it breaks a body. So the tables are left to the worker.
CREATE FUNCTION pgtrickle_internal.after_names_may_differ() RETURNS event_trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF tg_tag NOT IN ('GRANT', 'REVOKE') OR EXISTS (SELECT FROM pg_event_trigger_ddl_commands() WHERE object_type = 'SCHEMA') THEN
        PERFORM pgtrickle_internal.call_at_latest('pgtrickle_internal.leave_bodies_to_worker', 0);
    ELSE
        PERFORM pgtrickle_internal.call_at_latest('pgtrickle_internal.leave_bodies_to_worker', function)
        FROM pg_event_trigger_ddl_commands(), unnest(pgtrickle_internal.grant_objects(command)) function
        WHERE object_type IN ('FUNCTION', 'PROCEDURE', 'ROUTINE');
    END IF;
END $$;

CREATE EVENT TRIGGER pgtrickle_after_names_may_differ ON ddl_command_end
WHEN TAG IN ('GRANT', 'REVOKE', 'ALTER TYPE', 'DROP TYPE', 'ALTER DOMAIN', 'DROP DOMAIN', 'CREATE CAST', 'CREATE OPERATOR', 'DROP SCHEMA',
             'CREATE COLLATION', 'ALTER COLLATION', 'DROP COLLATION', 'CREATE OPERATOR CLASS', 'DROP OPERATOR CLASS', 'DROP OPERATOR FAMILY',
             'ALTER TEXT SEARCH CONFIGURATION', 'DROP TEXT SEARCH CONFIGURATION', 'ALTER TEXT SEARCH DICTIONARY', 'DROP TEXT SEARCH DICTIONARY',
             'ALTER EXTENSION', 'DROP EXTENSION')
EXECUTE FUNCTION pgtrickle_internal.after_names_may_differ();
ALTER EVENT TRIGGER pgtrickle_after_names_may_differ ENABLE ALWAYS;

-- PostgreSQL lets a policy be dropped, or a relation or a function that only a function's body names, whatever uses it.
CREATE FUNCTION pgtrickle_internal.after_input_dropped() RETURNS event_trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    guarded oid[] := ARRAY(SELECT DISTINCT to_regclass(format('%I.%I', address_names[1], address_names[2]))::oid
                           FROM pg_event_trigger_dropped_objects() WHERE classid = 'pg_policy'::regclass AND NOT is_temporary);
    dropped oid[] := ARRAY(SELECT objid FROM pg_event_trigger_dropped_objects()
                           WHERE classid = 'pg_class'::regclass AND object_type <> 'index' AND NOT is_temporary);
    routines oid[] := ARRAY(SELECT objid FROM pg_event_trigger_dropped_objects() WHERE classid = 'pg_proc'::regclass AND NOT is_temporary);
BEGIN
    IF guarded = '{}' AND dropped = '{}' AND routines = '{}' THEN
        RETURN;
    END IF;
    PERFORM pgtrickle_internal.invalidate(relid, NULL), pgtrickle_internal.warn_of_fallback(relid)
    FROM (SELECT relid FROM pgtrickle_internal.plan
          WHERE relations && (guarded || dropped) AND (relations && guarded OR plan ? 'names')
          UNION
          SELECT relid FROM pgtrickle_internal.plan WHERE routines <> '{}' AND 16384 <= ANY (functions) AND functions && routines) reader
    WHERE relid <> ALL (dropped) AND (SELECT view_oid FROM pgtrickle_internal.stream s WHERE s.relid = reader.relid) <> ALL (dropped);
    PERFORM pgtrickle_internal.warn_of_row_security(source) FROM unnest(guarded) source WHERE source IS NOT NULL;
END $$;

CREATE EVENT TRIGGER pgtrickle_after_input_dropped ON sql_drop EXECUTE FUNCTION pgtrickle_internal.after_input_dropped();
ALTER EVENT TRIGGER pgtrickle_after_input_dropped ENABLE ALWAYS;

-- Values of the type now print or read differently, and so do those of every type that holds it:
-- an array, a domain, a range, or a row type. A child table's row type changes with its parent's.
CREATE FUNCTION pgtrickle_internal.type_changed(changed oid) RETURNS void
LANGUAGE plpgsql STABLE AS $$
DECLARE
    holders oid[];
BEGIN
    IF NOT EXISTS (SELECT FROM pgtrickle_internal.plan WHERE types <> '{}' OR 16384 <= ANY (functions)) THEN
        RETURN;
    END IF;
    holders := ARRAY(
        WITH RECURSIVE holder (type) AS (
            SELECT changed
            UNION
            SELECT CASE d.classid WHEN 'pg_type'::regclass THEN d.objid ELSE (SELECT reltype FROM pg_class WHERE oid = d.objid) END
            FROM holder, LATERAL (
                SELECT classid, objid FROM pg_depend
                WHERE (refclassid, refobjid) = ('pg_type'::regclass, type) AND classid IN ('pg_type'::regclass, 'pg_class'::regclass)
                UNION ALL
                SELECT 'pg_class'::regclass, inhrelid FROM pg_inherits WHERE inhparent = (SELECT typrelid FROM pg_type WHERE oid = type)) d)
        SELECT type FROM holder WHERE type IS NOT NULL);
    PERFORM pgtrickle_internal.invalidate(relid, 'SCHEMA_CHANGED') FROM pgtrickle_internal.usages() WHERE types && holders;
END $$;

-- This runs after the command, so PostgreSQL has already refused a role that may not run it.
CREATE FUNCTION pgtrickle_internal.after_type_ddl() RETURNS event_trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF tg_event = 'sql_drop' THEN
        -- DROP with CASCADE can take a column from a row type.
        PERFORM pgtrickle_internal.call_at_latest('pgtrickle_internal.type_changed', (SELECT reltype FROM pg_class WHERE oid = objid))
        FROM pg_event_trigger_dropped_objects() WHERE classid = 'pg_class'::regclass AND objsubid > 0 AND NOT original;
    ELSE
        PERFORM pgtrickle_internal.call_at_latest('pgtrickle_internal.type_changed',
                    CASE classid WHEN 'pg_type'::regclass THEN objid ELSE (SELECT reltype FROM pg_class WHERE oid = objid) END)
        FROM pg_event_trigger_ddl_commands() WHERE pgtrickle_internal.reshapes_type(command);
    END IF;
END $$;

CREATE EVENT TRIGGER pgtrickle_after_type_ddl ON ddl_command_end
WHEN TAG IN ('ALTER TYPE', 'ALTER TABLE', 'ALTER FOREIGN TABLE', 'ALTER VIEW', 'ALTER MATERIALIZED VIEW', 'CREATE VIEW')
EXECUTE FUNCTION pgtrickle_internal.after_type_ddl();
ALTER EVENT TRIGGER pgtrickle_after_type_ddl ENABLE ALWAYS;

CREATE EVENT TRIGGER pgtrickle_after_attribute_drop ON sql_drop EXECUTE FUNCTION pgtrickle_internal.after_type_ddl();
ALTER EVENT TRIGGER pgtrickle_after_attribute_drop ENABLE ALWAYS;

-- A new configuration or dictionary matters to a query that finds it by a name which another had before.
CREATE FUNCTION pgtrickle_internal.text_search_created(object oid) RETURNS void
LANGUAGE plpgsql STABLE AS $$
BEGIN
    PERFORM pgtrickle_internal.invalidate(relid, 'SCHEMA_CHANGED') FROM pgtrickle_internal.usages(true)
    WHERE object = ANY (text_search)
       OR any_text_search AND pg_my_temp_schema() <> ALL (
              SELECT cfgnamespace FROM pg_ts_config WHERE oid = object UNION ALL SELECT dictnamespace FROM pg_ts_dict WHERE oid = object);
END $$;

-- A configuration uses the dictionaries that it maps to, and a thesaurus uses the one that its options name.
-- A query that takes its configuration from a column can use any that is not temporary.
CREATE FUNCTION pgtrickle_internal.text_search_changed(object oid) RETURNS void
LANGUAGE plpgsql STABLE AS $$
DECLARE
    schema  oid := (SELECT cfgnamespace FROM pg_ts_config WHERE oid = object UNION ALL SELECT dictnamespace FROM pg_ts_dict WHERE oid = object LIMIT 1);
    lasting boolean := schema <> pg_my_temp_schema();
    changed oid[] := object || ARRAY(
        SELECT d.oid FROM pg_ts_dict d JOIN pg_ts_template t ON t.oid = d.dicttemplate, pg_ts_dict under
        WHERE lasting AND t.tmplname = 'thesaurus' AND under.oid = object AND strpos(lower(d.dictinitoption), lower(under.dictname)) > 0);
BEGIN
    changed := changed || ARRAY(SELECT mapcfg FROM pg_ts_config_map WHERE mapdict = ANY (changed));
    PERFORM pgtrickle_internal.invalidate(relid, 'SCHEMA_CHANGED') FROM pgtrickle_internal.usages(true)
    WHERE text_search && changed OR any_text_search AND lasting;
END $$;

CREATE FUNCTION pgtrickle_internal.after_text_search_ddl() RETURNS event_trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM pgtrickle_internal.call_at_latest(
        CASE WHEN starts_with(tg_tag, 'CREATE') THEN 'pgtrickle_internal.text_search_created'::regproc
             ELSE 'pgtrickle_internal.text_search_changed'::regproc END, objid)
    FROM (SELECT DISTINCT objid FROM pg_event_trigger_ddl_commands()) touched;
END $$;

CREATE EVENT TRIGGER pgtrickle_after_text_search_ddl ON ddl_command_end
WHEN TAG IN ('ALTER TEXT SEARCH CONFIGURATION', 'ALTER TEXT SEARCH DICTIONARY', 'CREATE TEXT SEARCH CONFIGURATION', 'CREATE TEXT SEARCH DICTIONARY')
EXECUTE FUNCTION pgtrickle_internal.after_text_search_ddl();
ALTER EVENT TRIGGER pgtrickle_after_text_search_ddl ENABLE ALWAYS;
