# A table that gains a child while a stream table over it is created. Neither transaction can see the other's work.

setup
{
    CREATE TABLE reading (id int) PARTITION BY RANGE (id);
    CREATE TABLE early PARTITION OF reading FOR VALUES FROM (0) TO (10);
    CREATE TABLE late PARTITION OF reading FOR VALUES FROM (10) TO (30) PARTITION BY RANGE (id);
    CREATE TABLE loaded (id int);
    CREATE TABLE plain (id int);
    CREATE VIEW chosen AS TABLE plain;
    INSERT INTO reading VALUES (1);
    INSERT INTO loaded VALUES (10);
    -- With capture already set up, creation takes no lock that holds up writers.
    DO $$ BEGIN PERFORM pgtrickle.create_stream_table('other', 'TABLE chosen', 'on_commit'); END $$;
}

teardown
{
    SET client_min_messages = warning;
    DROP TABLE IF EXISTS reading, loaded, plain, child CASCADE;
}

session owner
setup { SET client_min_messages = warning; }
step begin_ddl { BEGIN; }
step attach { ALTER TABLE late ATTACH PARTITION loaded FOR VALUES FROM (10) TO (20); }
step inherit { ALTER TABLE loaded INHERIT plain; }
step create_child { CREATE TABLE child () INHERITS (plain); INSERT INTO child VALUES (20); }
step write { INSERT INTO plain VALUES (30); }
step commit_ddl { COMMIT; }

session creator
setup { SET client_min_messages = warning; }
step begin { BEGIN; }
step create { SELECT pgtrickle.create_stream_table('ids', 'TABLE reading UNION ALL TABLE plain', 'on_commit'); }
step commit { COMMIT; }
step show { TABLE ids ORDER BY id; }
step replace_view { CREATE OR REPLACE VIEW chosen AS TABLE reading; }
step show_other { TABLE other ORDER BY id; }

permutation begin_ddl attach create commit_ddl show
permutation begin_ddl inherit create commit_ddl show
permutation begin_ddl create_child create commit_ddl show
permutation begin create begin_ddl attach commit commit_ddl show
permutation begin create begin_ddl inherit commit commit_ddl show
permutation begin create begin_ddl create_child commit commit_ddl show

# A replaced view gives an 'on_commit' table its new sources as that transaction commits.
permutation begin_ddl attach replace_view commit_ddl show_other
permutation begin_ddl attach write replace_view commit_ddl show_other
