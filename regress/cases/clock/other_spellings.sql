-- Windows in which the column does not stand alone. The step refreshes before its rows are due, and sleeps until they are.
-- setup
CREATE TABLE event (id int PRIMARY KEY, at timestamptz);
INSERT INTO event VALUES (1,now()), (2,NULL), (3,now() - interval '100 hours');
-- query by_age
SELECT id FROM event WHERE now() - at < interval '1 day 1 hour'
-- query by_deadline
SELECT id FROM event WHERE CURRENT_TIMESTAMP >= at + interval '25 hours'
-- step
INSERT INTO event VALUES (4,now() - interval '25 hours' + interval '200 ms');
SELECT pgtrickle.refresh_stream_table('by_age'), pgtrickle.refresh_stream_table('by_deadline');
SELECT pg_sleep(0.2);
