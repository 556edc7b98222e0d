"""Writes the expressions of model_items as the members of one request, in a random one of their spellings."""

from model_items import value_to_wire

BINDING = {"OR": 1, "AND": 2, "NOT": 3}
PLAIN_NAMES = ("a", "b", "c", "pk", "sk", "gp", "gs", "ls")


class Request:
    def __init__(self, random):
        self.random = random
        self.names, self.values = {}, {}

    def members(self, **members):
        """The members that are not None, and the names and values that the expressions among them use."""
        members |= {"ExpressionAttributeNames": {mark: name for name, mark in self.names.items()} or None,
                    "ExpressionAttributeValues": self.values or None}
        return {name: member for name, member in members.items() if member is not None}

    def word(self, word):
        return self.random.choice([word, word, word.lower(), word.title()])

    def name(self, name):
        if name in PLAIN_NAMES and self.random.random() < 0.7:
            return name
        return self.names.setdefault(name, f"#n{len(self.names)}")

    def path(self, path):
        return "".join(f"[{step}]" if isinstance(step, int) else "." + self.name(step) for step in path)[1:]

    def term(self, term):
        """An operand, a function or a comparison."""
        kind, *parts = term
        if kind == "path":
            return self.path(parts[0])
        if kind == "value":
            mark = f":v{len(self.values)}"
            self.values[mark] = value_to_wire(parts[0])
            return mark
        first, *others = texts = [self.term(part) for part in parts]
        if kind == "BETWEEN":
            return f"{first} {self.word(kind)} {others[0]} {self.word('AND')} {others[1]}"
        if kind == "IN":
            return f"{first} {self.word(kind)} ({', '.join(others)})"
        if kind[0].isalpha():
            return f"{kind}({', '.join(texts)})"
        return self.random.choice([f" {kind} ", f" {kind} ", kind, f"\n{kind}\t"]).join(texts)

    def condition(self, condition, outer=0):
        """It mostly has parentheses only where they are needed, so that the server's precedence counts."""
        if condition is None:
            return None
        kind, *parts = condition
        binding = BINDING.get(kind, 4)
        if kind == "NOT":
            text = f"{self.word(kind)} {self.condition(parts[0], 4)}"
        elif kind in BINDING:
            text = f" {self.word(kind)} ".join(self.condition(part, binding) for part in parts)
        else:
            text = self.term(condition)
        return f"({text})" if binding < outer or self.random.random() < 0.15 else text

    def projection(self, paths):
        return paths and ", ".join(map(self.path, paths))

    def update(self, actions):
        clauses = {}
        for verb, path, operand in actions:
            rest = "" if verb == "REMOVE" else (" = " if verb == "SET" else " ") + self.term(operand)
            clauses.setdefault(verb, []).append(self.path(path) + rest)
        return " ".join(f"{self.word(verb)} {', '.join(texts)}" for verb, texts in clauses.items())
