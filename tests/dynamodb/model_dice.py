"""Random values and expressions, in the forms of model_items. They draw on an item, so that many of them match it."""

import random
from decimal import Decimal

from model_items import ORDERINGS, SCALARS, SETS, find, rank

NAMES = ("a", "b", "c", "size", "x.y", "$N", "é 0")
KINDS = (*SCALARS, *SETS, "BOOL", "NULL", "L", "M")
# UTF-16 would put the last two the other way round, and the rest are special to JSON, SQL or a stored name.
LETTERS = "aab\0\t\"\\#%_/\x7fé\uffff\U0001f600"
BYTES = b"\0\0\x01a\x7f\x80\xfe\xff\xff"
NUMBERS = ("0", "1", "-1", "2", "10", "0.1", "-0.1", "-0.11", "1E-130", "-1E-130", "9" * 38, "9" * 37 + "8",
           "-" + "9" * 38, "0." + "3" * 38, "9" * 38 + "E88", "-" + "9" * 38 + "E88", str(2**53 + 1), str(2**63))


def paths_in(value, here=()):
    for step, member in enumerate(value[1]) if value[0] == "L" else value[1].items() if value[0] == "M" else ():
        yield (*here, step)
        yield from paths_in(member, (*here, step))


def clash(one, other):
    """Whether two paths overlap, or take one attribute for both a list and a map."""
    parting = [(mine, theirs) for mine, theirs in zip(one, other) if mine != theirs]
    return not parting or len({type(step) for step in parting[0]}) == 2


def apart(paths):
    return [path for place, path in enumerate(paths) if not any(clash(path, other) for other in paths[:place])]


