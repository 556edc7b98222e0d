"""A plain client that writes at random to three tables, whose names start with a prefix.

`items` refer to `owners`, with cascades. The balances of `accounts` add up to zero after each transaction.
"""

import collections
import math
import sqlite3
import struct

import psycopg2

REFUSALS = (sqlite3.IntegrityError, psycopg2.IntegrityError)
ADDED_COLUMNS_MAX = 12
TEXTS = ["", " ", "NULL", "007", "1.0", "é😀", "'\"\\", "{a,b}", "(,)", "\t\n", "?%s$1"]


class RandomWriter:
    def __init__(self, site, prefix, dice):
        self.site, self.dice, self.done = site, dice, collections.Counter()
        self.tables = [prefix + name for name in ("owners", "items", "accounts")]
        self.owners, self.items, self.accounts = self.tables
        self.types = {"bigint": self.integer, "double precision": self.double, "text": self.text, site.blob: self.blob}
        self.payload = {f"c{number}": type for number, type in enumerate(self.types)}
        self.is_indexed = False
        columns = ", ".join(f"{name} {type}" for name, type in self.payload.items())
        site.script(f"CREATE TABLE {self.owners} (id integer PRIMARY KEY, name text UNIQUE)",
                    f"CREATE TABLE {self.items} (shelf text NOT NULL, place integer NOT NULL, owner integer REFERENCES "
                    f"{self.owners} ON DELETE CASCADE ON UPDATE CASCADE, code integer, {columns}, "
                    "PRIMARY KEY (shelf, place))",
                    f"CREATE TABLE {self.accounts} (id integer PRIMARY KEY, balance bigint)")
        site.fill(self.accounts, 5, values="i, 0")

    def integer(self):
        return self.dice.choice([0, 2**63 - 1, -2**63, self.dice.randrange(-2**63, 2**63)])

    def double(self):
        """Not NaN or -0, which a REAL column of SQLite's does not hold."""
        [value] = struct.unpack("d", self.dice.randbytes(8))
        return self.dice.choice([1.0, 0.1 + 0.2, -math.inf, 0.0 if math.isnan(value) else value, self.dice.random()])

    def text(self):
        return self.dice.choice(TEXTS) * self.dice.choice([1, 1, 2, 500])

    def blob(self):
        return self.dice.randbytes(self.dice.choice([0, 1, 2, 3, 2000]))

    def value(self, type):
        return None if self.dice.random() < 0.1 else self.types[type]()

    def owner(self):
        return self.dice.randrange(8)

    def key(self):
        return self.dice.choice(["a", "A", "é'"]), self.dice.randrange(12)

    def verb(self, verb):
        return verb + ("" if self.site.schema else self.dice.choice(["", " OR REPLACE", " OR REPLACE", " OR IGNORE"]))

    def insert_owner(self):
        return f"{self.verb('INSERT')} INTO {self.owners} VALUES (?, ?)", self.owner(), f"n{self.dice.randrange(20)}"

    def change_owner_key(self):
        return f"{self.verb('UPDATE')} {self.owners} SET id = ? WHERE id = ?", self.owner(), self.owner()

    def delete_owner(self):
        return f"DELETE FROM {self.owners} WHERE id = ?", self.owner()

    def insert_item(self, verb=None, ending=""):
        marks = ", ?" * len(self.payload)
        return (f"{verb or self.verb('INSERT')} INTO {self.items} VALUES (?, ?, (SELECT id FROM {self.owners} WHERE "
                f"id = ?), ?{marks}) {ending}", *self.key(), self.owner(), self.dice.randrange(40),
                *map(self.value, self.payload.values()))

    def upsert_item(self):
        column = self.dice.choice(["code", "owner", *self.payload])
        return self.insert_item("INSERT", f"ON CONFLICT (shelf, place) DO UPDATE SET {column} = excluded.{column}")

    def update_items(self):
        column = self.dice.choice(list(self.payload))
        return (f"UPDATE {self.items} SET {column} = ? WHERE place % 4 = ?", self.value(self.payload[column]),
                self.dice.randrange(4))

    def change_item_code(self):
        return (f"{self.verb('UPDATE')} {self.items} SET code = ? WHERE shelf = ? AND place = ?",
                self.dice.randrange(40), *self.key())

    def change_item_keys(self):
        return (f"{self.verb('UPDATE')} {self.items} SET place = (place + ?) % 12 WHERE shelf = ? AND place <= ?",
                self.dice.randrange(12), *self.key())

    def delete_item(self):
        return f"DELETE FROM {self.items} WHERE shelf = ? AND place = ?", *self.key()

    def empty_items(self):
        return (f"{'TRUNCATE' if self.site.schema else 'DELETE FROM'} {self.items}",)

    def statement(self):
        """One that may be refused, or undone by a savepoint, within the open transaction."""
        weights = {self.insert_owner: 12, self.change_owner_key: 5, self.delete_owner: 2, self.insert_item: 25,
                   self.upsert_item: 20, self.update_items: 10, self.change_item_code: 10, self.change_item_keys: 8,
                   self.delete_item: 5, self.empty_items: 0.3}
        [make] = self.dice.choices(list(weights), list(weights.values()))
        is_undone = self.dice.random() < 0.1
        self.site.do("SAVEPOINT s")
        try:
            self.site.do(*make())
        except REFUSALS:
            is_undone = True
        self.site.script(*["ROLLBACK TO s"] * is_undone, "RELEASE s")
        self.done["undone" if is_undone else make.__name__] += 1

    def transaction(self):
        move = f"UPDATE {self.accounts} SET balance = balance + ? WHERE id = ?"
        amount = self.dice.randrange(1, 1000)
        self.site.do("BEGIN" if self.site.schema else "BEGIN IMMEDIATE")
        self.site.do(move, amount, self.dice.randrange(1, 6))
        for _ in range(self.dice.randrange(1, 8)):
            self.statement()
        self.site.do(move, -amount, self.dice.randrange(1, 6))
        self.site.do("ROLLBACK" if self.dice.random() < 0.15 else "COMMIT")

    def change_schema(self):
        """Adds a column, or adds or drops a second unique index: half of the time without telling weir."""
        if len(self.payload) < len(self.types) + ADDED_COLUMNS_MAX and self.dice.random() < 0.5:
            name, type = f"c{len(self.payload)}", self.dice.choice(list(self.types))
            default = " DEFAULT '7'" if type != self.site.blob and self.dice.random() < 0.5 else ""
            statement = f"ALTER TABLE {self.items} ADD {name} {type}{default}"
            self.payload[name] = type
        elif self.is_indexed:
            statement, self.is_indexed = f"DROP INDEX {self.items}_code", False
        else:
            self.site.do(f"UPDATE {self.items} SET code = NULL WHERE code IN "
                         f"(SELECT code FROM {self.items} GROUP BY code HAVING count(*) > 1)")
            statement, self.is_indexed = f"CREATE UNIQUE INDEX {self.items}_code ON {self.items} (code)", True
        if self.dice.random() < 0.5:
            self.site.do(statement)
            self.done["gap"] += 1
        else:
            self.site.alter(self.items, statement)
            self.done["alter"] += 1
