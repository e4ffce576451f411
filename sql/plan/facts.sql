-- The catalog facts that the compiler needs, in the shape of compiler/facts.go.

-- The version of the plans that this release's compiler writes. A stored plan of another version is compiled again.
CREATE FUNCTION pgtrickle_internal.plan_version() RETURNS integer
LANGUAGE sql IMMUTABLE RETURN 2;

-- A compiler.Type, from a row of describe().
CREATE FUNCTION pgtrickle_internal.type_facts(
    type_oid oid, typmod integer, collid oid, eq_op oid, lt_op oid, hashable boolean)
RETURNS jsonb STABLE LANGUAGE plpgsql AS $$
DECLARE
    t pg_type := (SELECT y FROM pg_type y WHERE y.oid = type_oid);
    base pg_type := t;
BEGIN
    WHILE base.typtype = 'd' LOOP
        base := (SELECT y FROM pg_type y WHERE y.oid = base.typbasetype);
    END LOOP;
    RETURN jsonb_build_object(
        'oid', type_oid::bigint,
        'typmod', typmod,
        'collation', collid::bigint,
        'name', format_type(type_oid, typmod),
        'collation_name', nullif(collid, 0)::regcollation::text,
        'collate', CASE WHEN collid NOT IN (0, t.typcollation) THEN collid::regcollation::text END,
        'base', CASE WHEN t.typtype = 'd' THEN format_type(base.oid, -1) END,
        'equals', (SELECT CASE o.oprnamespace WHEN 'pg_catalog'::regnamespace THEN o.oprname::text
                          ELSE format('OPERATOR(%I.%s)', n.nspname, o.oprname) END
                   FROM pg_operator o JOIN pg_namespace n ON n.oid = o.oprnamespace WHERE o.oid = eq_op),
        'hashable', hashable,
        'sortable', lt_op <> 0,
        'fixed_width', t.typlen > 0,
        'enum', t.typtype = 'e',
        'pseudo', t.typtype = 'p',
        'composite', base.typtype = 'c',
        'collatable', t.typcollation <> 0,
        'nondeterministic', (SELECT NOT c.collisdeterministic FROM pg_collation c WHERE c.oid = collid));
END
$$;

-- The output columns of a SELECT, each with its name and its compiler.Type.
CREATE FUNCTION pgtrickle_internal.described(owner oid, settings jsonb, query text)
RETURNS TABLE (ordinal bigint, name text, type jsonb) LANGUAGE plpgsql AS $$
BEGIN
    RETURN QUERY
    SELECT d.ordinality, d.name, pgtrickle_internal.type_facts(d.type, d.typmod, d.collid, d.eq_op, d.lt_op, d.hashable)
    FROM pgtrickle_internal.describe(owner, settings, query) WITH ORDINALITY d;
END
$$;

