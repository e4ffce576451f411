-- What a stream table is, and the ordinary ways to spell one.
\set SHOW_CONTEXT never
\pset format unaligned
CREATE TABLE item (id int PRIMARY KEY, kind text, price int, added timestamptz DEFAULT '2026-03-01 23:30+00');
INSERT INTO item VALUES (1, 'a', 10), (2, 'a', 20), (3, 'b', 30);

SELECT pgtrickle.create_stream_table('Totals', 'select kind, SUM(price) from ITEM group by 1; -- done', 'Manual', 'differential');
SELECT attname FROM pg_attribute WHERE attrelid = 'totals'::regclass AND attnum > 0 ORDER BY attnum;
SELECT relid, schema_name, table_name, query, target_freshness, refresh_mode, overrides, paused, sources, data_as_of <= now() AS filled
FROM pgtrickle.stream_tables;

-- Direct writes are refused, and TRUNCATE leads to a FULL refresh.
INSERT INTO totals VALUES ('c', 1);
\set VERBOSITY terse
UPDATE totals SET sum = 0;
DELETE FROM totals;
SET session_replication_role = replica;
DELETE FROM totals;
RESET session_replication_role;
\set VERBOSITY default
TRUNCATE totals;
SELECT pgtrickle.refresh_stream_table('public.TOTALS');
SELECT * FROM totals ORDER BY kind;

-- A row whose key stays is updated, and a column that the query does not read is not captured.
CREATE FUNCTION announce() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE NOTICE '% % to %', tg_op, old, new; RETURN NULL; END $$;
CREATE TRIGGER announce AFTER INSERT OR UPDATE OR DELETE ON totals FOR EACH ROW EXECUTE FUNCTION announce();
CREATE TRIGGER announce_sum AFTER UPDATE OF sum ON totals FOR EACH STATEMENT EXECUTE FUNCTION announce();
UPDATE item SET price = 11 WHERE id = 1;
SELECT pgtrickle.refresh_stream_table('totals');
UPDATE item SET added = added + '0 s', id = id + 10, price = price;
SELECT count(*) AS buffered FROM pgtrickle_internal.change;
SELECT pgtrickle.refresh_stream_table('totals');
SELECT pgtrickle.refresh_stream_table('totals', 'full');
SELECT * FROM pgtrickle.verify('totals');
SELECT refresh_mode, reason, changed_rows FROM pgtrickle.pgt_refresh_history ORDER BY started_at;
DROP TRIGGER announce_sum ON totals;
DROP TRIGGER announce ON totals;

-- So is one whose key is that of the stream table it reads.
SELECT pgtrickle.create_stream_table('large', 'SELECT * FROM totals WHERE sum > 30', 'manual', 'DIFFERENTIAL');
CREATE TRIGGER announce AFTER INSERT OR UPDATE OR DELETE ON large FOR EACH ROW EXECUTE FUNCTION announce();
BEGIN;
UPDATE item SET price = price + 1 WHERE kind = 'a';
SELECT pgtrickle.refresh_stream_table('large');
ROLLBACK;
DROP TABLE large;
DROP FUNCTION announce;

-- A user's unique index sees no passing duplicate.
SELECT pgtrickle.create_stream_table('prices', 'SELECT id, price FROM item', 'manual', 'DIFFERENTIAL');
CREATE UNIQUE INDEX ON prices (price);
UPDATE item SET price = 31 - price WHERE kind = 'a';
SELECT pgtrickle.refresh_stream_table('prices');
SELECT * FROM prices ORDER BY id;

-- A refresh must not run between a statement's rows and their capture.
WITH changed AS (UPDATE item SET price = price + 1 RETURNING id) SELECT pgtrickle.refresh_stream_table('prices') FROM changed;

-- verify() counts what differs. Only a write that bypasses every trigger can cause that.
UPDATE pg_trigger SET tgenabled = 'D' WHERE tgrelid = 'prices'::regclass;
CREATE INDEX ON prices (id); -- makes the change take effect
UPDATE prices SET price = -price WHERE id = 11;
DELETE FROM prices WHERE id = 12;
SELECT * FROM pgtrickle.verify('prices');
-- The first refresh that misses a row recomputes the table.
UPDATE item SET price = 99 WHERE id = 12;
SELECT pgtrickle.refresh_stream_table('prices');
SELECT * FROM pgtrickle.verify('prices');

-- The query keeps the settings that it was created under.
SET timezone = 'Asia/Tokyo';
SELECT pgtrickle.create_stream_table('days', $$SELECT id, added::date::text AS day FROM item$$, 'manual', 'DIFFERENTIAL');
SET timezone = 'UTC';
SET datestyle = 'German';
INSERT INTO item VALUES (4, 'c', 40);
SELECT pgtrickle.refresh_stream_table('days');
SELECT day, count(*) FROM days GROUP BY day;
RESET timezone;
RESET datestyle;

-- Names and targets
CREATE SCHEMA "Odd %s";
SELECT pgtrickle.create_stream_table('"Odd %s"."a.b ""c"""', 'VALUES (1)', interval '90 minutes');
SELECT pgtrickle.create_stream_table('no_columns', 'SELECT FROM item', ' PT1H ');
SELECT pgtrickle.create_stream_table('later', 'TABLE item', 'manual', initialize => false, batch_size => 5, refresh_interval => '1.5s');
SELECT pgtrickle.create_stream_table('noise', 'SELECT id, random() FROM item', '1 day');
SELECT pgtrickle.create_stream_table('later', 'SELECT 1', if_not_exists => true);
SELECT relid, target_freshness, overrides, data_as_of IS NOT NULL AS filled FROM pgtrickle.stream_tables ORDER BY relid::text COLLATE "C";
DELETE FROM item WHERE id = 4;
SELECT pgtrickle.refresh_stream_table('no_columns', 'DIFFERENTIAL'), pgtrickle.refresh_stream_table('later'), pgtrickle.refresh_stream_table('noise');
SELECT (SELECT count(*) FROM no_columns) AS no_columns, (SELECT count(*) FROM later) AS later, (SELECT count(*) FROM noise) AS noise;
SELECT pgtrickle.refresh_stream_table('noise', 'DIFFERENTIAL');

-- Creation is part of the caller's transaction.
BEGIN;
INSERT INTO item VALUES (5, 'd', 50);
SELECT pgtrickle.create_stream_table('undone', 'SELECT count(*) FROM item', 'manual');
INSERT INTO item VALUES (6, 'd', 60);
SELECT pgtrickle.refresh_stream_table('undone', 'DIFFERENTIAL');
TABLE undone;
ROLLBACK;
SELECT to_regclass('undone');

SET client_min_messages = warning;
DROP SCHEMA "Odd %s" CASCADE;
DROP TABLE item CASCADE;
SELECT count(*) FROM pgtrickle.stream_tables;
