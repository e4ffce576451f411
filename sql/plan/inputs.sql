-- Keeping the rows of pgtrickle_internal.input, and the triggers behind them, as a plan wants.

CREATE FUNCTION pgtrickle_internal.wanted_inputs(plan jsonb)
RETURNS TABLE (source oid, store text, attnums smallint[])
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT l.source, s.store, l.attnums
    FROM jsonb_to_recordset(plan -> 'sources') s (relation oid, inherit boolean, columns text[], store text),
         pgtrickle_internal.leaves(s.relation, s.inherit, coalesce(s.columns, '{}')) l;
END;

-- Whether all that the plan reads, and no more, is being captured for the table.
CREATE FUNCTION pgtrickle_internal.inputs_intact(st oid, plan jsonb) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN NOT EXISTS (
        SELECT FROM pgtrickle_internal.wanted_inputs(plan) w
        FULL JOIN (SELECT * FROM pgtrickle_internal.input WHERE relid = st) i USING (source, store)
        WHERE i.attnums IS DISTINCT FROM w.attnums OR NOT pgtrickle_internal.is_captured(source));
END $$;

-- pg_upgrade keeps the inputs and not their triggers. This takes no lock.
CREATE FUNCTION pgtrickle_internal.capture_lost(st oid) RETURNS boolean
LANGUAGE sql STABLE
RETURN EXISTS (SELECT FROM pgtrickle_internal.input i WHERE i.relid = st AND NOT pgtrickle_internal.is_materialized_view(i.source) AND NOT EXISTS (
    SELECT FROM pg_trigger WHERE tgrelid = i.source AND tgfoid = 'pgtrickle_internal.capture()'::regprocedure));

CREATE FUNCTION pgtrickle_internal.set_inputs(st oid, plan jsonb, old_plan jsonb DEFAULT NULL) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    wanted pgtrickle_internal.input[];
BEGIN
    -- A commit waits for other people's DDL only on a hierarchy that is new to the plan, since that DDL did not know of this table.
    PERFORM pgtrickle_internal.lock_hierarchy(relation) FROM jsonb_to_recordset(plan -> 'sources') s (relation oid, inherit boolean)
    WHERE inherit AND NOT (pgtrickle_internal.is_committing() AND (relation, inherit) IN (
        SELECT * FROM jsonb_to_recordset(old_plan -> 'sources') o (relation oid, inherit boolean)));
    wanted := ARRAY(SELECT ROW(st, w.*)::pgtrickle_internal.input FROM pgtrickle_internal.wanted_inputs(plan) w ORDER BY w.source);
    PERFORM pgtrickle_internal.add_to_sources(st, wanted);
    PERFORM pgtrickle_internal.notify_writers(source) FROM pgtrickle_internal.input WHERE relid = st;
    DELETE FROM pgtrickle_internal.input WHERE relid = st;
    INSERT INTO pgtrickle_internal.input SELECT * FROM unnest(wanted);
END $$;

-- Locks out the writers of a table's sources until this transaction ends. DDL that will hold up
-- the commits of an on_commit table's writers, and then wait for those writers, does this first.
CREATE FUNCTION pgtrickle_internal.block_writers(st oid) RETURNS void
LANGUAGE sql
RETURN pgtrickle_internal.lock_together(ARRAY(SELECT DISTINCT source FROM pgtrickle_internal.input WHERE relid = st ORDER BY 1), false);

-- A table keeps its triggers after its last consumer has gone, until a moment when nobody is using it.
CREATE FUNCTION pgtrickle_internal.drop_idle_triggers() RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    idle oid;
    wait boolean := true;   -- until one is busy, since a long report may be reading many of them
BEGIN
    FOR idle IN
        SELECT t.tgrelid FROM pg_depend d JOIN pg_trigger t ON t.oid = d.objid
        WHERE (d.classid, d.refclassid, d.refobjid) = ('pg_trigger'::regclass, 'pg_proc'::regclass, 'pgtrickle_internal.capture()'::regprocedure)
        EXCEPT SELECT source FROM pgtrickle_internal.input
    LOOP
        wait := pgtrickle_internal.stop_capture(idle, wait) AND wait;
    END LOOP;
END $$;
