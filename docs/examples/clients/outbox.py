"""Usage: outbox.py FILE

An outbox from Python's sqlite3, in a database that weir has opened once.
"""

import json
import sqlite3
import sys

db = sqlite3.connect(sys.argv[1], timeout=10)
db.execute("CREATE TABLE IF NOT EXISTS payments (order_id INTEGER)")
for order in (7, 7):
    try:
        with db:  # both or neither
            db.execute("INSERT INTO payments VALUES (?)", [order])
            db.execute("INSERT INTO weir_records (namespace, stream, seq, kind, record) VALUES (?, ?, 1, 'paid', ?)",
                       ["shop", f"order-{order}", json.dumps({"total": 42})])
    except sqlite3.IntegrityError as error:
        print(f"paying twice: {error}")
print(db.execute("SELECT count(*) FROM payments").fetchone()[0], "payment")
