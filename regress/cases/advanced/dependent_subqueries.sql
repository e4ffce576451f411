-- Scalar and LATERAL subqueries follow their parameters, NULLs and 10.0 against 10.00 among them.
-- setup
CREATE TABLE team (id int PRIMARY KEY, name text, league varchar(10), budget numeric);
CREATE TABLE player (id int PRIMARY KEY, team_id int, name text, goals int, fee numeric(8,2));
INSERT INTO team VALUES (1,'ants','north',10.0), (2,'bees','north',10.00), (3,'cats','south',5), (4,NULL,NULL,NULL);
INSERT INTO player VALUES (1,1,'ann',3,1.5), (2,1,'bob',3,2), (3,2,'cy',7,NULL), (4,NULL,'di',NULL,4), (5,9,NULL,1,4);
-- query scalars
SELECT id, (SELECT count(*) FROM player WHERE team_id = t.id) AS n, (SELECT max(goals) FROM player) AS best FROM team t
-- query null_parameter
SELECT id, (SELECT count(*) FROM team t WHERE t.id = p.team_id OR p.team_id IS NULL) AS n FROM player p
-- query parameter_spelling
SELECT id, (SELECT t.budget::text || count(*) FROM player WHERE goals < t.budget) AS label FROM team t
-- query above_average
SELECT id FROM player p WHERE goals >= (SELECT avg(goals) FROM player WHERE team_id = p.team_id)
-- query moving_bound
SELECT id FROM player WHERE goals > (SELECT avg(goals) FROM player) AND (SELECT max(budget) FROM team) - 1 >= fee
-- query ordered_array
SELECT id, ARRAY(SELECT name FROM player WHERE team_id = t.id ORDER BY goals DESC, id) AS names FROM team t
-- query top_two
SELECT t.id, p.name FROM team t LEFT JOIN LATERAL (SELECT name FROM player WHERE team_id = t.id ORDER BY goals DESC, id LIMIT 2) p ON p.name <> 'bob'
-- query plain_lateral
SELECT t.id, p.twice FROM team t, LATERAL (SELECT goals * 2 AS twice FROM player WHERE team_id = t.id) p
-- query lateral_union
SELECT t.id, u.v FROM team t, LATERAL (SELECT goals + t.id AS v FROM player WHERE team_id = t.id UNION SELECT id FROM team WHERE league = t.league) u
-- query in_having
SELECT league, count(*) FROM team t GROUP BY league HAVING count(*) >= (SELECT count(*) FROM team x JOIN player p ON p.team_id = x.id WHERE x.league = t.league)
-- query row_comparison
SELECT id FROM player p WHERE (id, goals) = (SELECT min(id), max(goals) FROM player WHERE team_id = p.team_id)
-- query no_source_inside
SELECT id, (SELECT sum(g) FROM generate_series(1, goals) g) AS triangle, generate_series(1, team_id) AS copy FROM player
-- query series_to_a_subquery
SELECT g FROM generate_series(1, (SELECT max(goals) FROM player)) g
-- query limit_by_a_subquery
SELECT id FROM player ORDER BY id LIMIT (SELECT count(*) FROM team WHERE league = 'north')
-- query shared_cte
WITH scored AS (SELECT team_id, sum(goals) AS goals FROM player GROUP BY team_id)
SELECT a.team_id, b.team_id AS beats FROM scored a JOIN scored b ON a.goals > b.goals WHERE a.goals = (SELECT max(goals) FROM scored)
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
