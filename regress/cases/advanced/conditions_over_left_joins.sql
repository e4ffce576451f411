A condition above a LEFT JOIN is applied below it, or makes it an inner join, only where that keeps the rows.

-- setup
CREATE TABLE a (id int PRIMARY KEY, k int, v int);
CREATE TABLE b (k int, v int);
CREATE TABLE c (k int, v int);
INSERT INTO a VALUES (1, 1, 1), (2, 2, 0), (3, NULL, 5), (4, 4, NULL);
INSERT INTO b VALUES (1, 1), (1, 2), (2, NULL), (NULL, 0);
INSERT INTO c VALUES (1, 7), (4, 0);
-- query on_the_left
SELECT a.id, b.v, c.v AS cv FROM a LEFT JOIN b ON b.k = a.k LEFT JOIN c ON c.k = b.k WHERE a.v > 0
-- query across_an_inner_join
SELECT a.id, b.v, c.v AS cv FROM a JOIN b ON b.k = a.k LEFT JOIN c ON c.k = a.k WHERE a.v <= b.v AND 10 / nullif(b.v, 0) > 1
-- query rejects_nulls
SELECT a.id, b.v, c.v AS cv FROM a LEFT JOIN b ON b.k = a.k AND a.v >= 0 LEFT JOIN c ON c.k = b.k WHERE c.v >= b.v
-- query joined_on_the_right
SELECT a.id, b.v, c.v AS cv FROM a LEFT JOIN b ON b.k = a.k JOIN c ON c.k = b.v
-- query keeps_nulls
SELECT a.id, b.v FROM a LEFT JOIN b ON b.k = a.k WHERE coalesce(b.v, 0) = 0 AND (b.k = 2 OR a.v > 0) AND b.v IS DISTINCT FROM 3
-- query on_a_constant_of_the_right
SELECT a.id, r.one FROM a LEFT JOIN (SELECT k, 1 AS one FROM b) r ON r.k = a.k WHERE r.one = 1
-- query under_a_full_join
SELECT a.id, b.v FROM a FULL JOIN b ON b.k = a.k WHERE a.v IS DISTINCT FROM 1
-- step
INSERT INTO b VALUES (4, 4), (2, 1);
-- step
UPDATE a SET v = 2 WHERE id IN (2, 4);
DELETE FROM c WHERE k = 1;
-- step
DELETE FROM b WHERE k = 1;
INSERT INTO c VALUES (2, 2), (1, NULL);
UPDATE a SET k = 2 WHERE id = 3;
-- step
DELETE FROM b;
