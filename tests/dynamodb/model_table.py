"""A table with indexes as a dict, and random keys, items and writes for it."""

import collections
import dataclasses

from model_dice import NAMES
from model_items import SCALARS, Invalid, holds, updated
from table_support import definitions, index, key_schema

KEYS = ("pk", "sk")
INDEXED = ("gp", "gs", "ls")


@dataclasses.dataclass(frozen=True)
class View:
    """An index, or with no name the table itself."""

    name: str | None
    keys: tuple
    include: tuple | None = None

    def described(self):
        return index(self.name, *self.keys, include=self.include)

    def is_global(self):
        return self.keys[0] != "pk"

    def names(self):
        """The attributes that it holds."""
        return tuple(dict.fromkeys(KEYS + self.keys + (NAMES + INDEXED if self.include is None else self.include)))


@dataclasses.dataclass
class Write:
    kind: str  # as in a transaction
    key: dict
    condition: tuple | None = None
    item: dict | None = None
    actions: list = dataclasses.field(default_factory=list)


def identity(item):
    return item["pk"], item["sk"]


def only(item, names):
    return {name: item[name] for name in names if name in item}


class Table:
    def __init__(self, dice, sort_kind):
        self.dice = dice
        self.kinds = {name: dice.choice(SCALARS) for name in KEYS + INDEXED} | {"sk": sort_kind}
        # Few enough that writes meet, and that an index holds equal keys. Each may be the sort key of some index.
        sizes = {"pk": 2, "sk": 24, "gp": 2, "gs": 8, "ls": 8}
        self.pool = {name: [dice.key_value(kind, 2048 if name == "gp" else 1024) for _ in range(sizes[name])]
                     for name, kind in self.kinds.items()}
        self.views = [View(None, KEYS), self.view("local", "pk", "ls"), self.view("global", "gp", "gs"),
                      self.view("flat", "gs")]
        self.items = {}
        self.changes = collections.defaultdict(list)

    def view(self, name, *keys):
        return View(name, keys, self.dice.choice([None, (), tuple(self.dice.sample(NAMES, 3))]))

    def described(self):
        return {"KeySchema": key_schema(*KEYS), "AttributeDefinitions": definitions(**self.kinds),
                "LocalSecondaryIndexes": [view.described() for view in self.views[1:] if not view.is_global()],
                "GlobalSecondaryIndexes": [view.described() for view in self.views if view.is_global()]}

    def within(self, view):
        return [item for item in self.items.values() if all(name in item for name in view.keys)]

    def any_keys(self, count=1):
        keys = ({name: self.dice.choice(self.pool[name]) for name in KEYS} for _ in range(count))
        return list({identity(key): key for key in keys}.values())

    def any_item(self, key):
        return (key | {name: self.dice.choice(self.pool[name]) for name in INDEXED if self.dice.chance(0.75)}
                | {name: self.dice.value() for name in self.dice.sample(NAMES, self.dice.randint(0, len(NAMES)))})

    def any_write(self, kind, key, guarded):
        dice, old = self.dice, self.items.get(identity(key), {})
        write = Write(kind, key, dice.condition(old, KEYS + INDEXED + NAMES) if guarded else None)
        if kind == "Put":
            write.item = self.any_item(key)
        if kind == "Update":
            write.actions = dice.update(old)
            for name in dice.sample(INDEXED, dice.choice([0, 0, 1, 2])):
                value = dice.choice(self.pool[name]) if dice.chance(0.9) else dice.value()
                write.actions.append(("SET", (name,), ("value", value)) if dice.chance(0.8) else
                                     ("REMOVE", (name,), None))
        return write

    def judge(self, write):
        """The item that the write would leave, and the reasons that the server may give for refusing it."""
        old = self.items.get(identity(write.key))
        reasons = set() if not write.condition or holds(old or {}, write.condition) else {"ConditionalCheckFailed"}
        if write.kind != "Update":
            return (old if write.kind == "ConditionCheck" else write.item), reasons
        try:
            new = updated(old or write.key, write.actions)
        except Invalid:
            return None, reasons | {"ValidationError"}
        if any(value[0] != self.kinds[name] or value[1] in ("", b"") for name, value in only(new, INDEXED).items()):
            reasons.add("ValidationError")
        return (None if old is None and new == write.key else new), reasons

    def store(self, key, new):
        old = self.items.pop(identity(key), None)
        if new:
            self.items[identity(key)] = new
        if new != old:
            self.changes[identity(key)].append((old, new))
