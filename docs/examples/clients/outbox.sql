-- An outbox from psql: psql -f outbox.sql URI
CREATE TEMPORARY TABLE payments (order_id integer);

BEGIN;
INSERT INTO payments VALUES (7);
INSERT INTO weir.records (namespace, stream, kind, record) VALUES ('shop', 'order-7', 'paid', '{"total": 42}');
COMMIT;

BEGIN;
INSERT INTO payments VALUES (8);
INSERT INTO weir.records (namespace, stream, kind, record) VALUES ('shop', 'order-8', 'paid', '{"total": 5}');
ROLLBACK;
