-- A numeric sum comes back from NaN and from the infinities, also under another aggregate.
-- setup
CREATE TABLE reading (id int PRIMARY KEY, g int, v numeric, fixed numeric(6,2));
INSERT INTO reading VALUES (1,1,1.5,1), (2,1,2,2), (3,2,10,3);
-- query sums
SELECT g, sum(v), avg(v), stddev(v), var_pop(v), sum(fixed * 1.5 + id) AS scaled, sum(fixed) AS fixed FROM reading GROUP BY g
-- query sum_of_sums
SELECT sum(total) FROM (SELECT sum(v) AS total FROM reading GROUP BY g) s
-- step
INSERT INTO reading VALUES (4,1,'Infinity','NaN'), (5,3,'NaN',NULL);
-- step
INSERT INTO reading VALUES (6,1,'-Infinity',1);
-- step
DELETE FROM reading WHERE id IN (4,5);
-- step
UPDATE reading SET v = 0.125 WHERE id = 6;
