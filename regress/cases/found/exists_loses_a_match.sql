An EXISTS loses its last match. The table is then empty, so the planner takes a scan of it to be free, and runs that first.

-- setup
CREATE TABLE l (id int);
CREATE TABLE r (id int);
INSERT INTO l VALUES (3);
INSERT INTO r VALUES (3);
-- query matched
SELECT id FROM l WHERE EXISTS (SELECT FROM r WHERE r.id IS NOT DISTINCT FROM l.id)
-- step
INSERT INTO l VALUES (4);
-- step
DELETE FROM r;
VACUUM FULL r;
-- step
INSERT INTO r VALUES (3), (3);
