# Creation loses no write that is under way, and counts none twice.

setup
{
    CREATE TABLE entry (id int PRIMARY KEY, book text, amount int);
    CREATE TABLE book (name text PRIMARY KEY, rate int);
    INSERT INTO book VALUES ('a', 1), ('b', 10);
    INSERT INTO entry VALUES (1, 'a', 1), (2, 'b', 2);
    CREATE VIEW query AS
        SELECT b.name, count(*) AS n, sum(e.amount * b.rate) AS total
        FROM entry e JOIN book b ON b.name = e.book GROUP BY b.name;
}

teardown
{
    SET client_min_messages = warning;
    DROP TABLE entry, book CASCADE;
}

session writer
step begin_write { BEGIN; INSERT INTO entry VALUES (3, 'a', 100); }
step own_refresh { SELECT pgtrickle.refresh_stream_table('other'); }
step commit_write { COMMIT; }
step write { INSERT INTO entry VALUES (4, 'b', 7); }

session creator
setup { SET client_min_messages = warning; }
step begin { BEGIN; }
step begin_snapshot { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM entry; }
step create { SELECT pgtrickle.create_stream_table('totals', 'TABLE query', 'manual', 'DIFFERENTIAL'); }
step create_empty { SELECT pgtrickle.create_stream_table('totals', 'TABLE query', 'manual', 'DIFFERENTIAL', initialize => false); }
step commit { COMMIT; }
step refresh { SELECT pgtrickle.refresh_stream_table('totals'); }
step compare { SELECT * FROM totals t FULL JOIN query q USING (name) ORDER BY name; }

session neighbour
setup { SET client_min_messages = warning; }
step create_other { SELECT pgtrickle.create_stream_table('other', 'TABLE query', 'manual', 'DIFFERENTIAL'); }
step refresh_other { SELECT pgtrickle.refresh_stream_table('other'); SELECT FROM pgtrickle_internal.sweep(); }
step drop_other { DROP TABLE other; }

# The first capture waits for writers, and holds them up until it commits.
permutation begin_write create commit_write refresh compare
permutation begin create write commit refresh compare
permutation begin_snapshot write create commit refresh compare
permutation begin_write create_empty commit_write write refresh compare
# A later one does neither, and what it will need is kept for it.
permutation create_other begin_write create commit_write refresh compare
permutation create_other begin create write refresh_other commit refresh compare
permutation create_other begin create write drop_other commit begin_write commit_write refresh compare
# One that has consumed its own changes has deleted them, and is waited for.
permutation create_other begin_write own_refresh create commit_write refresh compare
# The caller's older snapshot never takes the table back.
permutation begin_snapshot create_other write create refresh commit refresh compare
