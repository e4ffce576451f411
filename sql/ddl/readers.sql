-- Before a column changes its type: finding the stream tables that use it, locking them, and
-- noting what retype.sql needs to define them again. An adopted materialized view is its own
-- defining view, and is left to PostgreSQL like any other view of a user's.

-- These are described in define.c, query_text.c and retype.c in ext/ddl.
CREATE FUNCTION pgtrickle_internal.detach_view(view_oid oid, relation oid, attnums smallint[]) RETURNS void
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'pgt_detach_view';
CREATE FUNCTION pgtrickle_internal.define_view_like(view_oid oid, settings jsonb, query text) RETURNS oid
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'pgt_define_view_like';
CREATE FUNCTION pgtrickle_internal.print_uncast(view_oid oid, settings jsonb, untyped_literals boolean) RETURNS text
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'pgt_print_uncast';
CREATE FUNCTION pgtrickle_internal.parser_choices(view_oid oid) RETURNS text
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'pgt_parser_choices';

-- A table with its partitions and children, at any depth.
CREATE FUNCTION pgtrickle_internal.with_children(parent oid) RETURNS oid[]
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN ARRAY(
        WITH RECURSIVE tree (relid) AS (SELECT parent UNION SELECT inhrelid FROM tree JOIN pg_inherits ON inhparent = relid)
        SELECT relid FROM tree ORDER BY relid);
END $$;

-- The stream tables that read a relation, at any depth. It follows the views, since a restored table may have no plan yet.
CREATE FUNCTION pgtrickle_internal.readers(source oid) RETURNS SETOF oid
LANGUAGE plpgsql STABLE ROWS 10 AS $$
BEGIN
    RETURN QUERY
        WITH RECURSIVE reach (node) AS (
            SELECT source
            UNION
            SELECT coalesce(s.relid, r.ev_class) FROM reach
            JOIN pg_depend d ON (d.classid, d.refclassid, d.refobjid) = ('pg_rewrite'::regclass, 'pg_class'::regclass, node)
            JOIN pg_rewrite r ON r.oid = d.objid AND r.ev_type = '1'
            LEFT JOIN pgtrickle_internal.stream s ON s.view_oid = r.ev_class)
        SELECT node FROM reach JOIN pgtrickle_internal.stream ON relid = node WHERE node <> source AND view_oid <> relid;
END $$;

-- A table has more readers than any table that reads it, so this puts each after all that it reads.
CREATE FUNCTION pgtrickle_internal.upstream_first(tables oid[]) RETURNS oid[]
LANGUAGE sql STABLE
RETURN ARRAY(SELECT st FROM unnest(tables) st ORDER BY (SELECT count(*) FROM pgtrickle_internal.readers(st)) DESC, st);

-- The rows of pg_depend by which defining views depend on these columns, in the table or its children. With the
-- default of 1,000 rows here and in readers(), the planner would set up a hash table for a million.
CREATE FUNCTION pgtrickle_internal.column_uses(source oid, columns name[])
RETURNS TABLE (st oid, view_oid oid, relation oid, attnum smallint)
LANGUAGE plpgsql STABLE ROWS 10 AS $$
DECLARE
    tables oid[] := pgtrickle_internal.with_children(source);
BEGIN
    -- Most tables have no view over them, and their DDL should cost the same however many stream tables there are.
    -- For EXISTS, the planner would expect an early match, and so scan pg_depend.
    IF (SELECT count(*) FROM pg_depend WHERE (classid, refclassid) = ('pg_rewrite'::regclass, 'pg_class'::regclass) AND refobjid = ANY (tables)) = 0 THEN
        RETURN;
    END IF;
    RETURN QUERY
        SELECT s.relid, s.view_oid, a.attrelid, a.attnum FROM pg_attribute a
        JOIN pg_depend d ON (d.classid, d.refclassid, d.refobjid, d.refobjsubid) = ('pg_rewrite'::regclass, 'pg_class'::regclass, a.attrelid, a.attnum)
        JOIN pg_rewrite r ON r.oid = d.objid AND r.ev_type = '1'
        JOIN pgtrickle_internal.stream s ON s.view_oid = r.ev_class AND s.view_oid <> s.relid
        WHERE a.attrelid = ANY (tables) AND a.attname = ANY (columns);
