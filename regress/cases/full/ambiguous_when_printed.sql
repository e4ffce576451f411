-- PostgreSQL prints these as text that means something else.
-- setup
CREATE EXTENSION citext;
CREATE TABLE users (id int, email citext);
INSERT INTO users VALUES (1, 'ann'), (2, 'Bob');
-- query ordered_rows
SELECT id FROM users WHERE (id, email) <= (1, 'ANN')
-- query row_and_subquery
SELECT id FROM users WHERE (id, email) = (SELECT id, upper(email)::citext FROM users ORDER BY 1 LIMIT 1)
-- query row_and_all
SELECT id FROM users WHERE (id, email) <> ALL (SELECT id, upper(email)::citext FROM users WHERE id > 1)
-- query rolled_up_number
SELECT 5 AS k, id, count(*) FROM users GROUP BY ROLLUP (1, 2)
-- query rolled_up_text
SELECT 'all' AS k, 'all' AS label, count(*) FROM users GROUP BY ROLLUP (1)
-- step
INSERT INTO users VALUES (1, 'Ann2'), (3, 'eve');
