A LEFT JOIN that a condition makes an inner join keeps its place. A condition that can fail then
meets only rows that exist and that match, and a chain of joins to one table is not one large join.

-- setup
CREATE TABLE a (id int PRIMARY KEY, x int);
CREATE TABLE b (id int PRIMARY KEY, x int);
CREATE TABLE c (id int PRIMARY KEY, x int, z int, digits text);
INSERT INTO a SELECT i, 1 FROM generate_series(1, 5) i;
INSERT INTO b SELECT i, 2 FROM generate_series(1, 5) i;
INSERT INTO c SELECT i, 2, 1, i::text FROM generate_series(1, 5000) i;
ANALYZE;
-- query fails_beside
SELECT a.id FROM a LEFT JOIN c ON a.id = c.id WHERE c.z > 0 AND 10 / (a.x - c.x) <> 0
-- query fails_itself
SELECT a.id FROM a LEFT JOIN c ON a.id = c.id WHERE c.z > 10 / (a.x - c.x)
-- query fails_in_the_join
SELECT a.id FROM a JOIN b ON a.id = b.id LEFT JOIN c ON c.id = a.id AND c.x > 10 / (a.x - b.x) WHERE c.z > 0
-- query fails_without_a_match
SELECT a.id FROM a LEFT JOIN c ON c.id = a.id WHERE c.id > 0 AND c.digits::int > 0
-- query in_a_subquery
SELECT a.id FROM a WHERE EXISTS (SELECT FROM b LEFT JOIN c ON b.id = c.id WHERE c.x = a.x)
-- query chain
SELECT a.id FROM a LEFT JOIN b b1 USING (id) LEFT JOIN b b2 USING (id) LEFT JOIN b b3 USING (id) LEFT JOIN b b4 USING (id)
    LEFT JOIN b b5 USING (id) LEFT JOIN b b6 USING (id) LEFT JOIN b b7 USING (id) LEFT JOIN b b8 USING (id)
    LEFT JOIN b b9 USING (id) LEFT JOIN b b10 USING (id) LEFT JOIN b b11 USING (id)
WHERE b1.x > 0 AND b2.x > 0 AND b3.x > 0 AND b4.x > 0 AND b5.x > 0 AND b6.x > 0 AND b7.x > 0 AND b8.x > 0 AND b9.x > 0
    AND b10.x > 0 AND b11.x > 0
-- step
BEGIN;
UPDATE a SET x = 2 WHERE id = 1;
UPDATE b SET x = 3 WHERE id = 1;
UPDATE c SET x = 3 WHERE id = 1;
COMMIT;
-- step
INSERT INTO c VALUES (5001, 2, 1, 'no number');
DELETE FROM b WHERE id = 2;
