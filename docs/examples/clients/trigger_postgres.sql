-- Each new payment becomes an event, whichever program inserts it.
CREATE TEMPORARY TABLE payments (order_id integer, total integer);

CREATE FUNCTION pg_temp.announce_payment() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO weir.records (namespace, stream, kind, record)
    VALUES ('shop', 'order-' || NEW.order_id, 'paid', jsonb_build_object('total', NEW.total));
    RETURN NULL;
END $$;
CREATE TRIGGER announce AFTER INSERT ON payments FOR EACH ROW EXECUTE FUNCTION pg_temp.announce_payment();

INSERT INTO payments VALUES (7, 42);
