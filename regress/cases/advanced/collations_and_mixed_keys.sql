-- Keys that are equal only under a collation or after a cast, and keys too long for an index.
-- setup
CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
CREATE TABLE a (id int PRIMARY KEY, name text COLLATE caseless, code char(4), n int, long text);
CREATE TABLE b (id int PRIMARY KEY, name text, code varchar(8), n numeric);
CREATE UNIQUE INDEX ON b (name COLLATE "C");
INSERT INTO a
SELECT i, (ARRAY['x', 'X', 'y'])[1 + i % 3], 'c' || i % 2, i % 3,
       (SELECT string_agg(md5(j || '-' || i % 2), '') FROM generate_series(1, 400) j)
FROM generate_series(1, 6) i;
INSERT INTO b VALUES (1, 'x', 'c1 ', 1.0), (2, 'X', 'c0', 2.00);
-- query caseless_join
SELECT a.id, b.id AS b FROM a LEFT JOIN b ON a.name = b.name
-- query exact_join
SELECT a.id, b.id AS b FROM a LEFT JOIN b ON a.name COLLATE "C" = b.name
-- query exact_subquery
SELECT id, (SELECT count(*) FROM b WHERE b.name COLLATE "C" = a.name COLLATE "C") FROM a
-- query cast_join
SELECT a.id, b.id AS b FROM a FULL JOIN b ON a.code = b.code AND a.n = b.n
-- query long_partitions
SELECT id, rank() OVER (PARTITION BY long ORDER BY id), count(*) OVER (PARTITION BY name) FROM a
-- step
UPDATE a SET name = upper(name) WHERE id < 4;
INSERT INTO b VALUES (3, 'Y', 'c1', 0.0);
-- step
UPDATE a SET long = long || 'x' WHERE id < 3;
UPDATE b SET name = 'y', n = n * 1.0, code = code || ' ' WHERE id = 1;
-- step
DELETE FROM a WHERE id IN (3, 4);
DELETE FROM b WHERE id = 2;
