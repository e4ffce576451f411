-- Two keys with the same value are still blanked one at a time.
-- setup
CREATE TABLE sales (region text, amount int);
INSERT INTO sales VALUES ('north', 1), ('south', 2);
-- query same_column
SELECT a, b, sum(amount) FROM (SELECT region AS a, region AS b, amount FROM sales) s GROUP BY ROLLUP (a, b)
-- query same_expression
WITH s AS (SELECT upper(region) AS a, upper(region) AS b FROM sales) SELECT a, b, count(*) FROM s GROUP BY GROUPING SETS (a, b)
-- step
INSERT INTO sales VALUES ('east', 3), (NULL, 4);
-- step
DELETE FROM sales WHERE amount < 3;
