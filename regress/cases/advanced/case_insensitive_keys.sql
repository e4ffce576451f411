-- citext's equality is outside pg_catalog. It groups and joins, and leaves other types' comparisons alone.
-- setup
CREATE EXTENSION citext;
CREATE TABLE login (id int PRIMARY KEY, email citext, tries int);
INSERT INTO login VALUES (1,'a@x',0), (2,'A@X',2), (3,NULL,1);
-- query grouped
SELECT lower(email::text) AS email, count(*), sum(tries) FROM (SELECT email, max(tries) AS tries FROM login GROUP BY email) s GROUP BY 1
-- query joined
SELECT a.id, b.id AS other, 6 / nullif(a.tries, 0) AS share, CASE a.tries WHEN 1 THEN 'once' END AS word
FROM login a LEFT JOIN login b ON b.email = a.email AND b.tries > 0
-- step
INSERT INTO login VALUES (4,'a@X',3), (5,'b@x',0);
-- step
UPDATE login SET email = 'B@x' WHERE id = 2;
-- step
DELETE FROM login WHERE id IN (1,4);
