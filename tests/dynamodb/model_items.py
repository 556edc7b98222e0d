"""What DynamoDB's expressions mean, as plainly as it can be said.

A value is a pair of its type and its content, such as ("N", Decimal(1)) or ("L", [...]), and None is a missing one. An
item is a dict of values. A path is a tuple of names and list indexes. An expression is a tuple that starts with its
operator, and whose leaves are ("path", path) and ("value", value).
"""

import decimal
import operator

EXACT = decimal.Context(prec=1000, traps=[decimal.Inexact])
SCALARS = ("S", "N", "B")
SETS = ("SS", "NS", "BS")
ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


class Invalid(Exception):
    """The service would answer with a ValidationException."""


def convert(kind, content, number, collection, inner):
    if kind in SETS:
        return collection(map(number, content) if kind == "NS" else content)
    if kind == "L":
        return [inner(value) for value in content]
    if kind == "M":
        return {name: inner(value) for name, value in content.items()}
    return number(content) if kind == "N" else content


def value_to_wire(value):
    return {value[0]: convert(*value, str, sorted, value_to_wire)}


def value_from_wire(wire):
    [(kind, content)] = wire.items()
    assert kind not in SETS or len(set(content)) == len(content), wire
    return kind, convert(kind, content, decimal.Decimal, frozenset, value_from_wire)


def to_wire(item):
    return value_to_wire(("M", item))["M"]


def from_wire(wire):
    return None if wire is None else value_from_wire({"M": wire})[1]


def rank(value):
    """Sorts scalars of one type."""
    return value[1].encode() if value[0] == "S" else value[1]


def find(item, path):
    value = "M", item
    for step in path:
        if value is None or value[0] != ("L" if isinstance(step, int) else "M"):
            return None
        value = (dict(enumerate(value[1])) if value[0] == "L" else value[1]).get(step)
    return value


def project(item, paths):
    def part(value, tails):
        if () in tails:
            return value
        members = enumerate(value[1]) if value[0] == "L" else value[1].items()
        kept = {step: part(member, rest) for step, member in members
                if (rest := [tail[1:] for tail in tails if tail[0] == step])}
        return value[0], list(kept.values()) if value[0] == "L" else kept

    return part(("M", item), [path for path in paths if find(item, path)])[1]


def total(left, right, sign):
    result = EXACT.normalize(EXACT.fma(right, sign, left))
    if len(result.as_tuple().digits) > 38 or (result and not -130 <= result.adjusted() <= 125):
        raise Invalid
    return "N", result


def evaluate(item, operand):
    kind, *parts = operand
    if kind in ("path", "value"):
        return find(item, parts[0]) if kind == "path" else parts[0]
    first = evaluate(item, parts[0])
    if kind == "size":
        if first is None or first[0] in ("N", "BOOL", "NULL"):
            return None
        return "N", decimal.Decimal(len(first[1].encode("utf-16-le")) // 2 if first[0] == "S" else len(first[1]))
    if kind == "if_not_exists":
        return first or evaluate(item, parts[1])
    second = evaluate(item, parts[1])
    if not (first and second and first[0] == second[0] == ("L" if kind == "list_append" else "N")):
        raise Invalid
    return ("L", first[1] + second[1]) if kind == "list_append" else total(first[1], second[1], int(kind + "1"))


def compare(sign, left, right):
    if sign in ("=", "<>"):
        return (left is not None and left == right) == (sign == "=")
    return bool(left and right) and left[0] == right[0] in SCALARS and ORDERINGS[sign](rank(left), rank(right))


def holds(item, condition):
    kind, *parts = condition
    if kind in ("AND", "OR", "NOT"):
        truths = [holds(item, part) for part in parts]
        return {"AND": all(truths), "OR": any(truths), "NOT": not truths[0]}[kind]
    first, *others = [evaluate(item, part) for part in parts]
    if kind in ("attribute_exists", "attribute_not_exists"):
        return (first is not None) == (kind == "attribute_exists")
    if kind == "BETWEEN":
        return compare(">=", first, others[0]) and compare("<=", first, others[1])
    if kind == "IN":
        return any(compare("=", first, other) for other in others)
    [second] = others
    if kind not in ("attribute_type", "begins_with", "contains"):
        return compare(kind, first, second)
    if not (first and second):
        return False
    if kind == "attribute_type":
        return first[0] == second[1]
    if first[0] == second[0] in ("S", "B"):
        return first[1].startswith(second[1]) if kind == "begins_with" else second[1] in first[1]
    return kind == "contains" and (second in first[1] if first[0] == "L" else
                                   first[0] == second[0] + "S" and second[1] in first[1])


def outcome(item, verb, path, operand):
    """What one action of an update leaves at its path."""
    if verb == "REMOVE":
        return None
    present, given = find(item, path), evaluate(item, operand)
    if given is None or (verb != "SET" and present and present[0] != given[0]):
        raise Invalid
    if verb == "SET" or present is None:
        return None if verb == "DELETE" else given
    if given[0] == "N":
        return total(present[1], given[1], 1)
    members = present[1] | given[1] if verb == "ADD" else present[1] - given[1]
    return (given[0], members) if members else None


def updated(item, actions):
    """Every action reads the item as it was, and every index names a place in a list as it was."""
    outcomes = {}
    for verb, path, operand in actions:
        parent = find(item, path[:-1])
        if parent is None or parent[0] != ("L" if isinstance(path[-1], int) else "M"):
            raise Invalid
        outcomes[path] = outcome(item, verb, path, operand)

    def rebuilt(value, here):
        if value[0] not in ("L", "M"):
            return value
        members = {step: rebuilt(member, (*here, step))
                   for step, member in (enumerate(value[1]) if value[0] == "L" else value[1].items())}
        members |= {path[-1]: result for path, result in outcomes.items() if path[:-1] == here}
        members = {step: members[step] for step in sorted(members) if members[step]}
        return value[0], list(members.values()) if value[0] == "L" else members

    return rebuilt(("M", item), ())[1]
