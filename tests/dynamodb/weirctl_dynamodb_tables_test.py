"""The table operations as boto3 sees them, and what the server refuses."""

import contextlib
import http.client
import signal
import socket
import unittest
import zlib
from pathlib import Path

from dynamodb_harness import CONTENT_TYPE, NOT_FOUND, Server, ServerTest, key

LIST_TABLES = "DynamoDB_20120810.ListTables"
ONE = {":v": {"N": "1"}}


class Items(ServerTest):
    def setUp(self):
        self.table, self.arn = self.server.create("NEW_IMAGE")
        self.at = {"TableName": self.table, "Key": key("a")}

    def item(self):
        return self.tables.get_item(**self.at, ConsistentRead=True).get("Item")

    def test_tables_are_described_and_listed(self):
        shape = {"KeySchema": [{"AttributeName": "b", "KeyType": "HASH"}, {"AttributeName": "n", "KeyType": "RANGE"}],
                 "AttributeDefinitions": [{"AttributeName": "b", "AttributeType": "B"},
                                          {"AttributeName": "n", "AttributeType": "N"}]}
        name, arn = self.server.create("KEYS_ONLY", **shape, BillingMode="PROVISIONED",
                                       ProvisionedThroughput={"ReadCapacityUnits": 3, "WriteCapacityUnits": 4})
        self.tables.get_waiter("table_exists").wait(TableName=name, WaiterConfig={"MaxAttempts": 1})
        table = self.tables.describe_table(TableName=name)["Table"]
        self.assertEqual({member: table[member] for member in shape}, shape)
        self.assertEqual(table["ProvisionedThroughput"]["WriteCapacityUnits"], 4)
        self.tables.put_item(TableName=name, Item={"b": {"B": b"\0\xff"}, "n": {"N": "1.50"}, "x": {"S": "x"}})
        self.assertEqual(self.server.records(arn)[0]["dynamodb"]["Keys"], {"b": {"B": b"\0\xff"}, "n": {"N": "1.5"}})
        pages = self.tables.get_paginator("list_tables").paginate(PaginationConfig={"PageSize": 1})
        names = [name for page in pages for name in page["TableNames"]]
        self.assertEqual(names, sorted({name, self.table, *names}))
        self.failure(self.server.create, "ResourceInUseException", TableName=name)
        self.failure(self.tables.put_item, NOT_FOUND, TableName="never", Item=key("a"))

    def test_every_type_and_all_38_digits_come_back(self):
        digits = "1234567890123456789012345678901234567"
        item = key("a") | {
            "n": {"N": digits + "8"}, "f": {"N": "-0.000" + digits + "1"}, "b": {"B": b"\0\xff"}, "t": {"BOOL": False},
            "z": {"NULL": True}, "ss": {"SS": ["", "é"]}, "ns": {"NS": ["1", digits]}, "bs": {"BS": [b"a"]},
            "l": {"L": [{"M": {}}, {"L": []}, {"S": ""}]}, "m": {"M": {"$SS": {"N": "0.1"}}}}
        self.tables.put_item(TableName=self.table, Item=item)
        self.assertEqual(self.item(), item)
        self.assertEqual(self.server.records(self.arn)[0]["dynamodb"]["NewImage"], item)
        answer = self.tables.update_item(**self.at, UpdateExpression="ADD n :v", ExpressionAttributeValues=ONE,
                                         ReturnValues="UPDATED_NEW")
        self.assertEqual(answer["Attributes"], {"n": {"N": digits + "9"}})
        deep = {"S": "x"}
        for _ in range(32):
            deep = {"L": [deep]}
        for bad in {"N": digits + "89"}, {"N": "x"}, {"SS": []}, {"NS": ["1", "1.0"]}, {"NULL": False}, {}, deep:
            self.failure(self.tables.put_item, TableName=self.table, Item=key("a") | {"bad": bad})

    def test_updates_in_both_forms(self):
        self.tables.update_item(**self.at)
        self.assertEqual(self.item(), key("a"))
        self.tables.update_item(**self.at, AttributeUpdates={
            "gone": {"Value": {"S": "x"}}, "n": {"Action": "ADD", "Value": {"N": "2"}},
            "s": {"Value": {"SS": ["x", "y"]}}})
        self.tables.update_item(
            **self.at, UpdateExpression="set #k=:v, n = if_not_exists(n, :v) REMOVE gone, never DELETE s :x",
            ConditionExpression="(attribute_exists(id) AND attribute_not_exists(#k)) and n = :two",
            ExpressionAttributeNames={"#k": "a.b"},
            ExpressionAttributeValues=ONE | {":x": {"SS": ["x"]}, ":two": {"N": "2.0"}})
        self.tables.update_item(**self.at, AttributeUpdates={"none": {"Action": "DELETE"}})
        self.refuses(self.tables.delete_item, "The conditional request failed", "ConditionalCheckFailedException",
                     **self.at, ConditionExpression="attribute_not_exists(id)")
        self.assertEqual(self.tables.delete_item(**self.at, ReturnValues="ALL_OLD")["Attributes"],
                         key("a") | {"a.b": {"N": "1"}, "n": {"N": "2"}, "s": {"SS": ["y"]}})
        self.assertEqual([record["eventName"] for record in self.server.records(self.arn)],
                         ["INSERT", "MODIFY", "MODIFY", "REMOVE"])

    def test_what_is_not_implemented_is_refused_by_name(self):
        for operation, feature in [("ExecuteStatement", "PartiQL"), ("CreateBackup", "backups"),
                                   ("CreateGlobalTable", "global tables"), ("DescribeLimits", "metering")]:
            target = "DynamoDB_20120810." + operation
            self.refuses_plain(target, {}, f"The operation '{target}' is not supported: this server has no {feature}",
                               "UnknownOperationException")
        self.server.create(TableClass="STANDARD", SSESpecification={"Enabled": False})
        self.refuses_naming(self.server.create, "TableClass", TableClass="STANDARD_INFREQUENT_ACCESS")
        self.refuses_naming(self.server.create, "SSESpecification", SSESpecification={"Enabled": True})
        self.refuses_naming(self.tables.update_table, "ReplicaUpdates", TableName=self.table,
                            ReplicaUpdates=[{"Create": {"RegionName": "eu-west-1"}}])

    def test_a_bad_update_changes_nothing(self):
        for expression, part in [("SET a.b = :v", "document path"), ("SET a = a + :v", "does not exist"),
                                 ("SET a = :v,", "<EOF>"), ("SET a = :w", ":w"), ("SET #a = :v", "#a"),
                                 ("REMOVE a", "unused"), ("", "empty"), ("SET a = :v REMOVE a", "overlap"),
                                 ("SET id = :v", "part of the key")]:
            self.refuses_naming(self.tables.update_item, part, **self.at, UpdateExpression=expression,
                                ExpressionAttributeValues=ONE)
        self.assertIsNone(self.item())

    def test_an_update_cannot_nest_an_item_past_32_levels(self):
        deep = {"M": {}}
        for _ in range(31):
            deep = {"M": {"k": deep}}
        self.tables.put_item(TableName=self.table, Item=key("a") | {"m": deep})
        self.tables.update_item(**self.at, UpdateExpression="SET n = m")
        self.refuses(self.tables.update_item, "Nesting Levels have exceeded supported limits", **self.at,
                     UpdateExpression="SET m.k = m")

    def test_batches_and_a_paged_scan(self):
        puts = [{"PutRequest": {"Item": key(str(number))}} for number in range(26)]
        self.refuses_naming(self.tables.batch_write_item, "Too many", RequestItems={self.table: puts})
        self.refuses_naming(self.tables.batch_write_item, "duplicates", RequestItems={self.table: puts[:1] * 2})
        self.assertEqual(self.tables.batch_write_item(RequestItems={self.table: puts[:25]})["UnprocessedItems"], {})
        self.tables.batch_write_item(RequestItems={self.table: [
            puts[0], *({"DeleteRequest": {"Key": key(name)}} for name in ("1", "10", "missing"))]})
        self.assertEqual(len(self.server.records(self.arn)), 27)
        pages = list(self.tables.get_paginator("scan").paginate(TableName=self.table, Limit=10))
        self.assertEqual([page["Count"] for page in pages], [10, 10, 3])
        self.assertCountEqual([item for page in pages for item in page["Items"]],
                              [key(str(number)) for number in range(25) if number not in (1, 10)])

    def test_large_items_are_paged_by_bytes(self):
        for name in "abcde":
            self.tables.put_item(TableName=self.table, Item=key(name * 2048) | {"v": {"S": "x" * 400_000}})
        pages = self.tables.get_paginator("scan").paginate(TableName=self.table, Select="COUNT")
        self.assertEqual([page["Count"] for page in pages], [3, 2])

    def test_a_transaction_is_whole_and_gives_every_reason(self):
        def action(kind, name, **more):
            return {kind: {"TableName": self.table, "Item" if kind == "Put" else "Key": key(name), **more}}

        def reasons(*actions):
            answer = self.failure(self.tables.transact_write_items, "TransactionCanceledException",
                                  TransactItems=actions)
            return [reason["Code"] for reason in answer["CancellationReasons"]]

        exists = {"ConditionExpression": "attribute_exists(id)"}
        count = action("Update", "a", UpdateExpression="ADD n :v", ExpressionAttributeValues=ONE)
        self.assertEqual(reasons(action("Delete", "b", **exists), count, action("ConditionCheck", "c", **exists)),
                         ["ConditionalCheckFailed", "None", "ConditionalCheckFailed"])
        self.assertEqual(self.server.records(self.arn), [])
        for _ in range(2):
            self.tables.transact_write_items(TransactItems=[count, action("Put", "b")], ClientRequestToken="once")
        self.failure(self.tables.transact_write_items, "IdempotentParameterMismatchException", TransactItems=[count],
                     ClientRequestToken="once")
        mismatch = action("Update", "a", UpdateExpression="ADD n :v", ExpressionAttributeValues={":v": {"SS": ["x"]}})
        self.assertEqual(reasons(action("Put", "c"), mismatch), ["None", "ValidationError"])
        unknown = action("Update", "b", UpdateExpression="SET n = absent")
        self.assertEqual(reasons(mismatch, action("Put", "c"), unknown), ["ValidationError", "None", "ValidationError"])
        self.assertEqual(reasons(action("Put", "c"), action("Delete", "d", **exists), unknown),
                         ["None", "ConditionalCheckFailed", "ValidationError"])
        self.refuses_naming(self.tables.transact_write_items, "multiple operations", TransactItems=[count, count])
        self.assertEqual((self.item()["n"], len(self.server.records(self.arn))), ({"N": "1"}, 2))


