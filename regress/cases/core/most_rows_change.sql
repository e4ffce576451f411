-- Changes to so much of a table that it is scanned: plain updates among deletes, inserts, moved keys and copies.
-- setup
CREATE TABLE item (id int PRIMARY KEY, shelf int, price numeric, stock bigint);
INSERT INTO item SELECT i, i % 200, i / 4.0, i FROM generate_series(1, 600) i;
-- query keyed
SELECT id, shelf, price FROM item
-- query grouped
SELECT shelf, sum(price) AS worth, sum(stock) AS stock, max(price) AS dearest FROM item GROUP BY shelf
-- query ranked
SELECT shelf, price, rank() OVER (PARTITION BY shelf ORDER BY price) FROM item
-- query copies
SELECT shelf % 50 AS aisle, price > 75 AS dear FROM item
-- step
UPDATE item SET price = round(price, id % 4) + 1;
-- step
BEGIN;
DELETE FROM item WHERE id % 7 = 0;
UPDATE item SET id = id + 1000 WHERE id % 5 = 0;
UPDATE item SET price = nullif(price * 1.0, 20), shelf = nullif(shelf, 3) WHERE id % 3 > 0;
INSERT INTO item SELECT i, i % 300, i, 9223372036854775807 FROM generate_series(2001, 2100) i;
COMMIT;
-- step
UPDATE item SET stock = -1 - stock, price = round(price);
-- step
DELETE FROM item WHERE id > 10;
