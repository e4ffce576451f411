-- Joins too wide for the planner's exhaustive search, with most inputs changed.
-- setup
CREATE TABLE fact (id int PRIMARY KEY, a int, b int);
CREATE TABLE dimension (id int PRIMARY KEY, name text);
INSERT INTO fact SELECT i, i % 2, i % 5 FROM generate_series(1, 6) i;
INSERT INTO dimension SELECT i, 'n' || i FROM generate_series(0, 3) i;
CREATE TABLE label AS TABLE dimension;
-- query all_inner
SELECT f.id, d0.name AS n0, d1.name AS n1, d2.name AS n2, d3.name AS n3, d4.name AS n4, d5.name AS n5, d6.name AS n6, d7.name AS n7, d8.name AS n8, d9.name AS n9, d10.name AS n10, d11.name AS n11, d12.name AS n12, d13.name AS n13
FROM fact f
JOIN label d0 ON d0.id = f.a
JOIN dimension d1 ON d1.id = f.b
JOIN label d2 ON d2.id = f.a
JOIN dimension d3 ON d3.id = f.b
JOIN label d4 ON d4.id = f.a
JOIN dimension d5 ON d5.id = f.b
JOIN label d6 ON d6.id = f.a
JOIN dimension d7 ON d7.id = f.b
JOIN label d8 ON d8.id = f.a
JOIN dimension d9 ON d9.id = f.b
JOIN label d10 ON d10.id = f.a
JOIN dimension d11 ON d11.id = f.b
JOIN label d12 ON d12.id = f.a
JOIN dimension d13 ON d13.id = f.b
-- query mixed
SELECT f.id, d0.name AS n0, d1.name AS n1, d2.name AS n2, d3.name AS n3, d4.name AS n4, d5.name AS n5, d6.name AS n6, d7.name AS n7, d8.name AS n8, d9.name AS n9, d10.name AS n10, d11.name AS n11, d12.name AS n12, d13.name AS n13
FROM fact f
JOIN label d0 ON d0.id = f.a
JOIN dimension d1 ON d1.id = f.b
JOIN label d2 ON d2.id = f.a
JOIN dimension d3 ON d3.id = f.b
LEFT JOIN label d4 ON d4.id = f.a
JOIN dimension d5 ON d5.id = f.b
JOIN label d6 ON d6.id = f.a
JOIN dimension d7 ON d7.id = f.b
JOIN label d8 ON d8.id = f.a
LEFT JOIN dimension d9 ON d9.id = f.b
JOIN label d10 ON d10.id = f.a
JOIN dimension d11 ON d11.id = f.b
JOIN label d12 ON d12.id = f.a
JOIN dimension d13 ON d13.id = f.b
-- step
UPDATE fact SET a = 2 WHERE id = 1;
-- step
BEGIN;
INSERT INTO dimension VALUES (4, 'new');
DELETE FROM fact WHERE id = 2;
COMMIT;
-- step
DELETE FROM dimension WHERE id = 3;
