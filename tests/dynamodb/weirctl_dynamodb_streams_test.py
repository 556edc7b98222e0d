"""The four stream operations and a stream's lifecycle, as boto3 sees them."""

import base64
import time
import unittest

from dynamodb_harness import INVALID, NOT_FOUND, Server, ServerTest, constraint, edited, enabled, key

STREAMS = "DynamoDBStreams_20120810."
NO_STREAM = "Requested resource not found: Stream does not exist"
NO_SHARD = "Requested resource not found: Shard does not exist"
AT_LEAST_1 = constraint("limit", "have value greater than or equal to 1")


def numbers(records):
    return [record["dynamodb"]["SequenceNumber"] for record in records]


class Lifecycle(ServerTest):
    def test_a_record_has_the_members_of_the_service(self):
        table, arn = self.server.create("NEW_AND_OLD_IMAGES")
        self.assertRegex(arn, rf"^arn:aws:dynamodb:us-east-1:123456789012:table/{table}/stream/[-\d]+T[:\d]+\.\d{{3}}$")
        named = key("Fred") | {"name": {"S": "Fred"}}
        for item in key("Fred"), named, named:
            self.tables.put_item(TableName=table, Item=item)
        self.tables.delete_item(TableName=table, Key=key("Fred"))
        records = self.server.records(arn)
        self.assertEqual(records, self.server.records(arn))
        self.assertEqual(len({record.pop("eventID") for record in records}), 3)
        for record in records:
            self.assertRegex(record["dynamodb"].pop("SequenceNumber"), r"^[1-9]\d{20,39}$")
            self.assertEqual(record["dynamodb"].pop("ApproximateCreationDateTime").microsecond, 0)
        self.assertEqual(records, [
            {"eventName": name, "eventVersion": "1.1", "eventSource": "aws:dynamodb", "awsRegion": "us-east-1",
             "dynamodb": {"Keys": key("Fred"), "StreamViewType": "NEW_AND_OLD_IMAGES", "SizeBytes": size, **images}}
            for name, size, images in [("INSERT", 12, {"NewImage": key("Fred")}),
                                       ("MODIFY", 26, {"OldImage": key("Fred"), "NewImage": named}),
                                       ("REMOVE", 20, {"OldImage": named})]])

    def test_disable_enable_delete_and_create_again(self):
        table, first = self.server.create("NEW_IMAGE")
        iterators = [self.server.iterator(first, shard) for shard in self.server.shards(first)]
        self.assertEqual((len(iterators), self.server.describe(first)["StreamStatus"]), (4, "ENABLED"))
        self.tables.put_item(TableName=table, Item=key("first"))
        changed = self.tables.update_table(TableName=table, StreamSpecification={"StreamEnabled": False})
        self.assertNotIn("StreamSpecification", changed["TableDescription"])
        self.assertEqual(changed["TableDescription"]["LatestStreamArn"], first)
        self.tables.put_item(TableName=table, Item=key("between"))
        changed = self.tables.update_table(TableName=table, StreamSpecification=enabled("KEYS_ONLY"))
        second = changed["TableDescription"]["LatestStreamArn"]
        self.tables.put_item(TableName=table, Item=key("second"))

        closed = self.server.describe(first)
        self.assertEqual((closed["StreamStatus"], closed["StreamViewType"]), ("DISABLED", "NEW_IMAGE"))
        for shard, iterator in zip(closed["Shards"], iterators):
            self.assertRegex(shard["ShardId"], r"^shardId-\d{20}-[0-9a-f]{8}$")
            page, bounds = self.streams.get_records(ShardIterator=iterator), shard["SequenceNumberRange"]
            self.assertNotIn("NextShardIterator", page)
            self.assertEqual([bounds["StartingSequenceNumber"], *numbers(page["Records"])][-1],
                             bounds["EndingSequenceNumber"])

        self.tables.delete_table(TableName=table)
        self.failure(self.tables.describe_table, NOT_FOUND, TableName=table)
        self.assertEqual(self.server.describe(second)["StreamStatus"], "DISABLED")
        _, third = self.server.create("KEYS_ONLY", TableName=table)
        self.tables.put_item(TableName=table, Item=key("third"))
        for arn, name in (first, "first"), (second, "second"), (third, "third"):
            self.assertEqual([record["dynamodb"]["Keys"] for record in self.server.records(arn)], [key(name)])
        listed = self.streams.list_streams(TableName=table)
        self.assertEqual([stream["StreamArn"] for stream in listed["Streams"]], [third, second, first])
        self.assertNotIn("LastEvaluatedStreamArn", listed)
        page = self.streams.list_streams(TableName=table, Limit=2, ExclusiveStartStreamArn=third)
        self.assertEqual(page["LastEvaluatedStreamArn"], first)
        self.assertEqual(self.streams.list_streams(TableName=table, ExclusiveStartStreamArn=first)["Streams"], [])

    def test_refused_changes_change_nothing(self):
        on, arn = self.server.create("KEYS_ONLY")
        off, none = self.server.create(StreamSpecification={"StreamEnabled": False})
        self.assertIsNone(none)
        self.refuses(self.server.create, INVALID + "Table is being created with a stream enabled, UpdateViewType is "
                     "required", StreamSpecification={"StreamEnabled": True})
        billing = {"BillingMode": "PAY_PER_REQUEST"}
        index = {"GlobalSecondaryIndexUpdates": [{"Create": {
            "IndexName": "by-x", "KeySchema": [{"AttributeName": "x", "KeyType": "HASH"}], "Projection": {}}}]}
        defined = {"AttributeDefinitions": [{"AttributeName": "x", "AttributeType": "S"}]}
        for table, specification, more, message in [
            (on, enabled(), {}, f"Table already has an enabled stream: TableName: {on}"),
            (on, enabled(), billing, f"Table already has an enabled stream: TableName: {on}"),
            (off, {"StreamEnabled": False}, {}, f"Table has no stream to disable: TableName: {off}"),
            (on, {"StreamEnabled": True}, {}, INVALID + "If stream is being enabled then UpdateViewType is required"),
            (off, enabled() | {"StreamEnabled": False}, {},
             INVALID + "If stream is being disabled, then UpdateViewType must not be specified"),
            (off, {"StreamViewType": "KEYS_ONLY"}, {}, "1 validation error detected: Value null at "
             "'streamSpecification.streamEnabled' failed to satisfy constraint: Member must not be null"),
            (off, enabled(), billing, INVALID + "You cannot modify stream status while updating table IOPS"),
            (off, enabled(), index | defined,
             INVALID + "You cannot create or delete index while changing stream status"),
            (off, enabled(), index, INVALID + "AttributeDefinitions is not specified for index: by-x"),
        ]:
            self.refuses(self.tables.update_table, message, TableName=table, StreamSpecification=specification, **more)
        self.failure(self.tables.update_table, TableName=off, StreamSpecification=enabled("ALL"))
        self.refuses_plain("DynamoDB_20120810.UpdateTable",
                           {"TableName": off, "StreamSpecification": enabled(), "DeletionProtectionEnabled": True},
                           INVALID + "DeletionProtection modification must be the only operation in the request")
        self.assertNotIn("LatestStreamArn", self.tables.describe_table(TableName=off)["Table"])
        self.assertEqual(self.tables.update_table(TableName=on, **billing)["TableDescription"]["LatestStreamArn"], arn)

    def test_a_reader_that_maintenance_overtakes_is_told(self):
        with self.db.start("serve-dynamodb", "--port", 0, "--account", "7", "--shards", 1, "--retention", 1) as process:
            server = Server(process)
            table, arn = server.create("KEYS_ONLY")
            [shard] = server.shards(arn)
            iterator = server.iterator(arn, shard)
            server.tables.put_item(TableName=table, Item=key("a"))
            [number] = numbers(server.read(iterator))
            time.sleep(1.1)  # the retention, by a clock that weirctl does not let a test set
            self.db.output("maintain", "--namespace", "7")
            self.assertEqual(server.records(arn), [])
            message, code = "The data you are trying to access has been trimmed", "TrimmedDataAccessException"
            self.refuses(server.streams.get_records, message, code, ShardIterator=iterator)
            self.refuses(server.iterator, message, code, arn=arn, shard=shard, kind="AT_SEQUENCE_NUMBER",
                         SequenceNumber=number)


