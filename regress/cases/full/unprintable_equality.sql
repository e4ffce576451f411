-- The view's text does not say that IS DISTINCT FROM means citext's equality here.
-- setup
CREATE EXTENSION citext;
CREATE TABLE login (id int, email citext);
-- query
SELECT id FROM login WHERE email IS DISTINCT FROM 'a@x'
-- step
INSERT INTO login VALUES (1,'A@X'), (2,'b@x');
