-- Time alone moves rows in and out. Each step refreshes before its rows are due, and sleeps until they are.
-- setup
CREATE TABLE offer (id int PRIMARY KEY, starts timestamptz, ends timestamptz);
INSERT INTO offer VALUES (1,'-infinity','infinity'), (2,NULL,NULL);
-- query open_offers
SELECT id FROM offer WHERE starts <= now() AND now() < ends
-- step
INSERT INTO offer VALUES (3,now() + interval '200 ms','infinity'), (4,'-infinity',now() + interval '200 ms');
SELECT pgtrickle.refresh_stream_table('open_offers');
SELECT pg_sleep(0.2);
-- step
INSERT INTO offer VALUES (5,now() + interval '200 ms','infinity'), (6,'-infinity',now() + interval '200 ms');
SELECT pgtrickle.refresh_stream_table('open_offers');
SELECT pg_sleep(0.2);
UPDATE offer SET id = -id WHERE id > 4;
