package main

import (
	"fmt"
	"math/rand/v2"
	"strconv"
)

// shop returns SQL that makes so many orders, of a tenth as many customers in 50 regions.
func shop(orders int) string {
	return fmt.Sprintf(`
		CREATE TABLE customers (id int, region int NOT NULL, name text NOT NULL);
		CREATE TABLE orders (id int, customer_id int NOT NULL, product int NOT NULL, amount numeric(10, 2) NOT NULL, note text);
		INSERT INTO customers SELECT i, i %% 50, 'customer ' || i FROM generate_series(1, %[2]d) i;
		INSERT INTO orders SELECT i, 1 + abs(hashint4(i)) %% %[2]d, i %% 997, abs(hashint4(-i)) %% 100000 / 100.0, 'order ' || i
		FROM generate_series(1, %[1]d) i;
		ALTER TABLE customers ADD PRIMARY KEY (id);
		ALTER TABLE orders ADD PRIMARY KEY (id);
		CREATE INDEX ON orders (customer_id);`, orders, max(1, orders/10))
}

// scatteredUpdate changes the amount of so many orders, evenly spread from a random start.
func scatteredUpdate(orders, changed int) string {
	stride := orders / changed
	first := 1 + rand.IntN(stride)
	if changed == 1 {
		return "UPDATE orders SET amount = amount + 1 WHERE id = " + strconv.Itoa(first)
	}
	return fmt.Sprintf("UPDATE orders SET amount = amount + 1 WHERE id = ANY (ARRAY(SELECT generate_series(%d, %d, %d)))",
		first, stride*changed, stride)
}

// shape is a query over the shop, with delta SQL written by hand for it.
type shape struct {
	name, query, key string
	// merge brings the table result up to date from the table buffer.
	merge string
}

// handCapture fills the buffer with the old and then the new rows of each update.
const handCapture = `
	CREATE TABLE buffer (seq bigserial, sign int, id int, customer_id int, product int, amount numeric(10, 2))
		WITH (autovacuum_enabled = off);
	CREATE FUNCTION capture() RETURNS trigger LANGUAGE plpgsql AS $$
	BEGIN
		INSERT INTO buffer (sign, id, customer_id, product, amount)
		SELECT -1, id, customer_id, product, amount FROM old_rows
		UNION ALL SELECT 1, id, customer_id, product, amount FROM new_rows;
		RETURN NULL;
	END $$;
	CREATE TRIGGER capture AFTER UPDATE ON orders REFERENCING OLD TABLE old_rows NEW TABLE new_rows
		EXECUTE FUNCTION capture();`

const lastImages = "(SELECT DISTINCT ON (id) * FROM buffer ORDER BY id, seq DESC)"

var shapes = []shape{
	{"projection", "SELECT id, customer_id, amount FROM orders WHERE product < 500", "id", `
		MERGE INTO result r USING ` + lastImages + ` d ON r.id = d.id
		WHEN MATCHED AND (d.sign < 0 OR d.product >= 500) THEN DELETE
		WHEN MATCHED THEN UPDATE SET customer_id = d.customer_id, amount = d.amount
		WHEN NOT MATCHED AND d.sign > 0 AND d.product < 500 THEN INSERT VALUES (d.id, d.customer_id, d.amount)`},
	{"aggregate", "SELECT product, count(*) AS n, sum(amount) AS total FROM orders GROUP BY product", "product", `
		MERGE INTO result r USING (SELECT product, sum(sign) AS n, sum(sign * amount) AS total FROM buffer GROUP BY product) d
		ON r.product = d.product
		WHEN MATCHED AND r.n + d.n = 0 THEN DELETE
		WHEN MATCHED THEN UPDATE SET n = r.n + d.n, total = r.total + d.total
		WHEN NOT MATCHED AND d.n > 0 THEN INSERT VALUES (d.product, d.n, d.total)`},
	{"join", "SELECT o.id, o.customer_id, c.id AS customer, c.name, o.amount FROM orders o JOIN customers c ON c.id = o.customer_id", "id", `
		MERGE INTO result r USING (SELECT b.*, c.name FROM ` + lastImages + ` b LEFT JOIN customers c ON c.id = b.customer_id) d
		ON r.id = d.id
		WHEN MATCHED AND (d.sign < 0 OR d.name IS NULL) THEN DELETE
		WHEN MATCHED THEN UPDATE SET customer_id = d.customer_id, customer = d.customer_id, name = d.name, amount = d.amount
		WHEN NOT MATCHED AND d.sign > 0 AND d.name IS NOT NULL THEN INSERT VALUES (d.id, d.customer_id, d.customer_id, d.name, d.amount)`},
	{"join and aggregate", `SELECT c.region, count(*) AS n, sum(o.amount) AS total
		FROM orders o JOIN customers c ON c.id = o.customer_id GROUP BY c.region`, "region", `
		MERGE INTO result r USING (SELECT c.region, sum(sign) AS n, sum(sign * amount) AS total
			FROM buffer b JOIN customers c ON c.id = b.customer_id GROUP BY c.region) d
		ON r.region = d.region
		WHEN MATCHED AND r.n + d.n = 0 THEN DELETE
		WHEN MATCHED THEN UPDATE SET n = r.n + d.n, total = r.total + d.total
		WHEN NOT MATCHED AND d.n > 0 THEN INSERT VALUES (d.region, d.n, d.total)`},
}