class Transport(ServerTest):
    def status(self, headers=(), body=b"{}", **more):
        return self.server.post(LIST_TABLES, body, headers, **more)[0]

    def exchange(self, request):
        """All that the server answers to raw bytes, until it closes the connection."""
        with socket.create_connection(("127.0.0.1", self.server.port), timeout=60) as connection:
            connection.sendall(request.encode())
            return b"".join(iter(lambda: connection.recv(65536), b""))

    @unittest.skipUnless(Path("/proc/net/tcp").exists(), "needs Linux's table of sockets")
    def test_it_listens_on_loopback_only(self):
        rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
        self.assertEqual([row[1] for row in rows if row[1].endswith(f":{self.server.port:04X}") and row[3] == "0A"],
                         [f"0100007F:{self.server.port:04X}"])

    def test_other_hosts_and_content_types_are_refused(self):
        for host in "localhost", f"localhost:{self.server.port}", "127.0.0.1":
            self.assertEqual(self.status({"Host": host}), 200)
        for host in "example.test", "localhost.example.test:80", "127.0.0.1.example.test", "127.0.0.12", "":
            self.assertEqual(self.status({"Host": host}), 403)
        for content_type in "text/plain", "application/json", f"text/plain; {CONTENT_TYPE}":
            self.assertEqual(self.status({"Content-Type": content_type}), 415)
        self.assertEqual(self.status({"Content-Type": f"{CONTENT_TYPE}; charset=utf-8"}), 200)

    def test_a_body_is_bounded(self):
        self.assertEqual(self.status(body=b"{}".ljust(100_000)), 200)
        self.assertEqual(self.status(body=b"{}".ljust((16 << 20) + 1)), 413)
        for start, status in [("GET / HTTP/1.1", b"405"), ("POST / HTTP/1.1\r\nTransfer-Encoding: chunked", b"411"),
                              ("POST / HTTP/1.1\r\nContent-Length: 9\r\nContent-Encoding: gzip", b"415")]:
            self.assertEqual(self.exchange(f"{start}\r\nHost: localhost\r\n\r\n").split()[1], status)

    def connection(self):
        connection = http.client.HTTPConnection("127.0.0.1", self.server.port, timeout=60)
        return self.enterContext(contextlib.closing(connection))

    def ask(self, connection, body=b"{}"):
        connection.request("POST", "/", body, {"Content-Type": CONTENT_TYPE, "X-Amz-Target": LIST_TABLES})
        response = connection.getresponse()
        self.assertEqual(response.headers["x-amz-crc32"], str(zlib.crc32(response.read())))
        return response

    def test_a_connection_serves_many_requests_and_each_has_its_id(self):
        connection = self.connection()
        connection.connect()
        connected = connection.sock
        ids = {self.ask(connection, body).headers["x-amzn-RequestId"] for body in [b"{}", b"["] * 60}
        self.assertEqual(len(ids), 120)
        self.assertIs(connection.sock, connected)

    def test_resting_connections_make_way(self):
        for _ in range(270):
            self.connection().connect()
        self.assertEqual(self.ask(self.connection()).status, 200)

    def test_the_body_of_a_refused_request_is_not_taken_for_another(self):
        def request(host, body, more=""):
            return (f"POST / HTTP/1.1\r\nHost: {host}\r\nContent-Type: {CONTENT_TYPE}\r\n{more}"
                    f"X-Amz-Target: {LIST_TABLES}\r\nContent-Length: {len(body)}\r\n\r\n{body}")

        last = request("localhost", "{}", "Connection: close\r\n")
        self.assertEqual(self.exchange(request("localhost", "{}") + last).count(b"TableNames"), 2)
        self.assertEqual(self.exchange(request("example.test", last)).count(b"HTTP/1.1"), 1)

    def test_a_bad_body_is_a_client_error(self):
        for body in b"", b"[]", b"{", b'{"Limit":"1"}', b'{"Limit":1e999}', b'{"\xff":1}', b"{}\0", b"[" * 100_000:
            self.assertEqual(self.status(body=body), 400, body[:20])

    def test_another_account_sees_nothing_and_a_signal_stops_the_server(self):
        table, arn = self.server.create("KEYS_ONLY")
        self.assertIn("cannot listen", self.db.error("serve-dynamodb", "--port", self.server.port))
        with self.db.start("serve-dynamodb", "--port", 0, "--account", "42", "--region", "eu-west-1") as process:
            other = Server(process)
            self.assertEqual(other.streams.list_streams()["Streams"], [])
            self.failure(other.streams.describe_stream, "AccessDeniedException", StreamArn=arn)
            self.assertIn(":eu-west-1:42:", other.create("KEYS_ONLY", TableName=table)[1])
            process.send_signal(signal.SIGTERM)
            self.assertEqual(process.wait(60), 0)


if __name__ == "__main__":
    unittest.main()
