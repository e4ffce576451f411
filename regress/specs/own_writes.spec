# A transaction writes, refreshes, and writes again.

setup
{
    CREATE TABLE entry (id int PRIMARY KEY, book text, amount int);
    CREATE TABLE book (name text PRIMARY KEY, rate int);
    INSERT INTO book VALUES ('a', 1), ('b', 10);
    INSERT INTO entry VALUES (1, 'a', 1), (2, 'b', 2);
    CREATE VIEW query AS
        SELECT b.name, count(*) AS n, sum(e.amount * b.rate) AS total
        FROM entry e JOIN book b ON b.name = e.book GROUP BY b.name;
    SELECT FROM pgtrickle.create_stream_table('totals', 'TABLE query', 'manual', 'DIFFERENTIAL');
}

teardown
{
    SET client_min_messages = warning;
    DROP TABLE entry, book CASCADE;
}

session writer
step begin { BEGIN; }
step write { UPDATE entry SET amount = amount + 100 WHERE id = 1; }
step own_refresh { SELECT pgtrickle.refresh_stream_table('totals'); }
step savepoint { SAVEPOINT s; }
step undo { ROLLBACK TO s; }
step commit { COMMIT; }

session other
step other_write { UPDATE book SET rate = rate + 1; }
step refresh { SELECT pgtrickle.refresh_stream_table('totals'); }
step compare { SELECT * FROM totals t FULL JOIN query q USING (name) ORDER BY name; }

permutation begin write own_refresh write commit refresh refresh compare
permutation begin write own_refresh write own_refresh own_refresh commit refresh compare
# A later transaction commits first, so the snapshot's range holds the writer's own ID.
permutation begin write other_write own_refresh write commit refresh compare
permutation begin write own_refresh other_write write refresh commit compare
permutation begin write savepoint own_refresh write undo commit refresh compare
permutation begin write own_refresh savepoint write own_refresh undo write commit refresh compare
