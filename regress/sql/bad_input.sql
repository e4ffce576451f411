-- Bad input gets a clear error and leaves nothing behind.
\set SHOW_CONTEXT never
CREATE TABLE item (id int PRIMARY KEY, price int);
CREATE TEMP TABLE scratch (id int);
CREATE TEMP VIEW scratch_view AS TABLE item;

CREATE FUNCTION try(call text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE 'SELECT pgtrickle.' || call;
    RETURN 'accepted';
EXCEPTION WHEN OTHERS THEN
    RETURN SQLSTATE || ': ' || SQLERRM;
END $$;
\pset format unaligned
\pset tuples_only on

-- The query
SELECT pgtrickle.create_stream_table('s', 'SELECT id FORM item');
SELECT try(format('create_stream_table(''s'', %L)', query)) FROM (VALUES
    (NULL), (''), ('  -- nothing'), ('SELECT 1; SELECT 2'), ('SELECT 1; DROP TABLE item'),
    ('DELETE FROM item'), ('DELETE FROM item RETURNING id'), ('EXPLAIN SELECT 1'),
    ('WITH gone AS (DELETE FROM item RETURNING id) TABLE gone'), ('SELECT id INTO copy FROM item'),
    ('TABLE missing'), ('SELECT cost FROM item'), ('SELECT $1'),
    ('TABLE scratch'), ('TABLE scratch_view'), ('SELECT id FROM item WHERE id IN (TABLE scratch)'),
    ('SELECT id, price AS id FROM item'), ('SELECT ROW(id, price) AS pair FROM item'), ('SELECT id AS ctid FROM item')
) q (query);

-- The limits
SELECT try(format('create_stream_table(''s'', %L)', query)) FROM (VALUES
    ('SELECT 1 AS one' || repeat(' ', 1024 * 1024)),
    ('TABLE item' || repeat(' UNION ALL TABLE item', 64)),
    (repeat('SELECT * FROM (', 101) || 'TABLE item' || repeat(') t', 101))
) q (query);

-- The name
SELECT try(format('create_stream_table(%L, ''TABLE item'')', name))
FROM (VALUES (NULL), (''), ('item'), ('two words'), ('s; DROP TABLE item'), ('nowhere.s'), ('a.b.c.d'), ('pg_temp.s')) n (name);
SELECT try($$create_stream_table('item', 'SELECT 1', if_not_exists => true)$$);
SELECT try($$create_stream_table('item', 'SELECT 1', or_replace => true)$$);

-- The options
SELECT pgtrickle.create_stream_table('s', 'TABLE item', 'soon');
SELECT try(format('create_stream_table(''s'', ''TABLE item'', %s)', options)) FROM (VALUES
    ($$'-1s'$$), ($$'0'$$), ($$'9 ms'$$), ($$''$$), ('NULL'), ($$interval '-1 day'$$), ($$'99999999999 years'$$),
    ($$refresh_mode => 'fast'$$), ($$refresh_interval => '0'$$), ('batch_size => 0'), ('concurrency => -1'),
    ('if_not_exists => true, or_replace => true')
) o (options);
SELECT try($$create_stream_table('s', 'SELECT id, random() FROM item', refresh_mode => 'DIFFERENTIAL')$$);
SELECT try($$create_stream_table('s', 'SELECT id, random() FROM item', 'on_commit')$$);
SELECT try($$create_stream_table('s', 'SELECT id, now() FROM item', 'on_commit')$$);

-- A query that fails as it runs
INSERT INTO item VALUES (1, 0);
SELECT try($$create_stream_table('s', 'SELECT id / price AS ratio FROM item')$$);

-- Other functions
SELECT try(format(call, name))
FROM (VALUES ('refresh_stream_table(%L)'), ('verify(%L)'), ('drop_stream_table(%L)'), ('alter_stream_table(%L, paused => true)')) c (call),
     (VALUES ('s'), ('item'), (NULL)) n (name)
ORDER BY call COLLATE "C", name;

SELECT count(*) FROM pgtrickle.stream_tables;
SELECT count(*) FROM pg_class WHERE relnamespace = 'pgtrickle_store'::regnamespace AND relkind IN ('r', 'v') OR relname IN ('s', 'copy');
SELECT count(*) FROM pg_trigger WHERE tgrelid = 'item'::regclass;
TABLE item;

DROP VIEW scratch_view;
DROP TABLE item;
DROP FUNCTION try;
