# A writer that starts first and commits last is consumed once, by the first
# refresh that sees it, whatever was consumed in between.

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

session early
step early_write { BEGIN; INSERT INTO entry VALUES (3, 'a', 100); }
step early_bulk { INSERT INTO entry SELECT g, 'b', 1 FROM generate_series(1001, 3000) g; }
step early_commit { COMMIT; }
step early_rollback { ROLLBACK; }

session late
step late_write { BEGIN; UPDATE book SET rate = rate * 2; }
step late_commit { COMMIT; }

session refresher
step refresh { SELECT pgtrickle.refresh_stream_table('totals'); }
step sweep { SELECT FROM pgtrickle_internal.sweep(); }
step compare { SELECT * FROM totals t FULL JOIN query q USING (name) ORDER BY name; }

permutation early_write refresh early_commit refresh refresh compare
permutation early_write late_write late_commit refresh compare early_commit refresh compare
permutation early_write late_write early_commit refresh compare late_commit refresh compare
# The bulk insert is in the buffer, uncommitted, while the buffer is cleared.
permutation early_write early_bulk late_write late_commit refresh sweep early_commit sweep refresh refresh compare
permutation early_write early_bulk late_write late_commit refresh early_rollback refresh compare
