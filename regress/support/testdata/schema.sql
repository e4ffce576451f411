CREATE TABLE customers (id int PRIMARY KEY, name text, region text);
CREATE TABLE orders (
    id int PRIMARY KEY, customer_id int NOT NULL, amount numeric(10, 2), weight float8, tags text[], placed_at timestamptz);
