-- The alias of a FULL JOIN's merged columns, which pg_get_viewdef drops even where the bare name means another column.
-- setup
CREATE TABLE t1 (id int, a int);
CREATE TABLE t2 (id int, a int);
-- query in_subquery
SELECT r3.id FROM t2 r3 FULL JOIN t1 r4 USING (a) AS u WHERE EXISTS (SELECT FROM t1 r6 WHERE r6.a = u.a AND r6.id < r6.a)
-- query in_condition
SELECT r4.a FROM (t2 r3 FULL JOIN t1 r4 USING (a) AS u5) FULL JOIN (SELECT id AS c1 FROM t1) r13 ON r3.id = r13.c1 AND (u5.a > 1) IS NOT TRUE
-- query in_grouped_subquery
SELECT r1.id FROM t1 r1 FULL JOIN t2 r2 USING (a) AS u WHERE r1.id IN (SELECT u.a FROM t1 r5 GROUP BY () HAVING count(r5.id) > 1)
-- query beside_a_key_of_that_name
SELECT r1.id, (SELECT u.a + r5.a + count(*) FROM t1 r5 GROUP BY r5.a ORDER BY 1 LIMIT 1) AS n FROM t1 r1 FULL JOIN t2 r2 USING (a) AS u
-- query in_an_aggregate
SELECT r1.id, (SELECT sum(u.a * r5.a) FROM t1 r5) AS n FROM t1 r1 FULL JOIN t2 r2 USING (a) AS u
-- query grouped_before_another_table
SELECT u.a + 1 AS a, sum(r5.a) FROM t1 r1 FULL JOIN t2 r2 USING (a) AS u, t1 r5 GROUP BY u.a
-- query in_grouped_distinct_on
SELECT r1.id FROM t1 r1 FULL JOIN t2 r2 USING (a) AS u WHERE EXISTS (SELECT DISTINCT ON (1) u.a FROM t1 r4 LEFT JOIN t1 r5 ON r4.a = r5.id WHERE r5.a = r2.id GROUP BY r4.id ORDER BY 1 DESC)
-- step
INSERT INTO t1 VALUES (1,1), (2,2);
INSERT INTO t2 VALUES (1,1), (2,2), (3,3);
-- step
INSERT INTO t1 VALUES (0,3), (NULL,NULL);
