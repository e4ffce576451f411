SELECT pgt_name, refresh_mode, count(*) AS refreshes,
       round(avg(extract(epoch FROM finished_at - started_at)) * 1000, 1) AS avg_ms
FROM pgtrickle.pgt_refresh_history GROUP BY 1, 2 ORDER BY 1, 2;

SELECT table_name, missing_rows, extra_rows
FROM pgtrickle.stream_tables, pgtrickle.verify(table_name) ORDER BY 1;
