-- A subquery names the merged column of an outer FULL JOIN, and has a column of the same name.
-- setup
CREATE TABLE t (id int PRIMARY KEY, a int, c int);
INSERT INTO t VALUES (2, 2, NULL), (7, NULL, 3), (3, 1, 2), (0, 0, 2), (1, NULL, NULL);
-- query
SELECT l.id - 1 AS n FROM t l FULL JOIN t r USING (a) AS u
WHERE NOT EXISTS (SELECT DISTINCT ON (1) s.a FROM t s WHERE s.c IS NOT DISTINCT FROM u.a ORDER BY 1 DESC)
-- step
UPDATE t SET c = 1 WHERE id = 7;
-- step
DELETE FROM t WHERE c = 2;
