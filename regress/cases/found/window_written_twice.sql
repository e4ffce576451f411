-- Two calls spell out the same window, partitioned by an expression, over an outer join.
-- setup
CREATE TABLE t (id int, a int);
INSERT INTO t VALUES (1, 2), (2, 3), (3, NULL);
-- query
SELECT lag(r.id > 1) OVER (PARTITION BY r.a % 2 ORDER BY l.a DESC, l.id, r.id, r.a) AS before,
       lead(l.id * 0.5) OVER (PARTITION BY r.a % 2 ORDER BY l.a DESC, l.id, r.id, r.a) AS after
FROM t l LEFT JOIN t r ON l.a = r.id
-- step
INSERT INTO t VALUES (0, 1), (4, 1);
-- step
DELETE FROM t WHERE id = 2;
