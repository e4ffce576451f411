-- Outer joins of every kind, with any condition, nested, and with merged columns.
-- setup
CREATE TABLE team (id int PRIMARY KEY, name text, league varchar(10), budget numeric);
CREATE TABLE player (id int PRIMARY KEY, team_id int, name text, goals int, fee numeric(8,2));
INSERT INTO team VALUES (1,'ants','north',10.0), (2,'bees','north',10.00), (3,'cats','south',5), (4,NULL,NULL,NULL);
INSERT INTO player VALUES (1,1,'ann',3,1.5), (2,1,'bob',3,2), (3,2,'cy',7,NULL), (4,NULL,'di',NULL,4), (5,9,NULL,1,4);
-- query to_key
SELECT p.id, t.name FROM player p LEFT JOIN team t ON t.id = p.team_id
-- query right_side
SELECT p.id, t.name FROM player p RIGHT JOIN team t ON t.id = p.team_id AND p.goals > 2 AND t.league = 'north'
-- query both_sides
SELECT p.id, t.name FROM player p FULL JOIN team t ON t.id = p.team_id AND p.goals > t.id
-- query inequality
SELECT t.id, p.name FROM team t LEFT JOIN player p ON p.goals > t.budget
-- query either
SELECT t.id, p.name FROM team t LEFT JOIN player p ON p.team_id = t.id OR p.goals = t.id
-- query merged
SELECT id, name, league, goals FROM team FULL JOIN player USING (id, name)
-- query merged_types
SELECT * FROM (SELECT id::bigint, league FROM team) t RIGHT JOIN (SELECT team_id AS id, goals FROM player) p USING (id)
-- query aliased
SELECT j.a, j.goals FROM (team JOIN player USING (id)) j (a, b, c, d, e, f)
-- query constants_are_padded
SELECT t.id, p.one, p.n FROM team t LEFT JOIN (SELECT team_id, 1 AS one, coalesce(name, '?') AS n FROM player) p ON p.team_id = t.id
-- query chained
SELECT t.id, a.id AS a, b.id AS b FROM team t LEFT JOIN (player a LEFT JOIN player b ON b.goals = a.goals AND b.id <> a.id) ON a.team_id = t.id
-- query subquery_in_condition
SELECT t.id, p.id AS p FROM team t
LEFT JOIN player p ON p.team_id = t.id AND p.goals = (SELECT max(goals) FROM player x WHERE x.team_id = t.id AND x.id >= p.id)
-- query subquery_in_full_condition
SELECT t.id, p.id AS p FROM team t FULL JOIN player p ON p.team_id = t.id AND EXISTS (SELECT FROM player x WHERE x.id = p.id + t.id)
-- query to_a_union
SELECT t.id, u.n FROM team t
LEFT JOIN (SELECT team_id, goals AS n FROM player WHERE goals > 1 UNION ALL SELECT id, 0 FROM team WHERE budget > 6) u ON u.team_id = t.id
-- query chain_of_merged
SELECT id, a.name, b.goals, c.fee FROM team a FULL JOIN player b USING (id) FULL JOIN (SELECT team_id AS id, fee FROM player) c USING (id)
-- query whole_rows
SELECT t.id, to_jsonb(p) AS player, row_to_json(s)::text AS part, t AS team FROM team t
LEFT JOIN player p ON p.team_id = t.id LEFT JOIN (SELECT id, name AS "Name" FROM player) s ON s.id = t.id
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
