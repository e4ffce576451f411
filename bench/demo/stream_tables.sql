CREATE EXTENSION pg_trickle;

SELECT pgtrickle.create_stream_table('sales_by_region', $$
    SELECT region, count(*) AS orders, sum(amount) AS revenue
    FROM orders JOIN customers ON customers.id = customer_id GROUP BY region
$$, target_freshness => '500 ms');

SELECT pgtrickle.create_stream_table('customer_totals', $$
    SELECT customer_id, sum(amount) AS spent FROM orders GROUP BY customer_id
$$, target_freshness => '2 seconds');

SELECT pgtrickle.create_stream_table('best_customers', $$
    SELECT name, spent FROM customer_totals JOIN customers ON id = customer_id
    ORDER BY spent DESC, name LIMIT 10
$$, target_freshness => '5 seconds');
