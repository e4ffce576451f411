Calls over the same window see tied rows in the same order, also if it sorts by GROUPING() or by a subquery.

-- setup
CREATE TABLE t (id int, a int, b int);
CREATE TABLE ranks (id int, rank int);
INSERT INTO ranks VALUES (1, 1), (2, 2);
CREATE FUNCTION rank_of(i int) RETURNS int LANGUAGE sql AS 'SELECT max(rank) FROM public.ranks WHERE id = i';
-- query by_grouping
SELECT id, lag(sum(a)) OVER (ORDER BY GROUPING(id), id) AS a, lag(sum(b)) OVER (ORDER BY GROUPING(id), id) AS b
FROM t GROUP BY GROUPING SETS ((id), (id), ())
-- query within_grouping
SELECT id, lag(sum(a)) OVER w AS a, lag(sum(b)) OVER w AS b
FROM t GROUP BY GROUPING SETS ((id), (id), ()) WINDOW w AS (PARTITION BY GROUPING(id) ORDER BY id)
-- query by_subquery
SELECT id, lag(a) OVER w AS a, lag(b) OVER w AS b FROM t WINDOW w AS (ORDER BY (SELECT max(rank) FROM ranks WHERE ranks.id = t.id))
-- query by_function
SELECT id, lag(a) OVER (ORDER BY rank_of(id)) AS a, lag(b) OVER (ORDER BY rank_of(id)) AS b FROM t
-- query by_subquery_with_cte
SELECT id, lag(a) OVER (ORDER BY (WITH r AS (TABLE ranks) SELECT max(rank) FROM r WHERE r.id = t.id)) AS a,
       lag(b) OVER (ORDER BY (WITH r AS (TABLE ranks) SELECT max(rank) FROM r WHERE r.id = t.id)) AS b FROM t
-- query within_subquery
SELECT id, lag(a) OVER w AS a, lag(b) OVER w AS b FROM t WINDOW w AS (PARTITION BY EXISTS (SELECT FROM ranks WHERE ranks.id = t.id) ORDER BY id)
-- step
INSERT INTO t VALUES (1, 10, 20), (1, 10, 20);
-- step
INSERT INTO t VALUES (2, 30, 40), (2, 30, 40), (2, 30, 40);
-- step
DELETE FROM t WHERE id = 1;
