"""Batch and transactional reads, tags, the framing of answers, and an application on boto3's resource layer."""

import concurrent.futures
import contextlib
import http.client
import unittest
import zlib
from decimal import Decimal

from boto3.dynamodb.conditions import Attr, Key

from dynamodb_harness import CONFIG, CONTENT_TYPE, INVALID, NOT_FOUND, SESSION
from table_support import CONDITION_FAILED, TableTest, definitions, index, key_schema, plain, saying, typed

TABLES = "DynamoDB_20120810."


class Calls(TableTest):
    def setUp(self):
        self.create()
        self.put({"sk": 1, "n": 10}, {"sk": 2, "n": 0})

    def keys(self, *sort_keys):
        return {"Keys": [self.at(sk)["Key"] for sk in sort_keys]}

    def test_a_batch_reads_several_tables_each_with_its_projection(self):
        first, second, empty = self.table, self.create(), self.create()
        self.tables.put_item(TableName=second, Item=typed({"pk": "p", "sk": 1, "n": 7}))
        answer = self.tables.batch_get_item(RequestItems={
            first: self.keys(*range(98)) | saying(Projection="#n") | {"ConsistentRead": True},
            second: self.keys(1) | {"AttributesToGet": ["sk", "n"]}, empty: self.keys(1)})
        self.assertCountEqual(map(plain, answer["Responses"].pop(first)), [{"n": 10}, {"n": 0}])
        self.assertEqual((answer["Responses"], answer["UnprocessedKeys"]),
                         ({second: [typed({"sk": 1, "n": 7})], empty: []}, {}))

    def test_bad_batches(self):
        self.refuses_each(self.tables.batch_get_item, [({"RequestItems": items}, message) for items, message in [
            ({self.table: self.keys(1, Decimal("1.0"))}, "Provided list of item keys contains duplicates"),
            ({self.table: {"Keys": [typed({"pk": "p"})]}}, "The provided key element does not match the schema"),
            ({self.table: self.keys()}, "...Member must have length greater than or equal to 1"),
            ({self.table: self.keys(*range(51)), self.create(): self.keys(*range(50))},
             "Too many items requested for the BatchGetItem call")]])
        self.failure(self.tables.batch_get_item, NOT_FOUND, RequestItems={"never": self.keys(1)})

    def test_a_transaction_reads_in_the_order_asked(self):
        gets = [{"Get": self.at(2) | saying(Projection="#n")}, {"Get": self.at(3)}, {"Get": self.at(1)}]
        self.assertEqual(self.tables.transact_get_items(TransactItems=gets)["Responses"],
                         [{"Item": typed({"n": 0})}, {}, {"Item": typed(self.get(1))}])
        self.refuses_each(self.tables.transact_get_items, [
            ({"TransactItems": gets[:1] * 2}, "Transaction request cannot include multiple operations on one item"),
            ({"TransactItems": [{"Get": self.at(sk)} for sk in range(101)]},
             "...Member must have length less than or equal to 100")])

    def test_a_transaction_never_reads_half_of_another(self):
        here = self.at(1)
        self.create()
        self.put({"sk": 1, "n": 0})
        moves = [{"Update": at | saying({"v": step}, Update="SET n = n + :v")}
                 for at, step in ((here, -1), (self.at(1), 1))]
        gets = [{"Get": at} for at in (here, *map(self.at, range(2, 20)), self.at(1))]
        with concurrent.futures.ThreadPoolExecutor() as pool:
            writing = pool.submit(lambda: [self.tables.transact_write_items(TransactItems=moves) for _ in range(30)])
            while True:
                is_last = writing.done()
                answers = self.tables.transact_get_items(TransactItems=gets)["Responses"]
                amounts = [plain(answer["Item"])["n"] for answer in answers if answer]
                self.assertEqual(sum(amounts), 10)
                if is_last:
                    break
        self.assertEqual((len(writing.result()), amounts), (30, [-20, 30]))

    def test_a_transaction_holds_at_most_4_mb(self):
        puts = [{"Put": {"TableName": self.table, "Item": typed({"pk": "p", "sk": sk, "v": "x" * 400_000})}}
                for sk in range(10, 21)]
        self.refuses_naming(self.tables.transact_write_items, "4 MB", TransactItems=puts)
        self.assertEqual(self.describe()["ItemCount"], 2)
        self.tables.transact_write_items(TransactItems=puts[:10])

    def test_a_failed_condition_can_return_the_item(self):
        failing = {"ConditionExpression": "attribute_exists(absent)"}
        returning = failing | {"ReturnValuesOnConditionCheckFailure": "ALL_OLD"}
        item = typed(self.get(1))
        # Debian's boto3 knows the member only within a transaction.
        for operation, request, expected in [
                ("PutItem", {"TableName": self.table, "Item": self.at()["Key"]} | returning, item),
                ("UpdateItem", self.at() | returning, item), ("DeleteItem", self.at() | returning, item),
                ("DeleteItem", self.at(3) | returning, None), ("DeleteItem", self.at() | failing, None)]:
            status, body = self.server.post(TABLES + operation, request)
            self.assertEqual((status, body["__type"].split("#")[1]), (400, CONDITION_FAILED))
            self.assertEqual(body.get("Item"), expected)
        answer = self.failure(self.tables.transact_write_items, "TransactionCanceledException", TransactItems=[
            {"ConditionCheck": self.at(1) | returning}, {"Delete": self.at(2) | failing}])
        self.assertEqual([reason.get("Item") for reason in answer["CancellationReasons"]], [item, None])

    def test_tags_belong_to_one_table(self):
        def tags(**pairs):
            return [{"Key": name, "Value": value} for name, value in pairs.items()]

        def listed():
            pages = self.tables.get_paginator("list_tags_of_resource").paginate(ResourceArn=arn)
            return [tag for page in pages for tag in page["Tags"]]

        self.create("KEYS_ONLY", Tags=tags(a="1", b="2"))
        arn = self.describe()["TableArn"]
        self.tables.tag_resource(ResourceArn=arn, Tags=tags(b="", c="3"))
        self.tables.untag_resource(ResourceArn=arn, TagKeys=["a", "absent"])
        self.failure(self.tables.tag_resource, ResourceArn=arn, Tags=tags(**{f"k{n}": "" for n in range(49)}))
        self.assertCountEqual(listed(), tags(b="", c="3"))
        self.assertEqual(self.describe()["LatestStreamArn"], self.arn)
        self.failure(self.tables.list_tags_of_resource, ResourceArn="junk")
        self.failure(self.tables.tag_resource, "AccessDeniedException", Tags=tags(a="1"),
                     ResourceArn=arn.replace(":123456789012:", ":210987654321:"))
        self.tables.delete_table(TableName=self.table)
        self.failure(self.tables.tag_resource, NOT_FOUND, ResourceArn=arn, Tags=tags(a="1"))
        self.create(TableName=self.table)
        self.assertEqual(listed(), [])

    def test_impossible_throughput_is_refused(self):
        def units(count):
            return {"ProvisionedThroughput": {"ReadCapacityUnits": count, "WriteCapacityUnits": 1}}

        cases = [(units(0), "...Member must have value greater than or equal to 1"),
                 (units(2**62), "Given value 4611686018427387904 for ReadCapacityUnits is out of bounds"),
                 (units(1) | {"BillingMode": "PAY_PER_REQUEST"}, INVALID + "Neither ReadCapacityUnits nor "
                  "WriteCapacityUnits can be specified when BillingMode is PAY_PER_REQUEST"),
                 ({}, INVALID + "...must ...be specified when BillingMode is PROVISIONED")]
        self.refuses_each(self.create, cases, BillingMode="PROVISIONED")
        self.refuses_each(self.tables.update_table, cases, TableName=self.table, BillingMode="PROVISIONED")

    def test_what_stays_out_is_refused_by_name(self):
        for name in ["ExecuteStatement", "BatchExecuteStatement", "ExecuteTransaction", "CreateBackup", "ListBackups",
                     "RestoreTableToPointInTime", "UpdateContinuousBackups", "CreateGlobalTable", "DescribeLimits"]:
            status, body = self.server.post(TABLES + name, {})
            self.assertEqual(status, 400)
            self.assertIn(name, body["message"])
        self.refuses_naming(self.tables.update_table, "ReplicaUpdates", TableName=self.table,
                            ReplicaUpdates=[{"Create": {"RegionName": "eu-west-1"}}])

    def test_a_start_arn_without_an_account_is_a_place_like_any_other(self):
        self.create("KEYS_ONLY")
        later = self.arn.replace(self.table, "zzz")
        self.assertEqual(*(self.streams.list_streams(ExclusiveStartStreamArn=arn)["Streams"]
                           for arn in (later, later.replace("123456789012", ""))))

    def test_answers_have_a_checksum_and_an_id_and_share_a_connection(self):
        ids, sockets = set(), set()
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.server.port, timeout=60)) as connection:
            for operation, status in [("ListTables", 200), ("GetItem", 400), ("Unknown", 400)] * 5:
                headers = {"Content-Type": CONTENT_TYPE, "X-Amz-Target": TABLES + operation}
                connection.request("POST", "/", "{}", headers)
                sockets.add(connection.sock)
                answer = connection.getresponse()
                self.assertEqual(answer.status, status)
                self.assertEqual(answer.headers["x-amz-crc32"], str(zlib.crc32(answer.read())))
                ids.add(answer.headers["x-amzn-RequestId"])
        self.assertEqual((len(ids), len(sockets)), (15, 1))


