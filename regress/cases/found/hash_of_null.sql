-- The rows (0, NULL) and (1, 0) once had one hash, and the executor looked for the wrong one.
-- setup
CREATE TABLE t1 (id int, a int);
-- query st1
SELECT bool_or((r2.id > 1)) AS c1, ((min(r1.a) + GROUPING(r1.a, r1.id)) % 2) AS c2, r1.id AS c3 FROM t1 r1 LEFT JOIN t1 r2 ON r1.id = r2.a AND (r2.a < (1)::int) WHERE ((r1.id - 1) < greatest(r1.a, r1.id)) GROUP BY CUBE (r1.a, r1.id)
-- step
INSERT INTO t1 VALUES (0, 1), (1, 0), (0, NULL);
-- step
UPDATE t1 SET a = (a + 1) % 4;
