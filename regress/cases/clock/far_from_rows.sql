-- The clock in conditions, arguments and outer joins. No row is near a bound, so no result depends on timing.
-- setup
CREATE TABLE visit (id int PRIMARY KEY, page int, at timestamptz);
INSERT INTO visit VALUES (1,1,now()), (2,1,now() - interval '30 days'), (3,2,NULL);
-- query recent
SELECT page, count(*) FROM visit WHERE at BETWEEN now() - interval '7 days' AND CURRENT_DATE + 7 GROUP BY page
-- query by_age
SELECT id, now() - at > interval '7 days' AS old FROM visit
-- query quiet_pages
SELECT g, v.id FROM generate_series(1, 3) g LEFT JOIN visit v ON v.page = g AND v.at > CURRENT_TIMESTAMP - interval '7 days'
-- step
INSERT INTO visit VALUES (4,2,now() - interval '1 day'), (5,3,now() + interval '30 days');
-- step
UPDATE visit SET at = at - interval '30 days';
