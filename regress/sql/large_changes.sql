-- Changes that outgrow a chunk, a batch and the refresh's memory.
\pset format unaligned
\pset tuples_only on
SET client_min_messages = warning;
CREATE TABLE reading (sensor int, value numeric, note text);
INSERT INTO reading SELECT g % 5000, g % 7, 'n' || g % 3 FROM generate_series(1, 30000) g;
SELECT pgtrickle.create_stream_table('copies', 'SELECT value, note FROM reading', 'manual');
SELECT pgtrickle.create_stream_table('sums', 'SELECT sensor, sum(value) FROM reading GROUP BY sensor', 'manual');
CREATE UNIQUE INDEX ON sums (sensor);

CREATE FUNCTION refresh_in_256_kb(mode text) RETURNS TABLE (name regclass, done text, missing bigint, extra bigint) LANGUAGE sql AS $$
    SELECT relid, r.done_mode, v.*
    FROM pgtrickle.stream_tables, pgtrickle_internal.refresh(relid, mode, batch_size => 1000, memory_kb => 256) r,
         pgtrickle.verify(table_name || left(r.done_mode, 0)) v
    ORDER BY table_name
$$;

UPDATE reading SET value = value * 1.0 + sensor WHERE sensor % 2 = 0;
DELETE FROM reading WHERE sensor % 11 = 0;
INSERT INTO reading SELECT g, 1, 'n1' FROM generate_series(4000, 9000) g;
SELECT * FROM refresh_in_256_kb('DIFFERENTIAL');
SELECT pgt_name, batches > 1 FROM pgtrickle.pgt_refresh_history WHERE refresh_mode = 'DIFFERENTIAL' ORDER BY 1;
UPDATE reading SET value = value + 1 WHERE sensor % 3 = 0;
SELECT * FROM refresh_in_256_kb('FULL');

-- Subtransactions that write out chunks of their parents' rows, and then fail.
DO $$
BEGIN
    FOR i IN 1 .. 300 LOOP
        INSERT INTO reading SELECT i, g, repeat('x', 100) FROM generate_series(1, i % 40) g;
        BEGIN
            BEGIN
                INSERT INTO reading SELECT i, -g, repeat('y', 100) FROM generate_series(1, i % 90) g;
            EXCEPTION WHEN division_by_zero THEN NULL;
            END;
            PERFORM 1 / (i % 3);
        EXCEPTION WHEN division_by_zero THEN NULL;
        END;
    END LOOP;
END $$;
SELECT * FROM refresh_in_256_kb('DIFFERENTIAL');

-- A row too wide to carry leads to a FULL refresh of those that read it.
ALTER TABLE reading ALTER note SET STORAGE EXTERNAL;
INSERT INTO reading VALUES (1, 1, repeat('z', 65 * 1024 * 1024));
SELECT pgtrickle.refresh_stream_table('sums');
SELECT reason FROM pgtrickle.pgt_refresh_history WHERE pgt_name = 'sums' ORDER BY started_at DESC LIMIT 1;
SELECT * FROM pgtrickle.verify('sums');

DROP FUNCTION refresh_in_256_kb;
DROP TABLE reading CASCADE;
