-- The shapes in which API layers build JSON and arrays.
-- setup
CREATE TABLE customers (id int PRIMARY KEY, name text);
CREATE TABLE orders (id int PRIMARY KEY, customer_id int, qty int, extra json);
INSERT INTO customers VALUES (1, 'ann'), (2, 'bob'), (3, NULL);
INSERT INTO orders VALUES (1, 1, 5, '{}'), (2, 1, 5, NULL), (3, 2, NULL, NULL);
-- query latest
SELECT c.id, row_to_json(x) FROM customers c
LEFT JOIN LATERAL (SELECT qty, extra FROM orders WHERE customer_id = c.id ORDER BY id DESC LIMIT 1) x ON true
-- query ranked
SELECT row_to_json(x), rank() OVER (PARTITION BY customer_id ORDER BY id) FROM (SELECT id, customer_id FROM orders) x
-- query gathered
SELECT c.id, json_agg(x ORDER BY x.id), count(x) FROM customers c
LEFT JOIN (SELECT id, customer_id FROM orders) x ON x.customer_id = c.id GROUP BY c.id
-- query unmatched
SELECT c.id FROM customers c LEFT JOIN (SELECT customer_id, qty FROM orders) x ON x.customer_id = c.id WHERE x IS NULL
-- query distinct_elements
SELECT customer_id, ARRAY(SELECT DISTINCT unnest(array_agg(qty ORDER BY id)) ORDER BY 1) FROM orders GROUP BY customer_id
-- query aggregate_as_parameter
SELECT customer_id, (SELECT count(*) FROM orders p WHERE p.id < max(o.id)) FROM orders o GROUP BY customer_id
-- query aggregate_in_subquery_only
SELECT (SELECT max(o.qty) + count(*) FROM customers) AS total FROM orders o
-- step
INSERT INTO orders VALUES (4, 3, 7, '[1]'), (5, 1, 2, NULL);
-- step
DELETE FROM orders WHERE customer_id = 2;
UPDATE orders SET qty = qty + 1 WHERE id > 1;
DELETE FROM customers WHERE id = 1;
-- step
DELETE FROM orders;
