"""Starts `weirctl serve-dynamodb` on a new database, with boto3 clients that can reach nothing else."""

import base64
import contextlib
import http.client
import json
import os
import tempfile
import unittest
import uuid
from pathlib import Path

import boto3
import botocore.config
import botocore.exceptions

from weirctl_harness import BACKEND, Database

for name in [name for name in os.environ if name.startswith("AWS_")]:
    del os.environ[name]
os.environ.update(AWS_EC2_METADATA_DISABLED="true", AWS_CONFIG_FILE=os.devnull, AWS_SHARED_CREDENTIALS_FILE=os.devnull)

SESSION = boto3.Session(aws_access_key_id="dummy", aws_secret_access_key="dummy", region_name="us-east-1")
CONFIG = botocore.config.Config(parameter_validation=False, retries={"total_max_attempts": 1}, proxies={})
CONTENT_TYPE = "application/x-amz-json-1.0"
INVALID = "One or more parameter values were invalid: "
NOT_FOUND = "ResourceNotFoundException"


def constraint(member, rule):
    return f"1 validation error detected: Value at '{member}' failed to satisfy constraint: Member must {rule}"


def key(text):
    return {"id": {"S": text}}


def enabled(view="NEW_AND_OLD_IMAGES"):
    return {"StreamEnabled": True, "StreamViewType": view}


def edited(token, shard=None, issued=None, arn=None):
    """An iterator with some of its fields replaced."""
    fields = base64.b64decode(token).decode().split("|")
    for place, value in ((0, shard), (3, issued), (4, arn)):
        fields[place] = fields[place] if value is None else str(value)
    return base64.b64encode("|".join(fields).encode()).decode()


class Server:
    def __init__(self, process):
        line = process.stdout.readline()
        assert line, process.stderr.read()
        self.port = int(json.loads(line)["endpoint"].removeprefix("http://127.0.0.1:"))
        endpoint = f"http://127.0.0.1:{self.port}"
        self.tables, self.streams = (SESSION.client(service, endpoint_url=endpoint, config=CONFIG)
                                     for service in ("dynamodb", "dynamodbstreams"))
        for client in self.tables, self.streams:
            unittest.addModuleCleanup(client.close)

    def post(self, target, body, headers=(), method="POST"):
        """Plain HTTP, for what boto3 cannot send. Gives the status and the parsed body."""
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request(method, "/", body if isinstance(body, bytes) else json.dumps(body).encode(),
                               {"Content-Type": CONTENT_TYPE, "X-Amz-Target": target, **dict(headers)})
            response = connection.getresponse()
            return response.status, json.loads(response.read() or b"{}")

    def create(self, view=None, **more):
        """A new table. Gives its name, and its stream's ARN if it has one."""
        name = f"t{uuid.uuid4().hex}"
        request = {"KeySchema": [{"AttributeName": "id", "KeyType": "HASH"}], "BillingMode": "PAY_PER_REQUEST",
                   "AttributeDefinitions": [{"AttributeName": "id", "AttributeType": "S"}], "TableName": name}
        request |= {"StreamSpecification": enabled(view)} if view else {}
        return name, self.tables.create_table(**request | more)["TableDescription"].get("LatestStreamArn")

    def describe(self, arn, **more):
        return self.streams.describe_stream(StreamArn=arn, **more)["StreamDescription"]

    def shards(self, arn):
        return [shard["ShardId"] for shard in self.describe(arn)["Shards"]]

    def iterator(self, arn, shard, kind="TRIM_HORIZON", **more):
        return self.streams.get_shard_iterator(StreamArn=arn, ShardId=shard, ShardIteratorType=kind,
                                               **more)["ShardIterator"]

    def read(self, token):
        return self.streams.get_records(ShardIterator=token)["Records"]

    def records(self, arn):
        return [record for shard in self.shards(arn) for record in self.read(self.iterator(arn, shard))]


class ServerTest(unittest.TestCase):
    """One server for all tests of a class."""

    maxDiff = None
    serving = ()  # further arguments for the server

    @classmethod
    def setUpClass(cls):
        cls.db = Database(Path(cls.enterClassContext(tempfile.TemporaryDirectory(prefix="weirctl-"))), BACKEND)
        cls.addClassCleanup(cls.db.drop)
        cls.server = Server(cls.enterClassContext(cls.db.start("serve-dynamodb", "--port", 0, *cls.serving)))
        cls.tables, cls.streams = cls.server.tables, cls.server.streams

    def failure(self, operation, code="ValidationException", **request):
        with self.assertRaises(botocore.exceptions.ClientError) as caught:
            operation(**request)
        response = caught.exception.response
        self.assertEqual((response["ResponseMetadata"]["HTTPStatusCode"], response["Error"]["Code"]), (400, code),
                         response["Error"])
        return response

    def refuses(self, operation, message, code="ValidationException", **request):
        self.assertEqual(self.failure(operation, code, **request)["Error"]["Message"], message)

    def refuses_naming(self, operation, part, **request):
        self.assertIn(part, self.failure(operation, **request)["Error"]["Message"])

    def refuses_plain(self, target, request, message, code="ValidationException"):
        status, body = self.server.post(target, request)
        self.assertEqual((status, body["__type"].split("#")[1], body.get("message")), (400, code, message))
