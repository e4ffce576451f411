-- Equal keys may be spelled differently. A group shows a spelling that one of its present rows has.
-- setup
CREATE TABLE dose (id int PRIMARY KEY, mg numeric, every interval);
INSERT INTO dose VALUES (1,1.0,'1 day'), (2,2,'1 hour');
-- query
SELECT mg, every, count(*) AS n FROM dose GROUP BY mg, every
-- step
BEGIN;
INSERT INTO dose VALUES (3,1.00,'24 hours'), (4,1.00,'24 hours');
DELETE FROM dose WHERE id = 1;
COMMIT;
-- step
DELETE FROM dose WHERE id = 3;
-- step
UPDATE dose SET mg = 2.000 WHERE id = 2;
