-- Reports as applications write them: nested JSON, a gap-filled calendar and sessions.
-- setup
CREATE TABLE users (id int PRIMARY KEY, name text);
CREATE TABLE orders (id int PRIMARY KEY, user_id int REFERENCES users ON DELETE CASCADE, total numeric, at timestamptz);
CREATE TABLE items (order_id int, sku text);
INSERT INTO users SELECT i, 'u' || i FROM generate_series(1, 4) i;
INSERT INTO orders SELECT i, 1 + i % 3, i * 3.5, timestamptz '2024-01-01' + i * i * interval '2 hours' FROM generate_series(1, 9) i;
INSERT INTO items SELECT 1 + i % 8, 's' || i % 2 FROM generate_series(1, 12) i;
-- query documents
SELECT u.id, coalesce((
    SELECT jsonb_agg(jsonb_build_object('id', o.id, 'items',
        (SELECT jsonb_agg(to_jsonb(i) ORDER BY sku) FROM items i WHERE i.order_id = o.id)) ORDER BY o.id)
    FROM orders o WHERE o.user_id = u.id), '[]') AS orders
FROM users u
-- query calendar
SELECT d::date, count(o.id)
FROM generate_series((SELECT min(at)::date FROM orders), (SELECT max(at)::date FROM orders), '1 day') d
LEFT JOIN orders o ON o.at >= d AND o.at < d + interval '1 day'
GROUP BY 1
-- query sessions
WITH gaps AS (
    SELECT *, (at - lag(at) OVER (PARTITION BY user_id ORDER BY at, id) > '2 days')::int AS starts FROM orders),
numbered AS (
    SELECT *, sum(starts) OVER (PARTITION BY user_id ORDER BY at, id) AS session FROM gaps)
SELECT user_id, session, min(at), count(*) FROM numbered GROUP BY 1, 2
-- step
INSERT INTO orders VALUES (10, 4, 99, '2024-01-12'), (11, NULL, NULL, NULL);
INSERT INTO items VALUES (10, 's9'), (1, 's9');
-- step
UPDATE orders SET at = at - interval '5 days', user_id = 2 WHERE id % 3 = 0;
-- step
DELETE FROM users WHERE id IN (1, 4);
DELETE FROM items WHERE sku = 's9';
-- step
DELETE FROM orders;
DELETE FROM items;
