"""Secondary indexes and time to live as boto3 sees them: what follows an item, and what housekeeping does."""

import concurrent.futures
import time
import unittest
from decimal import Decimal

from dynamodb_harness import INVALID, NOT_FOUND
from table_support import ACCOUNT, TableTest, definitions, index, key_schema, plain, saying, typed
from weirctl_harness import TIMEOUT_SECONDS

RED = saying({"c": "red"}, KeyCondition="colour = :c")
BY_COLOUR = {"IndexName": "by_colour", **RED}
BY_PRICE = {"IndexName": "by_price", **saying({"p": "p"}, KeyCondition="pk = :p")}
FAR_OFF = 99_999_999_999


class Indexes(TableTest):
    def setUp(self):
        self.create(kinds={"colour": "S", "price": "N"},
                    LocalSecondaryIndexes=[index("by_price", "pk", "price", include=())],
                    GlobalSecondaryIndexes=[index("by_colour", "colour", "price", include=["a"]),
                                            index("colours", "colour")])
        self.put({"sk": 1, "colour": "red", "price": 10, "a": 1, "b": 1}, {"sk": 2, "colour": "red", "price": 9},
                 {"sk": 3, "colour": "red"}, {"sk": 4, "price": -1}, {"sk": 5})

    def test_they_are_sparse_and_sorted(self):
        self.assertEqual(self.sort_keys("query", **BY_COLOUR), [2, 1])
        self.assertEqual(self.sort_keys("query", **BY_PRICE, ScanIndexForward=False, ConsistentRead=True), [1, 2, 4])
        self.assertCountEqual(self.sort_keys("scan", IndexName="colours", Limit=2), [1, 2, 3])

    def test_they_are_described_with_their_counts(self):
        table = self.describe()
        described = {each["IndexName"]: each
                     for each in table["GlobalSecondaryIndexes"] + table["LocalSecondaryIndexes"]}
        self.assertEqual({name: each["ItemCount"] for name, each in described.items()} | {"": table["ItemCount"]},
                         {"": 5, "by_colour": 2, "colours": 3, "by_price": 3})
        expected = index("by_colour", "colour", "price", include=["a"]) | {
            "IndexStatus": "ACTIVE", "IndexArn": table["TableArn"] + "/index/by_colour"}
        self.assertEqual({member: described["by_colour"][member] for member in expected}, expected)
        self.assertCountEqual(table["AttributeDefinitions"], definitions(pk="S", sk="N", colour="S", price="N"))
        self.assertGreater(table["TableSizeBytes"], 0)

    def test_they_give_what_they_project_and_a_local_one_fetches_the_rest(self):
        keys = {"pk": "p", "sk": 1, "price": 10}
        self.assertEqual(self.read("query", **BY_PRICE)[-1], keys)
        self.assertEqual(self.read("query", **BY_COLOUR, Select="ALL_PROJECTED_ATTRIBUTES")[-1],
                         keys | {"colour": "red", "a": 1})
        self.assertEqual(self.read("query", **BY_PRICE, Select="ALL_ATTRIBUTES")[-1], self.get(1))
        self.assertEqual(self.read("query", **BY_PRICE, ProjectionExpression="b"), [{}, {}, {"b": 1}])

    def test_paging_passes_through_equal_keys(self):
        self.put(*({"pk": pk, "sk": sk, "colour": "red", "price": 9} for pk in "qr" for sk in (1, 2)))
        for forward in True, False:
            pages = self.pages("query", **BY_COLOUR, Limit=1, ScanIndexForward=forward)
            self.assertEqual([plain(item) for page in pages for item in page["Items"]],
                             self.read("query", **BY_COLOUR, ScanIndexForward=forward))
            self.assertEqual([page["Count"] for page in pages], [1] * 6 + [0])
            self.assertCountEqual(pages[0]["LastEvaluatedKey"], ["pk", "sk", "colour", "price"])

    def test_they_follow_every_kind_of_write_and_no_refused_one(self):
        self.tables.update_item(**self.at(3), **saying({"v": 1}, Update="SET price = :v"))
        self.tables.update_item(**self.at(1), UpdateExpression="REMOVE colour")
        self.tables.delete_item(**self.at(2))
        paint = {"Update": self.at(4) | saying({"v": "red"}, Update="SET colour = :v")}
        self.failure(self.tables.transact_write_items, "TransactionCanceledException", TransactItems=[
            paint, {"ConditionCheck": self.at(2) | {"ConditionExpression": "attribute_exists(pk)"}}])
        self.assertEqual(self.sort_keys("query", **BY_COLOUR), [3])
        self.tables.transact_write_items(TransactItems=[paint])
        self.assertEqual(self.sort_keys("query", **BY_COLOUR), [4, 3])
        self.verify()

    def test_an_erased_item_leaves_them(self):
        self.db.one("erase", "--namespace", ACCOUNT, "--table", self.table, "--key", '{"pk": "p", "sk": 1}')
        self.assertEqual([self.sort_keys("query", **request) for request in (BY_COLOUR, BY_PRICE)], [[2], [4, 2]])
        self.verify()

    def test_an_item_must_fit_them(self):
        def put(**attributes):
            self.tables.put_item(TableName=self.table, Item=typed({"pk": "p", "sk": 1} | attributes))

        self.refuses_each(put, [
            ({"price": "x"}, INVALID + "Type mismatch for Index Key price Expected: N Actual: S IndexName: by_..."),
            ({"colour": None}, INVALID + "Type mismatch for Index Key colour Expected: S Actual: NULL IndexName: ..."),
            ({"colour": ""}, "One or more parameter values are not valid. A value specified for a secondary index key "
             "is not supported. ..."),
            ({"colour": "x" * 2049}, "...2048 bytes...")])
        self.failure(self.tables.update_item, **self.at(1), UpdateExpression="SET price = colour")
        self.assertEqual(self.sort_keys("query", **BY_COLOUR), [2, 1])

    def test_bad_reads(self):
        self.refuses_each(self.tables.query, [
            ({"ConsistentRead": True}, "Consistent reads are not supported on global secondary indexes"),
            ({"Select": "ALL_ATTRIBUTES"}, INVALID + "Select type ALL_ATTRIBUTES is not supported for global secondary "
             "index by_colour because its projection type is not ALL"),
            ({"ProjectionExpression": "a, b"}, INVALID + "Global secondary index by_colour does not project [b]"),
            (saying({"p": "p"}, KeyCondition="pk = :p"), "Query condition missed key schema element: colour"),
            ({"ExclusiveStartKey": self.at()["Key"]}, "The provided starting key is invalid...")],
            TableName=self.table, **BY_COLOUR)

    def test_bad_definitions(self):
        def of(kind, *indexes):
            return {kind + "SecondaryIndexes": list(indexes)}

        self.refuses_each(self.create, [
            (of("Global", index("one", "other")), INVALID + "Some index key attributes are not defined in ..."),
            (of("Global", index("one", "a"), index("one", "a")), INVALID + "Duplicate index name: one"),
            (of("Global"), INVALID + "List of GlobalSecondaryIndexes is empty"),
            (of("Local", index("one", "a", "sk")),
             INVALID + "Index KeySchema does not have the same leading hash key as table KeySchema for index: one..."),
            (of("Local", *(index(f"one{n}", "pk", "a") for n in range(6))),
             INVALID + "Number of LocalSecondaryIndexes exceeds per-table limit of 5"),
            (of("Global", *(index(f"one{n}", "a") for n in range(21))),
             INVALID + "GlobalSecondaryIndex count exceeds the per-table limit of 20"),
            (of("Global", index("one", "sk")), INVALID + "...AttributeDefinitions...")], kinds={"a": "S"})


