"""Short ways to say tables, items and expressions to boto3's client."""

import re

from boto3.dynamodb.types import TypeDeserializer, TypeSerializer

from dynamodb_harness import ServerTest

ACCOUNT = "123456789012"
CONDITION_FAILED = "ConditionalCheckFailedException"


def typed(item):
    return TypeSerializer().serialize(item)["M"]


def plain(item):
    return TypeDeserializer().deserialize({"M": item})


def key_schema(*names):
    return [{"AttributeName": name, "KeyType": kind} for name, kind in zip(names, ("HASH", "RANGE"))]


def definitions(**kinds):
    return [{"AttributeName": name, "AttributeType": kind} for name, kind in kinds.items()]


def index(name, *keys, include=None):
    """It projects all attributes, or else the keys and those to `include`."""
    projection = {"ProjectionType": "ALL" if include is None else "INCLUDE" if include else "KEYS_ONLY"}
    return {"IndexName": name, "KeySchema": key_schema(*keys),
            "Projection": projection | ({"NonKeyAttributes": list(include)} if include else {})}


def saying(values=(), **expressions):
    """The members of a request for expressions such as `Filter="#size > :v"`.

    `#name` stands for that name, and `:name` for that one of the values. Only those that are used are sent.
    """
    text = " ".join(expressions.values())
    members = {"ExpressionAttributeNames": {"#" + name: name for name in re.findall(r"#(\w+)", text)},
               "ExpressionAttributeValues": typed({":" + name: values[name] for name in re.findall(r":(\w+)", text)})}
    return ({kind + "Expression": expression for kind, expression in expressions.items()}
            | {name: member for name, member in members.items() if member})


def legacy(operator, *values):
    """A condition in the form from before expressions."""
    given = {"AttributeValueList": [TypeSerializer().serialize(value) for value in values]} if values else {}
    return {"ComparisonOperator": operator, **given}


class TableTest(ServerTest):
    """Works on `self.table`, the table that it made last, whose keys are `pk` and `sk`."""

    serving = ("--housekeeping-ms", 0)

    def create(self, view=None, kinds=(), **more):
        self.table, self.arn = self.server.create(
            view, KeySchema=key_schema("pk", "sk"),
            AttributeDefinitions=definitions(**{"pk": "S", "sk": "N", **dict(kinds)}), **more)
        return self.table

    def at(self, sk=1, pk="p"):
        return {"TableName": self.table, "Key": typed({"pk": pk, "sk": sk})}

    def put(self, *items):
        """An item that has no `pk` goes into the partition "p"."""
        puts = [{"PutRequest": {"Item": typed({"pk": "p"} | item)}} for item in items]
        for first in range(0, len(puts), 25):
            self.tables.batch_write_item(RequestItems={self.table: puts[first:first + 25]})

    def get(self, sk=1, **more):
        answer = self.tables.get_item(**self.at(sk), **more)
        return plain(answer["Item"]) if "Item" in answer else None

    def pages(self, operation, **request):
        return list(self.tables.get_paginator(operation).paginate(TableName=self.table, **request))

    def read(self, operation, **request):
        return [plain(item) for page in self.pages(operation, **request) for item in page["Items"]]

    def sort_keys(self, operation, **request):
        return [item["sk"] for item in self.read(operation, **request)]

    def describe(self):
        return self.tables.describe_table(TableName=self.table)["Table"]

    def maintain(self):
        self.db.output("maintain", "--namespace", ACCOUNT)

    def verify(self):
        self.db.output("verify", "--namespace", ACCOUNT)

    def refuses_each(self, operation, cases, **common):
        """Each case is the members of a request and its message, in which `...` stands for any text."""
        for request, message in cases:
            with self.subTest(message):
                said = self.failure(operation, **common | request)["Error"]["Message"]
                if not re.fullmatch(".*".join(map(re.escape, message.split("..."))), said):
                    self.assertEqual(said, message)