END $$;

-- Locks the table together with every stream table that may have to follow it. An application can read a
-- stream table and then use its source, so taking these locks one by one could deadlock with it.
CREATE FUNCTION pgtrickle_internal.lock_for_retyping(source oid, columns name[]) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    tables oid[] := ARRAY(SELECT st FROM pgtrickle_internal.column_uses(source, columns)
                          UNION SELECT pgtrickle_internal.readers(st) FROM pgtrickle_internal.column_uses(source, columns));
BEGIN
    IF tables <> '{}' THEN
        PERFORM pgtrickle_internal.lock_together(
            pgtrickle_internal.with_children(source) || tables
            || ARRAY(SELECT view_oid FROM pgtrickle_internal.stream WHERE relid = ANY (tables)), true);
    END IF;
    PERFORM pgtrickle_internal.require_current_plans(pgtrickle_internal.with_children(source) || tables);
END $$;

-- Raises the error that says why a stream table cannot follow a change of type. An error that has
-- nothing to do with types, such as a deadlock or a full disk, keeps its code and message.
CREATE FUNCTION pgtrickle_internal.refuse_retyping(st regclass, problem text, code text, cause text) RETURNS void
LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF left(code, 2) IN ('40', '53', '57', '58', 'XX') OR code = '55P03' THEN
        RAISE USING ERRCODE = code, MESSAGE = cause;
    END IF;
    RAISE feature_not_supported USING
        MESSAGE = format('cannot alter type of a column used by stream table %s', st),
        DETAIL = concat(problem, ': ' || cause, '.'),
        HINT = format('First give %s a query that suits both types with pgtrickle.alter_stream_table(), or drop it.', st);
END $$;

-- Whether this text is analysed to the stream table's present query. A text that was printed
-- from that query has its structure, so for such a text only the parser's choices are compared.
CREATE FUNCTION pgtrickle_internal.is_text_of(s pgtrickle_internal.stream, query text, printed boolean) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    trial oid;
    same  boolean;
BEGIN
    trial := pgtrickle_internal.define_view_like(s.view_oid, s.settings, query);
    same := pgtrickle_internal.parser_choices(trial) = pgtrickle_internal.parser_choices(s.view_oid)
            AND (printed OR pg_get_viewdef(trial) = pg_get_viewdef(s.view_oid));
    RAISE SQLSTATE 'PT000';
EXCEPTION WHEN SQLSTATE 'PT000' OR syntax_error_or_access_rule_violation OR data_exception OR invalid_schema_name OR feature_not_supported THEN
    RETURN coalesce(same, false);
END $$;

-- A digest of all that a stream table's rows and side tables depend on, other than the sources' rows
-- and the lengths of types. The second word of a column's traits is its type, which the parser's choices cover.
CREATE FUNCTION pgtrickle_internal.computation_digest(s pgtrickle_internal.stream) RETURNS text
LANGUAGE sql STABLE
RETURN (SELECT pgtrickle_internal.digest(concat(
            pgtrickle_internal.parser_choices(s.view_oid), w.unseen,
            ARRAY(SELECT concat(relation, inherit, regexp_replace(traits, ' \d+', '')) FROM pgtrickle_internal.columns_read(w.reads) ORDER BY 1)))
        FROM pgtrickle_internal.walk_view(s.view_oid, pgtrickle_internal.owner_of(s.relid), s.settings) w);

