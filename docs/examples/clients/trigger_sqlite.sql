-- Each new payment becomes an event, whichever program inserts it.
CREATE TABLE payments (order_id INTEGER, total INTEGER);

CREATE TRIGGER announce AFTER INSERT ON payments BEGIN
    INSERT INTO weir_records (namespace, stream, kind, record)
    VALUES ('shop', 'order-' || NEW.order_id, 'paid', json_object('total', NEW.total));
END;

INSERT INTO payments VALUES (7, 42);