class Dice(random.Random):
    def chance(self, share):
        return self.random() < share

    def scalar(self, kind, least=0):
        if kind == "N":
            digits = self.randrange(-10**38 + 1, 10**38)
            return kind, Decimal(self.choice([self.choice(NUMBERS), f"{digits}E{self.randint(-60, 20)}",
                                              self.randint(-3, 6), self.randint(-3, 6)]))
        letters = self.choices(LETTERS if kind == "S" else BYTES, k=self.randint(least, 3))
        return kind, "".join(letters) if kind == "S" else bytes(letters)

    def key_value(self, kind, bytes_max):
        """The long ones share all but their ends."""
        _, content = self.scalar(kind, least=1)
        if kind == "N" or self.chance(0.6):
            return kind, content
        size = self.choice([self.randint(120, 260), bytes_max - 12, bytes_max - len(rank((kind, content)))])
        return kind, ("k" if kind == "S" else b"\xff") * size + content

    def value(self, kind=None, depth=0):
        kind = kind or self.choice(KINDS + ("N", "S") + (("L", "M") * 2 if depth < 2 else ()))
        size = self.randint(0, 4 - min(depth, 4))
        if kind in SCALARS:
            return self.scalar(kind)
        if kind in SETS:
            return kind, frozenset(self.scalar(kind[0])[1] for _ in range(size + 1))
        if kind == "L":
            return kind, [self.value(depth=depth + 1) for _ in range(size)]
        if kind == "M":
            return kind, {name: self.value(depth=depth + 1) for name in self.sample(NAMES, size)}
        return kind, kind == "NULL" or self.chance(0.5)

    def path(self, item, names, kinds=KINDS):
        """It starts with one of the names, and mostly leads to a value of one of the kinds."""
        known = [path for path in paths_in(("M", item)) if path[0] in names and find(item, path)[0] in kinds]
        path = self.choice(known) if known and self.chance(0.9) else (self.choice(names),)
        if path[0] not in NAMES or self.chance(0.85):  # A path into a key attribute is refused.
            return path
        into_list = ((find(item, path) or "M")[0] == "L") == self.chance(0.9)
        return *path, self.randint(0, 6) if into_list else self.choice(NAMES)

    def like(self, value, kinds=KINDS):
        """The value itself, one of its kind, or any."""
        if not value or value[0] not in kinds or self.chance(0.15):
            return self.value(self.choice(kinds))
        return value if self.chance(0.5) else self.value(value[0])

    def part_of(self, value):
        """Mostly a piece or a member of the value."""
        if not value or value[0] not in ("S", "B", "L", *SETS) or not value[1] or self.chance(0.2):
            return self.scalar(self.choice(SCALARS))
        kind, content = value
        if kind in ("S", "B"):
            return kind, content[self.choice([0, 0, 1]):self.randint(1, len(content))]
        return self.choice(content) if kind == "L" else (kind[0], self.choice(sorted(content)))

    def comparison(self, item, names):
        kind = self.choice(["=", "<>", *ORDERINGS, "BETWEEN", "IN"])
        kinds = KINDS if kind in ("=", "<>", "IN") else SCALARS
        left = "path", self.path(item, names, kinds)
        near = find(item, left[1])
        if self.chance(0.2):
            left, near, kinds = ("size", ("path", self.path(item, names))), ("N", Decimal(self.randint(0, 3))), ["N"]
        right = self.like(near, kinds)
        if kind == "BETWEEN":
            return kind, left, *(("value", bound) for bound in sorted([right, self.value(right[0])], key=rank))
        other = "path", self.path(item, names, kinds)
        right = other if other != left and self.chance(0.2) else ("value", right)
        if kind == "IN":
            return kind, left, *(("value", self.like(near, kinds)) for _ in range(self.randint(0, 2))), right
        return (kind, left, right) if self.chance(0.8) else (kind, right, left)

    def condition(self, item, names, depth=0):
        if depth < 3 and self.chance(0.4):
            kind = self.choice(["AND", "OR", "NOT"])
            return kind, *(self.condition(item, names, depth + 1) for _ in range(1 if kind == "NOT" else 2))
        if self.chance(0.55):
            return self.comparison(item, names)
        kind = self.choice(["attribute_exists", "attribute_not_exists", "attribute_type", "begins_with", "contains"])
        path = self.path(item, names, {"begins_with": ("S", "B"), "contains": ("S", "B", "L", *SETS)}.get(kind, KINDS))
        if kind.endswith("exists"):
            return kind, ("path", path)
        given = ("S", self.like(find(item, path))[0]) if kind == "attribute_type" else self.part_of(find(item, path))
        if kind == "begins_with" and given[0] not in ("S", "B"):
            given = self.scalar("S")
        return kind, ("path", path), ("value", given)

    def operand(self, item, kind=None):
        """For SET. It is mostly of that kind."""
        given, path = ("value", self.value(kind)), ("path", self.path(item, NAMES, [kind] if kind else KINDS))
        return self.choice([given, given, path, ("if_not_exists", path, given)])

    def action(self, item):
        verb = self.choice(["SET", "SET", "SET", "REMOVE", "ADD", "DELETE"])
        if verb in ("ADD", "DELETE"):
            kinds = SETS if verb == "DELETE" else ("N", *SETS)
            path = self.path(item, NAMES, kinds)
            return verb, path, ("value", self.like(find(item, path), kinds))
        function, kind = self.choice([("+", "N"), ("-", "N"), ("list_append", "L"), (None, None), (None, None)])
        operand = (function, self.operand(item, kind), self.operand(item, kind)) if function else self.operand(item)
        return verb, self.path(item, NAMES), operand if verb == "SET" else None

    def update(self, item):
        actions = {action[1]: action for action in (self.action(item) for _ in range(self.choice([1, 1, 2, 4])))}
        lists = [path for path in paths_in(("M", item)) if find(item, path)[0] == "L"]
        if lists and self.chance(0.25):  # Several places of one list, some of them past its end.
            within = self.choice(lists)
            paths = [(*within, place) for place in self.sample(range(7), 3)]
            actions = {path: self.choice([("REMOVE", path, None), ("SET", path, ("value", self.value()))])
                       for path in paths}
        return [actions[path] for path in apart(list(actions))]

    def projection(self, item, names):
        return apart([self.path(item, names) for _ in range(self.randint(1, 5))])

    def sort_condition(self, name, values):
        path, given = ("path", (name,)), self.choice(values)
        kind = self.choice(["=", *ORDERINGS, "BETWEEN", "BETWEEN"] + (["begins_with"] * 3 if given[0] != "N" else []))
        if kind == "BETWEEN":
            return kind, path, *(("value", bound) for bound in sorted([given, self.choice(values)], key=rank))
        if kind == "begins_with":
            given = given[0], given[1][:max(1, len(given[1]) - self.choice([0, 1, 2, 3, 500]))]
        return kind, path, ("value", given)
