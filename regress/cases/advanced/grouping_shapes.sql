-- Grouping sets, DISTINCT and FILTER, user-defined aggregates, and columns that a primary key determines.
-- setup
CREATE TABLE team (id int PRIMARY KEY, name text, league varchar(10), budget numeric);
CREATE TABLE player (id int PRIMARY KEY, team_id int, name text, goals int, fee numeric(8,2));
INSERT INTO team VALUES (1,'ants','north',10.0), (2,'bees','north',10.00), (3,'cats','south',5), (4,NULL,NULL,NULL);
INSERT INTO player VALUES (1,1,'ann',3,1.5), (2,1,'bob',3,2), (3,2,'cy',7,NULL), (4,NULL,'di',NULL,4), (5,9,NULL,1,4);
CREATE AGGREGATE product(int) (sfunc = int4mul, stype = int);
-- query cube_of_expressions
SELECT team_id, goals % 2 AS odd, grouping(goals % 2, team_id) AS level, count(*), max(name) FROM player GROUP BY CUBE (team_id, goals % 2)
-- query repeated_sets
SELECT team_id, name, sum(fee) FROM player GROUP BY GROUPING SETS ((team_id, name), (team_id), (team_id), ())
-- query distinct_sets
SELECT team_id, name, count(DISTINCT goals) FROM player GROUP BY DISTINCT ROLLUP (team_id, name), ROLLUP (team_id)
-- query distinct_calls
SELECT team_id, count(DISTINCT goals) AS kinds, sum(DISTINCT fee), avg(DISTINCT goals) FILTER (WHERE id > 1), count(*) AS n, min(name) FROM player GROUP BY team_id
-- query spreads
SELECT variance(goals), var_pop(goals), count(*) FILTER (WHERE fee > 1), every(goals > 0), sum(fee::money) FROM player
-- query deviations
SELECT team_id, stddev(goals) AS a, stddev_pop(fee) AS b, var_samp(fee * goals) AS c, stddev(goals * 1234567.0 / id) AS d FROM player GROUP BY team_id
-- query key_that_no_index_holds
SELECT date_trunc('month', timestamptz '2001-01-01' + goals * interval '10 days'), array_agg(id ORDER BY id) FROM player GROUP BY 1
-- query joined_on_text
SELECT t.id, s.n FROM team t JOIN (SELECT league, name, count(*) AS n FROM team GROUP BY league, name) s ON s.name = t.name
-- query recomputed
SELECT team_id, product(goals), bit_or(goals), percentile_cont(0.5) WITHIN GROUP (ORDER BY goals), rank(3) WITHIN GROUP (ORDER BY goals) FROM player GROUP BY team_id
-- query by_primary_key
SELECT t.id, t.name, t.budget, count(p.id) FROM team t LEFT JOIN player p ON p.team_id = t.id GROUP BY t.id
-- query ordered_input
SELECT string_agg(name, ','), json_agg(p)::text AS doc FROM (SELECT name, goals FROM player ORDER BY id DESC) p
-- query anonymous_records
SELECT team_id, array_to_json(array_agg(p ORDER BY name, goals))::text AS doc, array_agg((name, goals) ORDER BY name, goals)::text AS pairs, count(DISTINCT (name, goals))
FROM (SELECT team_id, name, goals FROM player) p GROUP BY team_id
-- query nothing_but_having
SELECT 1 AS one FROM player HAVING count(*) > 5
-- query aggregate_of_aggregates
SELECT n, count(*), max(total) FROM (SELECT team_id, count(*) AS n, sum(goals) AS total FROM player GROUP BY team_id) s GROUP BY n
-- step
INSERT INTO player VALUES (6,3,'ed',9,1), (7,3,'ann',0,1), (8,4,'flo',NULL,3);
-- step
UPDATE player SET goals = goals + 4, fee = fee * 2 WHERE id IN (1,7);
-- step
UPDATE team SET league = 'south', budget = 7.5 WHERE id IN (1,4);
-- step
BEGIN;
DELETE FROM player WHERE team_id IS NULL OR id = 6;
UPDATE player SET team_id = 2 WHERE id = 2;
UPDATE team SET id = 9, league = NULL WHERE id = 3;
INSERT INTO team VALUES (5,'eels','west',1.000);
COMMIT;
-- step
DELETE FROM player WHERE goals IS NULL;
-- step
DELETE FROM player;
-- step
BEGIN;
DELETE FROM team WHERE id > 1;
INSERT INTO player VALUES (1,1,'gus',2,2), (2,NULL,NULL,NULL,NULL);
COMMIT;
-- step
DELETE FROM team;
