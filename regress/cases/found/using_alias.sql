-- The alias of a FULL JOIN's merged columns, which pg_get_viewdef drops even where the bare name means another column.
-- setup
CREATE TABLE t1 (id int, a int);
CREATE TABLE t2 (id int, a int);
-- query in_subquery
SELECT r3.id FROM t2 r3 FULL JOIN t1 r4 USING (a) AS u WHERE EXISTS (SELECT FROM t1 r6 WHERE r6.a = u.a AND r6.id < r6.a)
-- query in_condition
SELECT r4.a FROM (t2 r3 FULL JOIN t1 r4 USING (a) AS u5) FULL JOIN (SELECT id AS c1 FROM t1) r13 ON r3.id = r13.c1 AND (u5.a > 1) IS NOT TRUE
-- step
INSERT INTO t1 VALUES (1,1), (2,2);
INSERT INTO t2 VALUES (1,1), (2,2), (3,3);
-- step
INSERT INTO t1 VALUES (0,3), (NULL,NULL);
