-- IN, ANY and ALL keep their three truth values, as conditions and as values.
-- setup
CREATE TABLE team (id int PRIMARY KEY, name text, league varchar(10), budget numeric);
CREATE TABLE player (id int PRIMARY KEY, team_id int, name text, goals int, fee numeric(8,2));
INSERT INTO team VALUES (1,'ants','north',10.0), (2,'bees','north',10.00), (3,'cats','south',5), (4,NULL,NULL,NULL);
INSERT INTO player VALUES (1,1,'ann',3,1.5), (2,1,'bob',3,2), (3,2,'cy',7,NULL), (4,NULL,'di',NULL,4), (5,9,NULL,1,4);
-- query as_values
SELECT id, id IN (SELECT team_id FROM player) AS used, budget > ALL (SELECT goals FROM player) AS above,
       budget <= ANY (SELECT fee FROM player) AS below, name <> ALL (SELECT name FROM player) AS unlike FROM team
-- query correlated_values
SELECT id, 3 IN (SELECT goals FROM player WHERE team_id = t.id) AS three, id = ALL (SELECT goals FROM player WHERE team_id = t.id) AS every FROM team t
-- query above_all
SELECT id FROM team WHERE id * 3 >= ALL (SELECT goals FROM player)
-- query not_above_all
SELECT id FROM team WHERE NOT id * 3 >= ALL (SELECT goals FROM player)
-- query rows_in
SELECT id, (id, id + 2) IN (SELECT team_id, goals FROM player) AS found, (id, 3) < ANY (SELECT team_id, goals FROM player) AS less FROM team
-- query rows_not_in
SELECT id FROM team WHERE (id, id + 2) NOT IN (SELECT team_id, goals FROM player WHERE id <> 4)
-- query over_limit
SELECT id FROM team t WHERE 3 NOT IN (SELECT goals FROM player WHERE team_id = t.id ORDER BY id LIMIT 1)
-- query over_groups
SELECT name FROM team WHERE id IN (SELECT team_id FROM player GROUP BY team_id HAVING sum(goals) > 6)
-- query has_rival
SELECT id FROM player a WHERE EXISTS (SELECT FROM player b WHERE b.team_id = a.team_id AND b.id <> a.id)
-- query two_levels_up
SELECT id FROM team t WHERE EXISTS (SELECT FROM player a WHERE a.team_id = t.id AND NOT EXISTS (SELECT FROM player b WHERE b.goals > a.goals AND b.id > t.id))
-- query uncorrelated
SELECT id FROM team WHERE EXISTS (SELECT FROM player WHERE goals > 8) OR id IN (VALUES (1), (4))
-- query pattern
SELECT id FROM team WHERE name LIKE ANY (SELECT left(name, 1) || '%' FROM player)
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