-- The column names and the files of the tables that a stream table's query names. Rewriting a table gives
-- it a new file. The rows of a foreign table need not fit its types, so it always counts as rewritten.
CREATE FUNCTION pgtrickle_internal.source_layout(view_oid oid, OUT names text, OUT files text)
LANGUAGE sql
BEGIN ATOMIC
    WITH named AS (
        SELECT DISTINCT d.refobjid AS relid FROM pg_rewrite r JOIN pg_depend d ON (d.classid, d.objid) = ('pg_rewrite'::regclass, r.oid)
        WHERE r.ev_class = view_oid AND d.refclassid = 'pg_class'::regclass AND d.refobjid <> view_oid)
    SELECT ARRAY(SELECT attname FROM named JOIN pg_attribute ON attrelid = relid
                 WHERE attnum > 0 AND NOT attisdropped ORDER BY attrelid, attnum)::text,
           ARRAY(SELECT CASE WHEN relkind = 'f' THEN clock_timestamp()::text ELSE relfilenode::text END
                 FROM named JOIN pg_class c ON c.oid = ANY (pgtrickle_internal.with_children(relid)) ORDER BY c.oid)::text;
END;

-- What must be known of a stream table from before the change.
CREATE TYPE pgtrickle_internal.before_retyping AS (
    written            text,  -- the query as the user wrote it, if that text still means the same
    printed            text,  -- the stored query without implicit casts, if that text means the same
    computation_digest text,  -- NULL if the table is due for a FULL refresh in any case
    names              text,
    files              text
);

CREATE FUNCTION pgtrickle_internal.note_before_retyping(s pgtrickle_internal.stream)
RETURNS pgtrickle_internal.before_retyping LANGUAGE plpgsql AS $$
DECLARE
    noted   pgtrickle_internal.before_retyping;
    query   text := obj_description(s.view_oid, 'pg_class');
    untyped boolean;
BEGIN
    IF pgtrickle_internal.is_text_of(s, query, printed => false) THEN
        noted.written := query;
    END IF;
    FOREACH untyped IN ARRAY ARRAY[true, false] LOOP
        query := pgtrickle_internal.print_uncast(s.view_oid, s.settings, untyped);
        IF noted.printed IS NULL AND pgtrickle_internal.is_text_of(s, query, printed => true) THEN
            noted.printed := query;
        END IF;
    END LOOP;
    IF (SELECT meaning FROM pgtrickle_internal.plan WHERE relid = s.relid) = (pgtrickle_internal.inspect(s.relid)).semantics_digest THEN
        noted.computation_digest := pgtrickle_internal.computation_digest(s);
    END IF;
    SELECT * INTO noted.names, noted.files FROM pgtrickle_internal.source_layout(s.view_oid);
    RETURN noted;
EXCEPTION WHEN OTHERS THEN
    PERFORM pgtrickle_internal.refuse_retyping(s.relid, 'Its query cannot be run', SQLSTATE, SQLERRM);
END $$;

-- Makes defining views depend on the whole table in place of these columns, so that PostgreSQL lets their
-- types change. "released" maps the OID of each such stream table to its before_retyping. It is returned
-- with the new ones added, and must be given to follow_retyping() in the same transaction.
CREATE FUNCTION pgtrickle_internal.release_columns(source oid, columns name[], released jsonb DEFAULT '{}')
RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    s pgtrickle_internal.stream;
BEGIN
    IF columns = '{}' THEN
        RETURN released;
    END IF;
    PERFORM pgtrickle_internal.lock_for_retyping(source, columns);
    FOR s IN SELECT * FROM pgtrickle_internal.stream
             WHERE relid = ANY (ARRAY(SELECT st FROM pgtrickle_internal.column_uses(source, columns))) AND NOT released ? relid::text ORDER BY relid
    LOOP
        PERFORM pgtrickle_internal.lock_refresh(s.relid, true);
        released := released || jsonb_build_object(s.relid, pgtrickle_internal.note_before_retyping(s));
    END LOOP;
    PERFORM pgtrickle_internal.detach_view(view_oid, relation, array_agg(attnum))
    FROM pgtrickle_internal.column_uses(source, columns) GROUP BY view_oid, relation;
    RETURN released;
END $$;