class AddedLater(TableTest):
    def change(self, **update):
        more = {"AttributeDefinitions": definitions(colour="S", sk="N")} if "Create" in update else {}
        return self.tables.update_table(TableName=self.table, GlobalSecondaryIndexUpdates=[update], **more)

    def test_it_is_filled_beside_a_writer_and_passes_over_items_that_do_not_fit(self):
        def write():
            for sk in range(0, 300, 10):
                self.put({"sk": sk, "colour": "blue"}, {"sk": -1 - sk, "colour": "red"})

        self.create()
        self.put(*({"sk": sk, "colour": "red"} for sk in range(300)), {"sk": 300, "colour": 7}, {"sk": 301})
        with concurrent.futures.ThreadPoolExecutor() as pool:
            writing = pool.submit(write)
            self.change(Create=index("by_colour", "colour", "sk"))
            self.maintain()
            writing.result()
        self.assertEqual([each["IndexStatus"] for each in self.describe()["GlobalSecondaryIndexes"]], ["ACTIVE"])
        self.assertEqual(self.sort_keys("query", **BY_COLOUR),
                         [*range(-291, 0, 10), *(sk for sk in range(300) if sk % 10)])
        self.tables.delete_item(**self.at(300))
        self.verify()

    def test_one_made_again_under_its_name_keeps_nothing_of_the_old(self):
        self.create(kinds={"colour": "S"}, GlobalSecondaryIndexes=[index("by_colour", "colour", "sk")])
        self.put({"sk": 1, "colour": "red"}, {"sk": 2, "colour": "red"})
        self.refuses_naming(self.change, "already exists", Create=index("by_colour", "colour", "sk"))
        self.change(Delete={"IndexName": "by_colour"})
        self.failure(self.change, NOT_FOUND, Delete={"IndexName": "by_colour"})
        self.refuses(self.tables.query, "The table does not have the specified index: by_colour", TableName=self.table,
                     **BY_COLOUR)
        self.assertEqual((self.describe().get("GlobalSecondaryIndexes"), self.describe()["KeySchema"]),
                         (None, key_schema("pk", "sk")))
        self.put({"sk": 1, "colour": 7})
        self.change(Create=index("by_colour", "colour", "sk"))
        self.maintain()
        self.assertEqual(self.sort_keys("query", **BY_COLOUR), [2])
        self.verify()


