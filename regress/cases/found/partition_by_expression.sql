-- Index advice for a window partitioned by an expression once made the compiler give up.
-- setup
CREATE TABLE t1 (id int, a int);
-- query
SELECT id, lag(id) OVER (PARTITION BY id % 2 ORDER BY id) FROM t1
-- step
INSERT INTO t1 VALUES (0,0), (1,0), (2,0);