class Resource(TableTest):
    def test_an_application_runs(self):
        service = SESSION.resource("dynamodb", endpoint_url=self.tables.meta.endpoint_url, config=CONFIG)
        orders = service.create_table(
            TableName="orders", KeySchema=key_schema("user", "number"), BillingMode="PAY_PER_REQUEST",
            AttributeDefinitions=definitions(user="S", number="N", status="S"),
            GlobalSecondaryIndexes=[index("by_status", "status", "number")])
        orders.wait_until_exists(WaiterConfig={"MaxAttempts": 1})
        with orders.batch_writer() as writer:
            for number in range(30):
                writer.put_item({"user": "ab"[number % 2], "number": number, "status": "open", "tags": {"new"},
                                 "lines": [{"price": Decimal(number) / 4}]})
        key = {"user": "a", "number": 4}
        pay = {"Key": key, "ConditionExpression": Attr("status").eq("open") & Attr("lines").size().lt(2),
               "UpdateExpression": "SET #s = :s, #l[0].price = #l[0].price - :off ADD tags :t",
               "ExpressionAttributeNames": {"#s": "status", "#l": "lines"},
               "ExpressionAttributeValues": {":s": "paid", ":off": Decimal("0.01"), ":t": {"paid"}}}
        orders.update_item(**pay)
        with self.assertRaises(service.meta.client.exceptions.ConditionalCheckFailedException):
            orders.update_item(**pay)
        paid = key | {"status": "paid", "tags": {"new", "paid"}, "lines": [{"price": Decimal("0.99")}]}
        self.assertEqual(orders.query(IndexName="by_status", KeyConditionExpression=Key("status").eq("paid"))["Items"],
                         [paid])
        pages = service.meta.client.get_paginator("query").paginate(
            TableName="orders", KeyConditionExpression=Key("user").eq("a") & Key("number").between(2, 12),
            FilterExpression=~Attr("tags").contains("paid") & (Attr("lines[0].price").lt(2) | Attr("x").exists()),
            ScanIndexForward=False, PaginationConfig={"PageSize": 2})
        self.assertEqual([item["number"] for page in pages for item in page["Items"]], [6, 2])
        self.assertEqual(orders.scan(FilterExpression=Attr("status").is_in(["paid", "sent"]))["Items"], [paid])
        answer = service.batch_get_item(RequestItems={"orders": {"Keys": [key]}})
        self.assertEqual(answer["Responses"], {"orders": [paid]})
        orders.reload()
        self.assertEqual((orders.item_count, [table.name for table in service.tables.all()]), (30, ["orders"]))
        orders.delete()
        orders.wait_until_not_exists(WaiterConfig={"MaxAttempts": 1})


if __name__ == "__main__":
    unittest.main()