class TimeToLive(TableTest):
    def setUp(self):
        self.create("OLD_IMAGE", {"colour": "S"}, GlobalSecondaryIndexes=[index("by_colour", "colour", "sk")])
        self.past = int(self.describe()["CreationDateTime"].timestamp()) - 60

    def switch(self, enabled):
        wanted = {"Enabled": enabled, "AttributeName": "until"}
        answer = self.tables.update_time_to_live(TableName=self.table, TimeToLiveSpecification=wanted)
        self.assertEqual(answer["TimeToLiveSpecification"], wanted)

    def described(self):
        return self.tables.describe_time_to_live(TableName=self.table)["TimeToLiveDescription"]

    def test_it_is_switched_on_and_off(self):
        self.assertEqual(self.described(), {"TimeToLiveStatus": "DISABLED"})
        self.refuses(self.switch, "TimeToLive is already disabled", enabled=False)
        self.switch(True)
        self.assertEqual(self.described(), {"TimeToLiveStatus": "ENABLED", "AttributeName": "until"})
        self.refuses(self.switch, "TimeToLive is already enabled", enabled=True)
        self.switch(False)
        self.put({"sk": 1, "until": self.past})
        self.maintain()
        self.assertEqual((self.described(), self.sort_keys("scan")), ({"TimeToLiveStatus": "DISABLED"}, [1]))
        self.failure(self.tables.describe_time_to_live, NOT_FOUND, TableName="never")

    def test_only_expired_items_go_and_their_records_name_the_service(self):
        past = self.past
        times = {1: past, 2: past, 3: past, 4: FAR_OFF, 5: str(past), 6: {past}, 7: FAR_OFF}
        self.put(*({"sk": sk, "colour": "red", "until": until} for sk, until in times.items()))
        self.switch(True)
        self.put({"sk": 8, "colour": "red", "until": past})
        self.tables.update_item(**self.at(2), **saying({"t": FAR_OFF}, Update="SET #until = :t"))
        self.tables.update_item(**self.at(3), **saying(Update="REMOVE #until"))
        self.tables.update_item(**self.at(4), **saying({"t": past + Decimal("0.5")}, Update="SET #until = :t"))
        self.tables.delete_item(**self.at(7))
        self.maintain()
        self.assertEqual(self.sort_keys("query", **BY_COLOUR), [2, 3, 5, 6])
        self.assertCountEqual(self.sort_keys("scan"), [2, 3, 5, 6])
        service = {"Type": "Service", "PrincipalId": "dynamodb.amazonaws.com"}
        self.assertCountEqual([(plain(record["dynamodb"]["OldImage"])["sk"], record.get("userIdentity"))
                               for record in self.server.records(self.arn) if record["eventName"] == "REMOVE"],
                              [(1, service), (4, service), (7, None), (8, service)])
        self.verify()

    def test_the_server_does_its_own_housekeeping(self):
        self.switch(True)
        self.put({"sk": 1, "until": self.past})
        self.assertIsNotNone(self.get(1))
        with self.db.start("serve-dynamodb", "--port", 0, "--housekeeping-ms", 10):
            deadline = time.monotonic() + TIMEOUT_SECONDS
            while self.get(1):
                self.assertLess(time.monotonic(), deadline)


if __name__ == "__main__":
    unittest.main()
