\set SHOW_CONTEXT never
\pset format unaligned
CREATE TABLE item (id int PRIMARY KEY, kind text, price int);
INSERT INTO item VALUES (1, 'a', 10), (2, 'a', 20), (3, 'b', 30);
CREATE VIEW options AS SELECT relid, target_freshness, refresh_mode, overrides, paused FROM pgtrickle.stream_tables ORDER BY relid::text;
SELECT pgtrickle.create_stream_table('totals', 'SELECT kind, sum(price) AS total FROM item GROUP BY kind', 'manual');

-- Options change only where given.
SELECT pgtrickle.alter_stream_table('totals', refresh_mode => 'full', batch_size => 100, concurrency => 2, refresh_interval => '1 hour');
SELECT pgtrickle.alter_stream_table('totals', interval '2 hours', paused => true);
TABLE options;
INSERT INTO item VALUES (4, 'c', 40);
SELECT pgtrickle.refresh_stream_table('totals');
SELECT pgtrickle.alter_stream_table('totals', 'manual', reset => '{Batch_Size, refresh_mode, refresh_interval}', paused => false);
TABLE options;
SELECT pgtrickle.alter_stream_table('totals', reset => '{target}');
-- Side tables are not kept under a FULL pin, so the first refresh after it rebuilds them.
UPDATE item SET price = 41 WHERE id = 4;
SELECT pgtrickle.refresh_stream_table('totals', 'DIFFERENTIAL');
UPDATE item SET price = 42 WHERE id = 4;
SELECT pgtrickle.refresh_stream_table('totals', 'DIFFERENTIAL');

-- A new query keeps the grants, indexes and dependents that still fit.
CREATE ROLE regress_reader;
GRANT SELECT (total) ON totals TO regress_reader;
CREATE UNIQUE INDEX by_kind ON totals (kind);
CREATE INDEX by_total ON totals (total);
CREATE VIEW kinds AS SELECT kind FROM totals;
SELECT pgtrickle.alter_stream_table('totals', query => 'SELECT kind, count(*) AS n, avg(price) AS total FROM item GROUP BY kind');
SELECT * FROM totals ORDER BY kind;
SELECT indexname FROM pg_indexes WHERE tablename = 'totals' AND indexname LIKE 'by%' ORDER BY 1;
SELECT has_column_privilege('regress_reader', 'totals', 'total', 'SELECT');
SELECT pgtrickle.alter_stream_table('totals', query => 'SELECT kind, to_json(max(price)) AS total FROM item GROUP BY kind');
SELECT * FROM totals ORDER BY kind;
SELECT pgtrickle.alter_stream_table('totals', query => 'SELECT max(price) AS top, kind FROM item GROUP BY kind');
SELECT * FROM totals ORDER BY kind;
\set VERBOSITY terse
SELECT pgtrickle.alter_stream_table('totals', query => 'SELECT max(price) AS top FROM item');
\set VERBOSITY default
DELETE FROM item WHERE id = 2;
SELECT pgtrickle.refresh_stream_table('totals', 'DIFFERENTIAL');
SELECT * FROM pgtrickle.verify('totals');
DROP VIEW kinds;

-- or_replace with the same query costs no refresh.
SELECT pgtrickle.create_stream_table('totals', 'select MAX(price) top, kind from item group by 2', 'on_commit', or_replace => true);
SELECT refresh_mode FROM pgtrickle.pgt_refresh_history ORDER BY started_at DESC LIMIT 1;
TABLE options;

-- Chains
SELECT pgtrickle.create_stream_table('best', 'SELECT max(top) AS best FROM totals', 'on_commit');
SELECT pgtrickle.create_stream_table('gaps', 'SELECT id, best - price AS gap FROM item, best', 'manual', 'DIFFERENTIAL');
INSERT INTO item VALUES (5, 'a', 100);
TABLE best;
SELECT pgtrickle.alter_stream_table('totals', '1 hour');
SELECT pgtrickle.alter_stream_table('totals', query => 'SELECT gap AS top, id::text AS kind FROM gaps');
SELECT pgtrickle.alter_stream_table('best', 'manual'), pgtrickle.alter_stream_table('totals', 'manual', 'DIFFERENTIAL');
UPDATE item SET price = 200 WHERE id = 5;
SELECT pgtrickle.refresh_stream_table('gaps');
SELECT * FROM gaps ORDER BY id;

-- Dropping
SELECT pgtrickle.drop_stream_table('missing', if_exists => true);
SELECT pgtrickle.drop_stream_table('totals');
\set VERBOSITY terse
DROP TABLE item;
BEGIN;
UPDATE item SET price = price + 1;
DROP TABLE gaps;
COMMIT;
SET client_min_messages = warning;
SELECT pgtrickle.drop_stream_table('totals', cascade => true);
SELECT (SELECT count(*) FROM options) AS stream_tables,
       (SELECT count(*) FROM pg_class WHERE relnamespace = 'pgtrickle_store'::regnamespace AND relkind IN ('r', 'v')) AS stored,
       (SELECT count(*) FROM pg_trigger WHERE tgrelid = 'item'::regclass) AS triggers,
       (SELECT count(*) FROM pgtrickle_internal.change) AS changes,
       (SELECT count(*) FROM pgtrickle_internal.history) AS history;

DROP VIEW options;
DROP TABLE item;
DROP ROLE regress_reader;
