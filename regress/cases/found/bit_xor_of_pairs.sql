A group whose values all come in pairs has a bit_xor of 0, and not NULL.

-- setup
CREATE TABLE t (k int, small smallint, big bigint);
-- query grouped
SELECT k, bit_xor(small) AS small, bit_xor(big) AS big FROM t GROUP BY k
-- query whole
SELECT bit_xor(small) FROM t
-- step
INSERT INTO t VALUES (1, 5, NULL), (1, 5, NULL), (2, NULL, 7), (2, NULL, 7);
-- step
DELETE FROM t WHERE ctid = (SELECT min(ctid) FROM t);
-- step
DELETE FROM t WHERE k = 1;
