-- A parent's primary key does not bind its children, whose columns sit at other positions.
-- setup
CREATE TABLE parent (id int PRIMARY KEY, v int);
CREATE TABLE mixin (note text);
CREATE TABLE left_child (extra text) INHERITS (mixin, parent);
CREATE TABLE right_child () INHERITS (parent);
CREATE TABLE grandchild () INHERITS (left_child, right_child);
INSERT INTO parent VALUES (1, 1);
INSERT INTO left_child (id, v, note) VALUES (2, 2, 'n');
INSERT INTO grandchild (id, v) VALUES (1, 5);
-- query all_rows
SELECT id, v FROM parent
-- query own_and_inherited
SELECT own.id, p.v FROM ONLY parent own FULL JOIN parent p USING (id)
-- query whole_rows
SELECT parent, mixin FROM parent, mixin
-- step
INSERT INTO grandchild (id, v) VALUES (1, 5), (3, 9);
INSERT INTO right_child VALUES (3, 3);
-- step
UPDATE parent SET v = v + 1;
-- step
DELETE FROM ONLY parent;
DELETE FROM mixin WHERE note = 'n';
