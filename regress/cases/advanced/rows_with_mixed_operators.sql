-- Each field of a row is compared by its own type's operator.
-- setup
CREATE EXTENSION citext;
CREATE TABLE users (tenant int, email citext);
CREATE TABLE blocked (tenant int, email citext);
INSERT INTO users VALUES (1, 'Ann'), (1, 'Bob'), (2, 'Ann'), (3, NULL);
INSERT INTO blocked VALUES (1, 'ANN');
-- query members
SELECT * FROM users WHERE (tenant, email) IN (SELECT tenant, email FROM blocked)
-- query others
SELECT * FROM users WHERE (email, tenant) NOT IN (SELECT email, tenant FROM blocked)
-- query marked
SELECT *, (tenant, email) IN (SELECT tenant, email FROM blocked) AS is_blocked FROM users
-- step
INSERT INTO blocked VALUES (1, 'bob'), (3, 'eve');
INSERT INTO users VALUES (3, 'EVE');
-- step
UPDATE blocked SET tenant = NULL WHERE email = 'ann';
-- step
DELETE FROM blocked WHERE tenant IS DISTINCT FROM 3;
