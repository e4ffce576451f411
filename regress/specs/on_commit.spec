# Writers of an on_commit table wait for nothing but each other's last step.

setup
{
    CREATE TABLE entry (id int PRIMARY KEY, book text, amount int);
    CREATE TABLE book (name text PRIMARY KEY, rate int);
    INSERT INTO book VALUES ('a', 1), ('b', 10);
    INSERT INTO entry VALUES (1, 'a', 1), (2, 'b', 2);
    CREATE VIEW query AS
        SELECT b.name, count(*) AS n, sum(e.amount * b.rate) AS total
        FROM entry e JOIN book b ON b.name = e.book GROUP BY b.name;
    SELECT FROM pgtrickle.create_stream_table('totals', 'TABLE query', 'on_commit', 'DIFFERENTIAL');
}

teardown
{
    SET client_min_messages = warning;
    DROP TABLE entry, book CASCADE;
}

session one
step one_read_committed { BEGIN; }
step one_repeatable_read { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step one_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step one_write { INSERT INTO entry VALUES (3, 'c', 100), (4, 'a', 5); }
step one_refresh { SELECT pgtrickle.refresh_stream_table('totals'); }
step one_commit { COMMIT; }

session two
step two_read_committed { BEGIN; }
step two_repeatable_read { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step two_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step two_write { INSERT INTO book VALUES ('c', 3); INSERT INTO entry VALUES (5, 'a', 6); }
step two_commit { COMMIT; }

session reader
step compare { SELECT * FROM totals t FULL JOIN query q USING (name) ORDER BY name; }
step to_manual { SELECT pgtrickle.alter_stream_table('totals', 'manual'); }
step to_on_commit { SELECT pgtrickle.alter_stream_table('totals', 'on_commit'); }
step drop { DROP TABLE totals; }
step change_book { ALTER TABLE book ALTER rate SET NOT NULL; }
step modes { SELECT refresh_mode, reason FROM pgtrickle.pgt_refresh_history ORDER BY started_at; }

permutation one_read_committed two_read_committed one_write two_write two_commit compare one_commit compare modes
permutation one_repeatable_read two_repeatable_read one_write two_write two_commit one_commit compare modes
permutation one_serializable two_serializable one_write two_write two_commit one_commit compare modes
permutation one_read_committed one_write one_refresh two_read_committed two_write two_commit one_commit compare
permutation to_manual one_read_committed one_write to_on_commit one_commit compare two_read_committed two_write two_commit compare
# DDL does not deadlock with a writer's commit. The markers fix the output, as that commit may wait a moment for the worker.
permutation one_read_committed one_write drop(one_commit) one_commit(*)
permutation one_read_committed one_write change_book one_commit compare
