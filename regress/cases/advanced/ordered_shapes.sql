-- Windows, DISTINCT ON and LIMIT, over joins, aggregates and each other.
-- setup
CREATE TABLE team (id int PRIMARY KEY, name text, league varchar(10), budget numeric);
CREATE TABLE player (id int PRIMARY KEY, team_id int, name text, goals int, fee numeric(8,2));
INSERT INTO team VALUES (1,'ants','north',10.0), (2,'bees','north',10.00), (3,'cats','south',5), (4,NULL,NULL,NULL);
INSERT INTO player VALUES (1,1,'ann',3,1.5), (2,1,'bob',3,2), (3,2,'cy',7,NULL), (4,NULL,'di',NULL,4), (5,9,NULL,1,4);
-- query named_windows
SELECT id, sum(goals) OVER running, count(*) OVER by_team FROM player WINDOW by_team AS (PARTITION BY team_id), running AS (by_team ORDER BY id ROWS 1 PRECEDING)
-- query window_of_aggregates
SELECT team_id, rank() OVER (ORDER BY sum(goals) DESC), sum(sum(goals)) OVER () FROM player GROUP BY team_id
-- query top_per_league
SELECT league, name FROM (
  SELECT t.league, p.name, row_number() OVER (PARTITION BY t.league ORDER BY goals DESC, p.id) AS place FROM team t JOIN player p ON p.team_id = t.id) s
WHERE place <= 2
-- query best_per_team
SELECT DISTINCT ON (team_id) name FROM player ORDER BY team_id, goals DESC NULLS LAST, id
-- query expanded_after_distinct
SELECT DISTINCT ON (team_id) generate_series(1, goals) FROM player ORDER BY team_id, id
-- query expanded_before_distinct
SELECT DISTINCT ON (team_id) generate_series(1, goals) AS n FROM player ORDER BY team_id, n DESC
-- query page
SELECT name FROM player ORDER BY goals DESC NULLS LAST, id LIMIT 2 OFFSET 1
-- query tail
SELECT id FROM player ORDER BY id USING > OFFSET 3
-- query with_ties
SELECT id FROM player ORDER BY goals FETCH FIRST 2 ROWS WITH TIES
-- query top_groups
SELECT team_id, sum(goals) AS goals FROM player GROUP BY team_id ORDER BY goals DESC, team_id LIMIT 2
-- query first_of_a_union
SELECT name FROM team UNION SELECT name FROM player UNION ALL VALUES ('zed') ORDER BY 1 LIMIT 4
-- query mixed_types
SELECT id FROM team INTERSECT ALL SELECT goals::bigint FROM player EXCEPT SELECT 9
-- query numbered_subquery
SELECT id, row_number() OVER () FROM (SELECT id FROM player ORDER BY name, id) p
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
