-- Keys and padding of domains, enums, composites, arrays, and a type that cannot be hashed.
-- setup
CREATE TYPE mood AS ENUM ('low', 'high');
CREATE DOMAIN firm_mood AS mood NOT NULL;
CREATE TYPE pair AS (a int, b text);
CREATE TABLE day (id int PRIMARY KEY, mood firm_mood, spot pair, tags int[], spent money, notes json);
INSERT INTO day VALUES (1,'low',(1,'x'),'{}',1,'1'), (2,'low',(NULL,NULL),NULL,1,'2'), (3,'high',NULL,'{NULL}',NULL,NULL);
-- query by_domain
SELECT mood, array_agg(id ORDER BY id) FROM day GROUP BY mood
-- query by_composite
SELECT spot, tags, max(id) FROM day GROUP BY spot, tags
-- query by_money
SELECT spent, min(mood::mood), count(*) FROM day GROUP BY spent
-- query padded_domain
SELECT a.id, b.mood FROM day a LEFT JOIN day b ON b.id = a.id + 1
-- query no_equality
SELECT a.id, a.notes, count(*) FROM day a JOIN day b ON b.id <= a.id GROUP BY a.id
-- query no_equality_as_parameter
SELECT id, (SELECT count(*) FROM day b WHERE b.id::text >= a.notes::text) FROM day a
-- step
INSERT INTO day VALUES (4,'high',(NULL,NULL),NULL,2,'[]'), (5,'low',NULL,'{NULL}',NULL,'2');
-- step
DELETE FROM day WHERE id IN (2,5);
-- step
UPDATE day SET mood = 'high', spot = NULL, spent = 2, notes = '3' WHERE id = 1;
