A side table is searched by the hash of keys that may be too wide for a B-tree.

-- setup
CREATE TABLE sales (region text, brand varchar, price numeric, year int, amount int);
CREATE TABLE targets (region varchar, brand text, price numeric, goal int);
INSERT INTO sales VALUES ('n', 'a', 1.0, 1, 5), ('n', 'a', 1.0, 2, 6), ('n', 'b', 2, 2, 7), (NULL, 'a', 1.0, 1, 1), (NULL, 'a', 1.0, 2, 1);
INSERT INTO targets VALUES ('n', 'a', 1.00, 10), ('s', NULL, NULL, 3);
-- query year_on_year
WITH totals AS (SELECT region, brand, year, sum(amount) AS total FROM sales GROUP BY 1, 2, 3)
SELECT a.region, a.brand, a.total, b.total AS before FROM totals a JOIN totals b ON b.brand = a.brand AND b.region = a.region AND b.year + 1 = a.year
-- query mixed_types
SELECT t.goal, s.total FROM targets t LEFT JOIN (SELECT region, brand, price, sum(amount) AS total FROM sales GROUP BY 1, 2, 3) s
ON s.region = t.region AND s.brand = t.brand AND s.price = t.price
-- query through_a_union
SELECT t.goal, s.n FROM targets t JOIN (SELECT brand::text, count(*) AS n FROM sales GROUP BY 1
    UNION ALL SELECT region, -count(*) FROM sales GROUP BY 1) s ON s.brand = t.brand
-- query in_a_semi_join
SELECT goal FROM targets t WHERE EXISTS (SELECT FROM (SELECT region, year, sum(amount) AS total FROM sales GROUP BY 1, 2) s
    WHERE s.region = t.region AND s.total <> t.goal AND s.year <> t.goal)
-- query over_a_copy
SELECT t.goal, w.word FROM targets t JOIN (SELECT unnest(ARRAY[region, brand]) AS word FROM sales) w ON w.word = t.brand
-- step
INSERT INTO sales SELECT string_agg(md5(i::text), ''), 'a', 1, year, 2 FROM generate_series(1, 400) i, generate_series(1, 2) year GROUP BY year;
-- step
INSERT INTO targets SELECT DISTINCT region, brand, price + 0.000, 4 FROM sales;
-- step
UPDATE sales SET brand = 'b' WHERE year = 1 AND region = 'n';
UPDATE targets SET brand = 'n' WHERE goal = 10;
-- step
DELETE FROM sales WHERE year = 2;