-- Tells the compiler the output types of a SELECT. If PostgreSQL rejects the statement, the error is the answer.
CREATE FUNCTION pgtrickle_internal.answer_describe(call jsonb, context jsonb)
RETURNS jsonb LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT jsonb_build_object('columns', jsonb_agg(jsonb_build_object('name', d.name, 'type', d.type) ORDER BY d.ordinal))
            FROM pgtrickle_internal.described((context ->> 'owner')::oid, context -> 'settings', call #>> '{}') d);
EXCEPTION WHEN syntax_error_or_access_rule_violation OR feature_not_supported OR data_exception OR program_limit_exceeded THEN
    RETURN jsonb_build_object('error', SQLERRM, 'code', SQLSTATE);
END
$$;

-- The columns of a table's primary key, or NULL unless no two rows can ever agree on them. A deferrable key
-- allows duplicates until the commit. A partitioned table's key is enforced only by its partitions' indexes,
-- which may be deferrable when it is not, and is invalid while a partition has none.
CREATE FUNCTION pgtrickle_internal.enforced_key(relation oid) RETURNS smallint[]
LANGUAGE plpgsql STABLE AS $$
BEGIN RETURN (
    SELECT k.conkey FROM pg_constraint k
    WHERE k.conrelid = relation AND k.contype = 'p' AND NOT EXISTS (
        WITH RECURSIVE part (index) AS (
            SELECT k.conindid UNION ALL SELECT h.inhrelid FROM part JOIN pg_inherits h ON h.inhparent = part.index)
        SELECT FROM part
        WHERE NOT (SELECT i.indisvalid AND i.indimmediate FROM pg_index i WHERE i.indexrelid = part.index)));
END $$;

-- For each B-tree index that holds all of a table's rows, the columns by which it finds them, in order.
-- A key that is an expression, or that compares in another way than its column, is an empty name.
CREATE FUNCTION pgtrickle_internal.indexed_columns(relation oid) RETURNS jsonb
LANGUAGE plpgsql STABLE AS $$
BEGIN RETURN (
    SELECT jsonb_agg(DISTINCT to_jsonb(ARRAY(
        SELECT coalesce(a.attname, '')
        FROM generate_series(0, i.indnkeyatts - 1) k
        JOIN pg_opclass o ON o.oid = i.indclass[k]
        LEFT JOIN pg_attribute a ON a.attrelid = relation AND a.attnum = i.indkey[k] AND a.attcollation = i.indcollation[k] AND o.opcdefault
        ORDER BY k)))
    FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid JOIN pg_am m ON m.oid = c.relam
    WHERE i.indrelid = relation AND i.indisvalid AND i.indpred IS NULL AND m.amname = 'btree');
END $$;

-- A compiler.Relation. Without a primary key, a stream table's own key or a unique index suggests which columns identify a row.
CREATE FUNCTION pgtrickle_internal.relation_facts(relation oid, settings jsonb)
RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    key smallint[] := pgtrickle_internal.enforced_key(relation);
    other_key text[];
    -- The owner may have no rights on a table behind a view. Analyzing SELECT * runs no user's code.
    bootstrap_superuser CONSTANT oid := 10;
BEGIN
    IF key IS NULL THEN
        other_key := coalesce(
            (SELECT pgtrickle_internal.key_columns(s.view_oid, p.plan)
             FROM pgtrickle_internal.stream s JOIN pgtrickle_internal.plan p USING (relid)
             WHERE s.relid = relation AND p.plan ? 'key'),
            (SELECT ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = relation AND attnum = ANY (i.indkey))
             FROM pg_index i
             WHERE i.indrelid = relation AND i.indisunique AND i.indisvalid AND i.indpred IS NULL AND i.indexprs IS NULL
             ORDER BY i.indnatts, i.indexrelid LIMIT 1));
    END IF;
    RETURN (
        SELECT jsonb_build_object(
            'oid', c.oid::bigint, 'schema', n.nspname, 'name', c.relname,
            'inherited', c.relkind = 'r' AND EXISTS (SELECT FROM pg_inherits i WHERE i.inhparent = c.oid),
            'indexes', pgtrickle_internal.indexed_columns(c.oid),
            'columns', (
                SELECT jsonb_agg(jsonb_build_object(
                    'name', a.attname, 'quoted', quote_ident(a.attname), 'type', d.type, 'primary', a.attnum = ANY (key),
                    'key', a.attname = ANY (other_key),
                    'not_null', a.attnotnull AND NOT EXISTS (
                        SELECT FROM pg_constraint k
                        WHERE k.conrelid = c.oid AND k.contype = 'n' AND NOT k.convalidated AND a.attnum = ANY (k.conkey)))
                    ORDER BY a.attnum)
                FROM pgtrickle_internal.described(bootstrap_superuser, settings, format('SELECT * FROM %I.%I', n.nspname, c.relname)) d
                JOIN pg_attribute a ON a.attrelid = c.oid AND a.attname = d.name))
        FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
        WHERE c.oid = relation);
END
$$;

-- A compiler.Combining, or NULL unless the function is an aggregate whose states can be stored and combined.
CREATE FUNCTION pgtrickle_internal.combining_facts(p pg_proc) RETURNS jsonb
LANGUAGE sql STABLE AS $$
    SELECT jsonb_build_object(
        'oid', p.oid::bigint, 'arguments', ARRAY(SELECT unnest(p.proargtypes)::bigint),
        'polymorphic', EXISTS (SELECT FROM pg_type t WHERE t.oid = ANY (p.proargtypes) AND t.typtype = 'p'),
        'state', CASE WHEN s.typtype <> 'p' OR s.oid = 'internal'::regtype THEN format_type(s.oid, -1) END,
        'initial', a.agginitval, 'has_final', a.aggfinalfn <> 0, 'parallel_safe', p.proparallel = 's')
    FROM pg_aggregate a JOIN pg_type s ON s.oid = a.aggtranstype
    WHERE a.aggfnoid = p.oid AND a.aggkind = 'n' AND a.aggcombinefn <> 0 AND NOT a.aggfinalextra AND p.provariadic = 0
      AND (s.oid <> 'internal'::regtype OR a.aggserialfn <> 0)
$$;

