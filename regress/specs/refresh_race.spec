# Two refreshes take turns, and neither holds up a reader or a writer.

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
    INSERT INTO entry VALUES (3, 'a', 100);
}

teardown
{
    SET client_min_messages = warning;
    DROP TABLE entry, book CASCADE;
}

session first
step first_refresh { BEGIN; SELECT pgtrickle.refresh_stream_table('totals'); }
step first_full { BEGIN; SELECT pgtrickle.refresh_stream_table('totals', 'FULL'); }
step first_commit { COMMIT; }
step first_rollback { ROLLBACK; }

session second
step second_snapshot { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM book; }
step second_refresh { SELECT pgtrickle.refresh_stream_table('totals'); }
step second_end { COMMIT; }

session user
step write { UPDATE entry SET amount = amount + 1; }
step truncate { TRUNCATE entry; }
step read { SELECT * FROM totals ORDER BY name; }
step compare { SELECT * FROM totals t FULL JOIN query q USING (name) ORDER BY name; }

permutation first_refresh second_refresh read first_commit compare
permutation first_refresh write second_refresh first_commit compare
permutation first_refresh write second_refresh first_rollback compare
permutation first_full read write second_refresh first_commit compare
# Under REPEATABLE READ a refresh goes as far as the caller's snapshot, and never back.
permutation second_snapshot write second_refresh second_end read second_refresh compare
permutation second_snapshot first_refresh first_commit second_refresh second_end compare
permutation second_snapshot truncate second_refresh second_end second_refresh compare
