"""Random calls through boto3 give what a simple model gives. WEIR_SEED repeats a run, and WEIR_SOAK makes it long."""

import collections
import os
import random
import unittest

import botocore.exceptions

from model_dice import NAMES, Dice
from model_items import SCALARS, from_wire, holds, project, rank, to_wire
from model_table import INDEXED, KEYS, Table, identity, only
from model_text import Request
from table_support import CONDITION_FAILED, TableTest, definitions

SEED = int(os.environ.get("WEIR_SEED") or random.randrange(2**32))
TABLES, STEPS = (45, 500) if os.environ.get("WEIR_SOAK") else (3, 70)
CODES = {"ConditionalCheckFailed": CONDITION_FAILED, "ValidationError": "ValidationException"}


class Model(TableTest):
    def test_random_calls_agree_with_the_model(self):
        print(f"WEIR_SEED={SEED}", flush=True)
        self.seen = collections.Counter()
        for number in range(TABLES):
            self.dice = Dice(f"{SEED} {number}")
            self.model = Table(self.dice, SCALARS[number % 3])
            self.table, self.arn = self.server.create("NEW_AND_OLD_IMAGES", **self.model.described())
            self.request = None
            with self.subTest(seed=SEED, table=number):
                try:
                    self.run_table()
                except Exception as error:
                    error.add_note(f"The last request: {self.request!a}")
                    raise
        self.verify()
        print(dict(sorted(self.seen.items())))

    def run_table(self):
        steps = {self.write: 10, self.query: 5, self.scan: 1, self.get_one: 1, self.get_many: 1, self.write_batch: 1,
                 self.write_transaction: 2}
        for _ in range(3):
            self.write_batch()
        for turn, step in enumerate(self.dice.choices(list(steps), list(steps.values()), k=STEPS)):
            step()
            if turn in (STEPS // 3, STEPS // 2):
                (self.add_index if turn == STEPS // 3 else self.finish_index)()
        for view in self.model.views:
            self.check_order(view, self.everything("scan", view, {}), self.model.within(view))
        self.check_counts()
        self.check_stream()

    def call(self, operation, **request):
        """Gives an error's answer like any other."""
        self.request = operation, request
        try:
            answer = getattr(self.tables, operation)(**request)
        except botocore.exceptions.ClientError as error:
            answer = error.response
        self.seen[f"{operation} {answer.get('Error', {}).get('Code', 'ok')}"] += 1
        return answer

    def succeed(self, operation, **request):
        answer = self.call(operation, **request)
        self.assertIsNone(answer.get("Error"))
        return answer

    def members_of(self, write):
        text = Request(self.dice)
        return text.members(TableName=self.table, ConditionExpression=text.condition(write.condition),
                            UpdateExpression=text.update(write.actions) or None,
                            **{"Item" if write.item else "Key": to_wire(write.item or write.key)})

    def write(self):
        kind = self.dice.choice(["Put", "Put", "Delete"] + ["Update"] * 7)
        write = self.model.any_write(kind, *self.model.any_keys(), guarded=self.dice.chance(0.4))
        old, (new, reasons) = self.model.items.get(identity(write.key)), self.model.judge(write)
        returns, paths = {"NONE": None, "ALL_OLD": old}, [path for _, path, _ in write.actions]
        if kind == "Update" and new:
            returns |= {"ALL_NEW": new, "UPDATED_OLD": project(old or {}, paths)}
            if all(isinstance(step, str) for path in paths for step in path):  # In a list, the places may have moved.
                returns["UPDATED_NEW"] = project(new, paths)
        wanted = self.dice.choice(list(returns))
        answer = self.call(f"{kind.lower()}_item", **self.members_of(write), ReturnValues=wanted)
        self.assertIn(answer.get("Error", {}).get("Code"), [CODES[reason] for reason in reasons] or [None],
                      (answer.get("Error"), old))
        if not reasons:
            self.assertEqual(from_wire(answer.get("Attributes")), returns[wanted] or None, old)
            self.model.store(write.key, new)
        if kind == "Update":
            stored = self.tables.get_item(TableName=self.table, Key=to_wire(write.key)).get("Item")
            self.assertEqual(from_wire(stored), old if reasons else new, old)

    def write_batch(self):
        writes = [(key, self.model.any_item(key) if self.dice.chance(0.85) else None)
                  for key in self.model.any_keys(self.dice.randint(1, 25))]
        answer = self.succeed("batch_write_item", RequestItems={self.table: [
            {"PutRequest": {"Item": to_wire(item)}} if item else {"DeleteRequest": {"Key": to_wire(key)}}
            for key, item in writes]})
        self.assertEqual(answer["UnprocessedItems"], {})
        for key, item in writes:
            self.model.store(key, item)

    def write_transaction(self):
        keys = self.model.any_keys(self.dice.randint(1, 4))
        kinds = self.dice.choices(["Put", "Update", "Delete", "ConditionCheck"], [3, 3, 1, 1], k=len(keys))
        writes = [self.model.any_write(kind, key, guarded=kind == "ConditionCheck" or self.dice.chance(0.2))
                  for kind, key in zip(kinds, keys)]
        news, reasons = zip(*map(self.model.judge, writes))
        answer = self.call("transact_write_items", TransactItems=[
            {write.kind: self.members_of(write) | {"ReturnValuesOnConditionCheckFailure": "ALL_OLD"}}
            for write in writes])
        code = answer.get("Error", {}).get("Code")
        if code == "ValidationException":  # A wrong index key can be seen before any item is read.
            self.assertIn("ValidationError", set().union(*reasons), answer["Error"])
            return
        self.assertEqual(code, "TransactionCanceledException" if any(reasons) else None, reasons)
        if not code:
            for key, new in zip(keys, news):
                self.model.store(key, new)
            return
        for key, allowed, given in zip(keys, reasons, answer["CancellationReasons"], strict=True):
            self.assertIn(given["Code"], allowed or ["None"], (reasons, answer["CancellationReasons"]))
            old = self.model.items.get(identity(key)) if given["Code"] == "ConditionalCheckFailed" else None
            self.assertEqual(from_wire(given.get("Item")), old)

    def projected(self, keys):
        """The members of a random projection, and what it leaves of each key's item."""
        items, text = [self.model.items.get(identity(key)) for key in keys], Request(self.dice)
        paths = self.dice.projection(items[0] or {}, KEYS + INDEXED + NAMES) if self.dice.chance(0.8) else None
        return (text.members(ProjectionExpression=text.projection(paths)),
                [item and (project(item, paths) if paths else item) for item in items])

    def get_one(self):
        [key] = self.model.any_keys()
        members, [item] = self.projected([key])
        answer = self.succeed("get_item", TableName=self.table, Key=to_wire(key), **members)
        self.assertEqual(from_wire(answer.get("Item")), item)

    def get_many(self):
        keys = self.model.any_keys(self.dice.randint(1, 12))
        members, items = self.projected(keys)
        answer = self.succeed("batch_get_item", RequestItems={self.table: {"Keys": [*map(to_wire, keys)], **members}})
        self.assertCountEqual(map(from_wire, answer["Responses"][self.table]), [i for i in items if i is not None])
        self.assertEqual(answer["UnprocessedKeys"], {})
        self.get_together(keys, members, items)

    def get_together(self, keys, members, items):
        answer = self.succeed("transact_get_items", TransactItems=[
            {"Get": {"TableName": self.table, "Key": to_wire(key), **members}} for key in keys])
        self.assertEqual([from_wire(each.get("Item")) or None for each in answer["Responses"]],
                         [item or None for item in items])

    def everything(self, operation, view, members, key_condition=None):
        """A read with no filter and no limit."""
        text = Request(self.dice)
        answer = self.succeed(operation, **text.members(TableName=self.table, IndexName=view.name, **members,
                                                        KeyConditionExpression=text.condition(key_condition)))
        self.assertNotIn("LastEvaluatedKey", answer)
        return [from_wire(item) for item in answer["Items"]]

    def check_order(self, view, read, expected):
        """The order of a scan, and of an index's equal keys, is the server's to choose. Gives the items in that."""
        self.assertEqual({identity(item): item for item in read},
                         {identity(item): only(item, view.names()) for item in expected})
        self.assertEqual(len(read), len(expected))
        return [self.model.items[identity(item)] for item in read]

    def query(self):
        dice, view = self.dice, self.dice.choice(self.model.views)
        condition = "=", ("path", view.keys[:1]), ("value", dice.choice(self.model.pool[view.keys[0]]))
        if len(view.keys) == 2 and dice.chance(0.7):
            name = view.keys[1]
            bounds = self.model.pool[name] + [dice.key_value(self.model.kinds[name], 1024) for _ in range(3)]
            condition = "AND", *dice.sample([condition, dice.sort_condition(name, bounds)], 2)
        members = {"ScanIndexForward": dice.chance(0.5)}
        items = self.check_order(view, self.everything("query", view, members, condition),
                                 [item for item in self.model.within(view) if holds(item, condition)])
        ranks = [rank(item[view.keys[-1]]) for item in items]
        self.assertEqual(ranks, sorted(ranks, reverse=not members["ScanIndexForward"]))
        self.page_through("query", view, members, items, condition)

    def scan(self):
        view, count = self.dice.choice(self.model.views), self.dice.choice([1, 2, 3])
        segments = [{"Segment": segment, "TotalSegments": count} if count > 1 else {} for segment in range(count)]
        reads = [self.everything("scan", view, members) for members in segments]
        self.check_order(view, sum(reads, []), self.model.within(view))
        for members, read in zip(segments, reads):
            self.page_through("scan", view, members, [self.model.items[identity(item)] for item in read])

    def page_through(self, operation, view, members, items, key_condition=None):
        """Reads the items again in pages, with a random filter and projection."""
        dice, text, sample = self.dice, Request(self.dice), self.dice.choice(items or [{}])
        within_reach = view.names() if view.is_global() else KEYS + INDEXED + NAMES
        select = dice.choice([None, None, "SPECIFIC_ATTRIBUTES", "COUNT"]
                             + (["ALL_ATTRIBUTES"] if view.include is None or not view.is_global() else []))
        paths = dice.projection(sample, within_reach) if select == "SPECIFIC_ATTRIBUTES" else None
        tested = [name for name in view.names() if operation == "scan" or name not in view.keys]
        keep = dice.condition(sample, tested) if tested and dice.chance(0.6) else None
        limit = dice.randint(1 + len(items) // 6, len(items) + 1)
        request = text.members(TableName=self.table, IndexName=view.name, Select=select, Limit=limit, **members,
                               KeyConditionExpression=text.condition(key_condition),
                               FilterExpression=text.condition(keep), ProjectionExpression=text.projection(paths))
        for first in range(0, len(items) + 1, limit):
            page, answer = items[first:first + limit], self.succeed(operation, **request)
            kept = [project(item, paths) if paths else item if select else only(item, view.names())
                    for item in page if not keep or holds(item, keep)]
            self.assertEqual((answer["ScannedCount"], answer["Count"]), (len(page), len(kept)), page)
            self.assertEqual(answer.get("Items") and [*map(from_wire, answer["Items"])],
                             None if select == "COUNT" else kept)
            if "LastEvaluatedKey" not in answer:
                self.assertLessEqual(len(items), first + limit)
                return
            self.assertEqual((len(page), from_wire(answer["LastEvaluatedKey"])),
                             (limit, only(page[-1], KEYS + view.keys)))
            request["ExclusiveStartKey"] = answer["LastEvaluatedKey"]

    def add_index(self):
        self.added = self.model.view("added", *self.dice.choice([("sk", "pk"), ("gp", "sk"), ("ls", "gs")]))
        self.succeed("update_table", TableName=self.table,
                     AttributeDefinitions=definitions(**only(self.model.kinds, self.added.keys)),
                     GlobalSecondaryIndexUpdates=[{"Create": self.added.described()}])

    def finish_index(self):
        self.maintain()
        self.model.views.append(self.added)

    def check_counts(self):
        table = self.describe()
        counts = {index["IndexName"]: index["ItemCount"]
                  for index in table["LocalSecondaryIndexes"] + table["GlobalSecondaryIndexes"]}
        self.assertEqual(counts | {None: table["ItemCount"]},
                         {view.name: len(self.model.within(view)) for view in self.model.views})

    def check_stream(self):
        changes = collections.defaultdict(list)
        for shard in self.server.shards(self.arn):
            page = {"NextShardIterator": self.server.iterator(self.arn, shard)}
            while (page := self.streams.get_records(ShardIterator=page["NextShardIterator"]))["Records"]:
                for record in (record["dynamodb"] for record in page["Records"]):
                    changes[identity(from_wire(record["Keys"]))].append(
                        (from_wire(record.get("OldImage")), from_wire(record.get("NewImage"))))
        self.assertEqual(changes, self.model.changes)


if __name__ == "__main__":
    unittest.main()
