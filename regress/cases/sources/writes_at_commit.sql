-- Writes that happen while the transaction commits, and a key that is unique only by then.
-- setup
CREATE TABLE a (id int PRIMARY KEY DEFERRABLE INITIALLY DEFERRED, k int);
CREATE TABLE b (k int PRIMARY KEY, n int);
CREATE FUNCTION count_in_b() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO b VALUES (NEW.k, 1) ON CONFLICT (k) DO UPDATE SET n = b.n + 1;
    RETURN NULL;
END $$;
CREATE CONSTRAINT TRIGGER count_in_b AFTER INSERT ON a DEFERRABLE INITIALLY DEFERRED
FOR EACH ROW EXECUTE FUNCTION count_in_b();
CREATE FUNCTION add_to_a(id int) RETURNS int LANGUAGE sql AS 'INSERT INTO a VALUES (id, id % 2) RETURNING id';
INSERT INTO a VALUES (1, 1), (2, 2);
-- query
SELECT a.id, b.n FROM a LEFT JOIN b USING (k)
-- step
INSERT INTO a VALUES (3, 1), (4, 7);
-- step
BEGIN;
DECLARE held CURSOR WITH HOLD FOR SELECT add_to_a(i) FROM generate_series(5, 7) i;
COMMIT;
CLOSE held;
-- step
BEGIN;
INSERT INTO a VALUES (1, 9);
SELECT pgtrickle.refresh_stream_table('maintained');
UPDATE a SET id = 20 WHERE k = 9;
COMMIT;
