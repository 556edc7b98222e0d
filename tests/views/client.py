"""A plain client of the database under test, which knows nothing of weir."""

import json
import re
import sqlite3

import psycopg2

ERRORS = (sqlite3.Error, psycopg2.Error)


class Client:
    """Each statement commits by itself. `@records` stands for that view, and `?` for a parameter."""

    def __init__(self, database):
        self.schema = database.schema
        if self.schema:
            self.connection = psycopg2.connect(database.location, client_encoding="UTF8")
            self.connection.autocommit = True
        else:
            self.connection = sqlite3.connect(database.location, isolation_level=None, timeout=60,
                                              check_same_thread=False)

    def close(self):
        self.connection.close()

    def run(self, text, *values):
        text = re.sub(r"@(?=[a-z])", f"{self.schema}." if self.schema else "weir_", text)
        cursor = self.connection.cursor()
        cursor.execute(text.replace("%", "%%").replace("?", "%s") if self.schema else text, values)
        rows = cursor.fetchall() if cursor.description else []
        return [tuple(bytes(value) if isinstance(value, memoryview) else value for value in row) for row in rows]

    def column(self, text, *values):
        return [value for value, in self.run(text, *values)]

    def parsed(self, value):
        """psycopg2 has parsed a JSON column already."""
        return value if self.schema else json.loads(value)

    def append(self, verb="INSERT", **columns):
        columns = {"stream": "s"} | ({} if "bytes" in columns else {"record": "1"}) | columns
        self.run(f"{verb} INTO @records ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})",
                 *columns.values())

    def outcome(self, work):
        """"ok", or the first line of the database's message."""
        try:
            work()
            return "ok"
        except ERRORS as error:
            return str(error).splitlines()[0]

    def tried(self, verb="INSERT", **columns):
        return self.outcome(lambda: self.append(verb, **columns))