-- A compiler.Function for each.
CREATE FUNCTION pgtrickle_internal.function_facts(functions oid[]) RETURNS jsonb
LANGUAGE sql STABLE
RETURN (SELECT jsonb_agg(jsonb_build_object(
            'oid', p.oid::bigint, 'schema', n.nspname, 'name', p.proname, 'aggregate', p.prokind IN ('a', 'w'), 'window', p.prokind = 'w',
            'returns_set', p.proretset, 'immutable', p.provolatile = 'i', 'combining', pgtrickle_internal.combining_facts(p)))
        FROM pg_proc p JOIN pg_namespace n ON n.oid = p.pronamespace WHERE p.oid = ANY (functions));

-- Returns the plan to store (compiler/plan), in place of the old one if that is given. Its side tables are named <prefix>_<n>.
CREATE FUNCTION pgtrickle_internal.compile(
    inspection pgtrickle_internal.inspection, owner oid, settings jsonb, prefix text, old pgtrickle_internal.plan DEFAULT NULL)
RETURNS jsonb LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    uses    jsonb := CASE WHEN settings ? 'frozen_where' THEN pgtrickle_internal.frozen_uses(inspection.view_oid, owner, settings) END;
    request jsonb := jsonb_build_object(
        'version', pgtrickle_internal.plan_version(),
        'prefix', prefix,
        'ascii', getdatabaseencoding() <> 'UTF8',
        'owner', owner::bigint,
        'facts', inspection.facts,
        'sources', inspection.sources,
        'frozen', CASE WHEN settings ? 'frozen_where' THEN jsonb_build_object(
            'written', settings -> 'frozen_where', 'facts', uses -> 'facts',
            'printed', pgtrickle_internal.frozen_condition(inspection.view_oid, owner, settings, real_clock => false)) END,
        'previous', CASE WHEN old.relid IS NOT NULL THEN jsonb_build_object(
            'incremental', old.incremental, 'key', old.plan -> 'key', 'single', old.plan -> 'single', 'fallback', old.plan -> 'fallback',
            'same_view', inspection.view_oid = ANY (old.relations), 'same_semantics', old.meaning = inspection.semantics_digest) END,
        'views', (
            SELECT jsonb_agg(jsonb_build_object(
                'schema', n.nspname, 'name', c.relname, 'definition', v.definition,
                'stored', (SELECT r.ev_action::text FROM pg_rewrite r WHERE r.ev_class = c.oid AND r.ev_type = '1'),
                'columns', ARRAY(SELECT a.attname FROM pg_attribute a WHERE a.attrelid = c.oid AND a.attnum > 0 ORDER BY a.attnum))
                ORDER BY v.ordinality)
            FROM unnest(inspection.views, inspection.definitions) WITH ORDINALITY v (oid, definition)
            JOIN pg_class c ON c.oid = v.oid JOIN pg_namespace n ON n.oid = c.relnamespace),
        'output', (
            SELECT jsonb_agg(jsonb_build_object('oid', a.atttypid::bigint, 'collation', a.attcollation::bigint) ORDER BY a.attnum)
            FROM pg_attribute a WHERE a.attrelid = inspection.view_oid AND a.attnum > 0),
        'relations', (
            SELECT jsonb_agg(pgtrickle_internal.relation_facts(r.oid, settings))
            FROM (SELECT DISTINCT unnest(inspection.relations || inspection.inner_relations)) r (oid)
            WHERE r.oid = ANY (inspection.relations) OR (SELECT relkind IN ('r', 'p', 'm') FROM pg_class WHERE oid = r.oid)),
        'functions', pgtrickle_internal.function_facts(inspection.functions),
        'inner_functions', pgtrickle_internal.function_facts(inspection.inner_functions),
        'operators', (
            SELECT jsonb_agg(jsonb_build_object(
                'oid', o.oid::bigint, 'schema', o.oprnamespace::regnamespace,
                'groups', o.oprname = '=' AND EXISTS (
                    SELECT FROM pg_amop m JOIN pg_opclass c ON c.opcfamily = m.amopfamily
                    WHERE m.amopopr = o.oid AND c.opcdefault AND c.opcintype = o.oprleft AND c.opcintype = o.oprright)))
            FROM pg_operator o
            WHERE o.oprnamespace <> 'pg_catalog'::regnamespace AND o.oprcode::oid = ANY (inspection.functions || inspection.inner_functions)));
BEGIN
    RETURN pgtrickle_internal.ask('compile', request, 'pgtrickle_internal.answer_describe',
                                  jsonb_build_object('owner', owner, 'settings', settings))
        || jsonb_strip_nulls(jsonb_build_object('frozen_uses', uses - 'facts'));
END
$$;