class Reading(ServerTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.table, cls.arn = cls.server.create("NEW_IMAGE")
        for value in range(5):
            cls.tables.put_item(TableName=cls.table, Item=key("a") | {"v": {"N": str(value)}})
        cls.numbers = numbers(cls.server.records(cls.arn))
        cls.shard, cls.idle, *_ = sorted(cls.server.shards(cls.arn), reverse=True,
                                         key=lambda shard: len(cls.server.read(cls.server.iterator(cls.arn, shard))))
        cls.token = cls.server.iterator(cls.arn, cls.shard)
        cls.start = {"StreamArn": cls.arn, "ShardId": cls.shard}

    def test_iterator_types_and_pages(self):
        def read(*kind, **more):
            return numbers(self.server.read(self.server.iterator(self.arn, self.shard, *kind, **more)))

        [shard] = [shard for shard in self.server.describe(self.arn)["Shards"] if shard["ShardId"] == self.shard]
        start = shard["SequenceNumberRange"]["StartingSequenceNumber"]
        self.assertEqual(read("AT_SEQUENCE_NUMBER", SequenceNumber=start), self.numbers)
        self.assertEqual(read("AT_SEQUENCE_NUMBER", SequenceNumber=self.numbers[2]), self.numbers[2:])
        self.assertEqual(read("AFTER_SEQUENCE_NUMBER", SequenceNumber=self.numbers[2]), self.numbers[3:])
        self.assertEqual(read("LATEST"), [])
        for offset, expected in (-90_000, self.numbers), (0.9, []):
            _, body = self.server.post(STREAMS + "GetShardIterator", self.start | {
                "ShardIteratorType": "AT_TIMESTAMP", "Timestamp": time.time() + offset})
            self.assertEqual(numbers(self.server.read(body["ShardIterator"])), expected)
        token = self.token
        for expected in self.numbers[:2], self.numbers[2:4], self.numbers[4:], [], []:
            page = self.streams.get_records(ShardIterator=token, Limit=2)
            self.assertEqual(numbers(page["Records"]), expected)
            token = page["NextShardIterator"]

    def test_shards_are_paged(self):
        ids = self.server.shards(self.arn)
        self.assertEqual(ids, sorted(ids))
        self.assertEqual(self.server.describe(self.arn, Limit=2)["LastEvaluatedShardId"], ids[1])
        last = self.server.describe(self.arn, Limit=2, ExclusiveStartShardId=ids[1])
        self.assertEqual([shard["ShardId"] for shard in last["Shards"]], ids[2:])
        self.assertNotIn("LastEvaluatedShardId", last)
        self.assertEqual(self.server.describe(self.arn, ExclusiveStartShardId="z" * 28)["Shards"], [])

    def test_a_stream_arn_is_checked_in_order(self):
        swap = self.arn.replace
        for operation in self.streams.describe_stream, self.streams.get_shard_iterator:
            self.refuses(operation, "Invalid StreamArn")
            for arn in ["", "short", self.arn + "/", self.arn + "/x", self.arn.split("/stream")[0], swap(":aws:", "::"),
                        swap("123456789012", ""), swap(":aws:", ":aws-cn:"), swap("us-east-1", "US-EAST-1"),
                        swap("dynamodb", "kinesis")]:
                self.refuses(operation, "Invalid StreamArn", StreamArn=arn)
            self.refuses(operation, "Access is denied", "AccessDeniedException",
                         StreamArn=swap("us-east-1:123456789012", "eu-west-1:999999999999"))

    def test_list_streams_refusals(self):
        call = self.streams.list_streams
        self.refuses(call, AT_LEAST_1, Limit=0, ExclusiveStartStreamArn="short")
        self.refuses(call, INVALID + "Limit cannot be greater than the maximum allowed size: 100", Limit=101)
        self.refuses(call, constraint("exclusiveStartStreamArn", "have length greater than or equal to 37"),
                     ExclusiveStartStreamArn="short")
        self.refuses(call, "Invalid StreamArn", ExclusiveStartStreamArn=self.arn.replace("/stream/", "/index/"))
        self.refuses(call, INVALID + f"ExclusiveStartStreamArn provided is invalid: {self.arn}", TableName="other",
                     ExclusiveStartStreamArn=self.arn)
        self.assertEqual(call(TableName="never")["Streams"], [])
        self.assertEqual(call(ExclusiveStartStreamArn="arn:aws:dynamodb:us-east-1::table/zzz/stream/never")["Streams"],
                         call()["Streams"])
        anywhere = call(Limit=100, ExclusiveStartStreamArn="arn:far:away:moon-1:5:table/zzz/stream/never")
        self.assertIn(self.arn, [stream["StreamArn"] for stream in anywhere["Streams"]])

    def test_describe_stream_refusals(self):
        call, unknown = self.streams.describe_stream, self.arn + "0"
        self.refuses(call, f"Requested resource not found: Stream: {unknown} not found", NOT_FOUND, StreamArn=unknown)
        self.refuses(call, AT_LEAST_1, StreamArn=self.arn, Limit=0)
        self.refuses(call, INVALID + "Limit cannot be greater than the maximum: 100", StreamArn=self.arn, Limit=101)
        self.refuses(call, constraint("exclusiveStartShardId", "have length greater than or equal to 28"),
                     StreamArn=self.arn, ExclusiveStartShardId="x" * 27)
        for given, member, rule in [
            ({"ShardId": self.shard}, "type", "not be null"),
            ({"Type": "CHILD_SHARDS"}, "shardId", "not be null"),
            ({"Type": "ALL", "ShardId": self.shard}, "type", "satisfy enum value set: [CHILD_SHARDS]"),
            ({"Type": "CHILD_SHARDS", "ShardId": "x"}, "shardId", "have length greater than or equal to 28"),
        ]:
            self.refuses_plain(STREAMS + "DescribeStream", {"StreamArn": self.arn, "ShardFilter": given},
                               constraint(f"shardFilter.{member}", rule))

    def test_get_shard_iterator_refusals(self):
        call, number = self.streams.get_shard_iterator, self.numbers[0]
        self.refuses(call, "3 validation errors detected: " + "; ".join(
            constraint(*clause).split(": ", 1)[1] for clause in [
                ("sequenceNumber", "have length greater than or equal to 21"), ("shardIteratorType", "not be null"),
                ("shardId", "not be null")]), StreamArn=self.arn, SequenceNumber="1")
        needless = INVALID + "SequenceNumber should not be passed for this iterator type"
        for kind, more, message in [
            ("latest", {}, constraint("shardIteratorType", "satisfy enum value set: [AFTER_SEQUENCE_NUMBER, LATEST, "
                                      "AT_TIMESTAMP, AT_SEQUENCE_NUMBER, TRIM_HORIZON]")),
            ("LATEST", {"ShardId": "x" * 27}, constraint("shardId", "have length greater than or equal to 28")),
            ("LATEST", {"ShardId": "x" * 66}, constraint("shardId", "have length less than or equal to 65")),
            ("AT_SEQUENCE_NUMBER", {}, INVALID + "SequenceNumber cannot be null"),
            ("AFTER_SEQUENCE_NUMBER", {}, INVALID + "SequenceNumber cannot be null"),
            ("TRIM_HORIZON", {"SequenceNumber": number}, needless),
            *[("AT_SEQUENCE_NUMBER", {"SequenceNumber": bad}, "Invalid SequenceNumber for the shard")
              for bad in ("0" * 21, "x" * 21, "9" * 40, str(int(self.numbers[-1]) + 1))],
            ("AT_SEQUENCE_NUMBER", {"SequenceNumber": number[:-1] + "0", "ShardId": self.idle},
             "Invalid SequenceNumber for the shard"),
        ]:
            self.refuses(call, message, ShardIteratorType=kind, **self.start | more)
        self.refuses(call, NO_STREAM, NOT_FOUND, StreamArn=self.arn + "0", ShardId=self.shard,
                     ShardIteratorType="LATEST")
        self.refuses(call, NO_SHARD, NOT_FOUND, StreamArn=self.arn, ShardId="x" * 28, ShardIteratorType="LATEST",
                     SequenceNumber=number)

        no_time = INVALID + "Valid timestamp must be provided when the iterator type is AT_TIMESTAMP"
        future = INVALID + "Timestamp parameter cannot be greater than the current timestamp"
        for more, message in [
            ({"Timestamp": 1, "ShardIteratorType": "LATEST"},
             INVALID + "Timestamp should not be passed for this iterator type"),
            ({"Timestamp": None}, no_time), ({"Timestamp": 0.0004}, no_time), ({"Timestamp": -1}, no_time),
            ({"Timestamp": 1, "SequenceNumber": number}, needless),
            ({"Timestamp": time.time() + 600}, future), ({"Timestamp": 1e300}, future),
        ]:
            self.refuses_plain(STREAMS + "GetShardIterator", self.start | {"ShardIteratorType": "AT_TIMESTAMP"} | more,
                               message)
        for request, message in [
            ({"SequenceNumber": 1}, "NUMBER_VALUE cannot be converted to String"),
            ({"SequenceNumber": True}, "TRUE_VALUE cannot be converted to String"),
            ({"Timestamp": "1"}, "STRING_VALUE cannot be converted to Date"),
            ({"Timestamp": False}, "FALSE_VALUE cannot be converted to Date"),
            ({"Timestamp": {}}, "Start of structure or map found where not expected"), ({"Timestamp": []}, None),
        ]:
            self.refuses_plain(STREAMS + "GetShardIterator", request, message, "SerializationException")

    def test_get_records_refusals(self):
        call = self.streams.get_records
        self.refuses(call, AT_LEAST_1, ShardIterator=self.token, Limit=0)
        self.refuses(call, INVALID + "Limit should be less than or equal to 1000", ShardIterator=self.token, Limit=1001)
        too_few = base64.b64encode(base64.b64decode(self.token).rsplit(b"|", 1)[0]).decode()
        for token in "junk!", too_few, edited(self.token, arn="arn"), edited(self.token, issued="soon"):
            self.refuses(call, "Invalid ShardIterator", ShardIterator=token)
        self.refuses(call, "Shard iterator has expired", "ExpiredIteratorException",
                     ShardIterator=edited(self.token, issued=int(time.time()) - 990))

    def test_a_forged_iterator_reads_nothing(self):
        _, other = self.server.create("NEW_IMAGE")
        plain, _ = self.server.create()
        for change in [{"arn": other}, {"shard": self.server.shards(other)[0]}, {"arn": self.arn[:-1]},
                       {"arn": self.arn.replace(self.table, plain)}, {"arn": self.arn.replace(":123456", ":654321")}]:
            self.refuses(self.streams.get_records, NO_STREAM, NOT_FOUND, ShardIterator=edited(self.token, **change))
        self.assertEqual(numbers(self.server.read(edited(self.token, arn=self.arn))), self.numbers)


if __name__ == "__main__":
    unittest.main()
