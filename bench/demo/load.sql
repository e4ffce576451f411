\set customer random(1, 10000)
\set cents random(100, 10000)
\set old random(1, 200000)
INSERT INTO orders (customer_id, amount) VALUES (:customer, :cents / 100.0);
\if :cents % 10 = 0
DELETE FROM orders WHERE id = :old;
\elif :cents % 10 = 1
UPDATE orders SET amount = amount * 0.9 WHERE id = :old;
\endif
