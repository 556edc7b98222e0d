"""Query and Scan as boto3 sees them."""

import shutil
import unittest
from decimal import Decimal

from dynamodb_harness import INVALID, NOT_FOUND, Server, key
from table_support import TableTest, legacy, plain, saying, typed
from weirctl_harness import BACKEND, ROOT, WeirctlTest

PARTITION = saying({"p": "p"}, KeyCondition="pk = :p")


def where(condition, keep=None, **values):
    return saying(values | {"p": "p"}, KeyCondition=f"pk = :p AND {condition}", **{"Filter": keep} if keep else {})


class Order(TableTest):
    def check_order(self, kind, keys):
        """The keys are in order. Neighbouring partitions hold them too."""
        self.create(kinds={"sk": kind})
        self.put(*({"sk": sk} for sk in keys[::2] + keys[1::2]), *({"pk": pk, "sk": keys[1]} for pk in ("o", "pp")))
        for forward in True, False:
            self.assertEqual(self.sort_keys("query", **PARTITION, ScanIndexForward=forward, Limit=3),
                             keys if forward else keys[::-1])

    def test_numbers_sort_by_value_to_38_digits(self):
        sizes = [Decimal(text) for text in ("1E-128", "0.09", "0.1", "0.11", "1", f"1.{'0' * 36}1", "2", "10", 2**53,
                                            2**53 + 1, 2**64, "9" * 37 + "8", "9" * 38)]
        self.check_order("N", [size.copy_negate() for size in reversed(sizes)] + [0] + sizes)
        self.assertEqual(self.sort_keys("query", **where("sk = :v", v=Decimal("0.100E2"))), [10])

    def test_strings_sort_by_their_bytes_however_long(self):
        long = ["k" * size + end for size in (249, 250, 251, 1023) for end in ("", "\0", "a", "z")]
        short = ["\0", "\t", " ", '"', "#", "10", "9", "B", "\\", "a", "a\0", "a\t", "a b", "é", "\uffff", "\U0001f600"]
        self.check_order("S", sorted(long + short, key=str.encode))
        self.assertEqual(self.sort_keys("query", **where("begins_with(sk, :v)", v="k" * 252)), long[-4:])
        self.assertEqual(self.sort_keys("query", **where("sk BETWEEN :a AND :b", a=long[-3], b=long[-2])), long[-3:-1])

    def test_binaries_sort_by_unsigned_bytes(self):
        high = [b"\xff", b"\xff\0", b"\xff" * 1023 + b"\xfe", b"\xff" * 1024]
        self.check_order("B", [b"\0", b"\0\0", b"\x01", b"a", b"\x7f", b"\x80", b"\xd0", b"\xf8", b"\xfe\xff", *high])
        self.assertEqual(self.sort_keys("query", **where("begins_with(sk, :v)", v=b"\xff")), high)
        self.assertEqual(self.sort_keys("query", **where("begins_with(sk, :v)", v=b"\xfe")), [b"\xfe\xff"])

    def test_long_partition_keys_stay_apart(self):
        self.create()
        self.put(*({"pk": "k" * 2047 + end, "sk": sk} for sk, end in enumerate("aba")))
        self.assertEqual(self.sort_keys("query", **saying({"p": "k" * 2047 + "a"}, KeyCondition="pk = :p")), [0, 2])

    def test_a_table_without_a_sort_key_is_queried_too(self):
        self.table, _ = self.server.create()
        for name in "a", "ab":
            self.tables.put_item(TableName=self.table, Item=key(name))
        self.assertEqual(self.read("query", **saying({"v": "a"}, KeyCondition="id = :v"), Limit=1), [{"id": "a"}])

    def test_a_page_ends_after_a_megabyte_read_whatever_is_kept(self):
        self.create()
        self.put(*({"sk": sk, "v": "x" * 400_000} for sk in range(4)))
        pages = self.pages("query", **saying({"p": "p"}, KeyCondition="pk = :p", Filter="attribute_not_exists(v)"))
        self.assertEqual([(page["ScannedCount"], page["Count"]) for page in pages], [(3, 0), (1, 0)])


class Reading(TableTest):
    def setUp(self):
        self.create()
        self.put(*({"sk": sk, "odd": sk % 2, "m": {"l": [sk, "x"]}} for sk in range(1, 8)), {"pk": "q", "sk": 3})

    def test_every_key_condition_in_both_forms_and_directions(self):
        for text, operator, expected in [
                ("sk = :a", "EQ", [3]), ("sk < :a", "LT", [1, 2]), ("sk <= :a", "LE", [1, 2, 3]),
                ("sk > :a", "GT", [4, 5, 6, 7]), ("sk >= :a", "GE", [3, 4, 5, 6, 7]), (":a > sk", "LT", [1, 2]),
                ("(#sk between :a and :b)", "BETWEEN", [3, 4, 5])]:
            bounds = (3, 5) if operator == "BETWEEN" else (3,)
            older = {"KeyConditions": {"pk": legacy("EQ", "p"), "sk": legacy(operator, *bounds)}}
            with self.subTest(text):
                self.assertEqual(self.sort_keys("query", **where(text, a=3, b=5), Limit=2), expected)
                self.assertEqual(self.sort_keys("query", **older, Limit=2, ScanIndexForward=False), expected[::-1])

    def test_the_limit_counts_what_is_read_and_not_what_is_kept(self):
        pages = self.pages("query", **where("sk > :a", "odd = :one", a=0, one=1), Limit=3)
        self.assertEqual([(page["ScannedCount"], page["Count"], page.get("LastEvaluatedKey")) for page in pages],
                         [(3, 2, self.at(3)["Key"]), (3, 1, self.at(6)["Key"]), (1, 1, None)])

    def test_a_full_page_has_a_last_key_even_at_the_end(self):
        self.assertEqual([page["Count"] for page in self.pages("query", **PARTITION, Limit=7)], [7, 0])

    def test_a_start_key_is_a_place_and_need_not_be_an_item(self):
        start = {"ExclusiveStartKey": self.at(Decimal("2.5"))["Key"], "Limit": 2, "TableName": self.table, **PARTITION}
        for forward, expected in (True, [3, 4]), (False, [2, 1]):
            items = self.tables.query(**start, ScanIndexForward=forward)["Items"]
            self.assertEqual([plain(item)["sk"] for item in items], expected)

    def test_select_and_projections(self):
        for operation, request in ("query", PARTITION), ("scan", saying({"p": "p"}, Filter="pk = :p")):
            [page] = self.pages(operation, **request, Select="COUNT")
            self.assertEqual((page["Count"], "Items" in page), (7, False))
            self.assertCountEqual(self.read(operation, **request, ProjectionExpression="m.l[0], absent", Limit=2),
                                  [{"m": {"l": [sk]}} for sk in range(1, 8)])
            self.assertEqual(len(self.read(operation, **request, Select="ALL_ATTRIBUTES")[0]), 4)

    def test_the_older_filters(self):
        tests = {"odd": legacy("EQ", 0), "m": legacy("NULL")}
        self.assertEqual(self.read("query", KeyConditions={"pk": legacy("EQ", "p")}, QueryFilter=tests,
                                   ConditionalOperator="OR", AttributesToGet=["sk"], Select="SPECIFIC_ATTRIBUTES"),
                         [{"sk": 2}, {"sk": 4}, {"sk": 6}])
        self.assertEqual(self.read("scan", ScanFilter=tests), [])
        self.assertCountEqual(self.sort_keys("scan", ScanFilter=tests, ConditionalOperator="OR"), [2, 3, 4, 6])

    def test_segments_share_the_items_out(self):
        self.put(*({"pk": f"p{sk}", "sk": sk} for sk in range(40)))
        segments = [self.read("scan", Segment=segment, TotalSegments=3, Limit=7) for segment in range(3)]
        self.assertCountEqual(sum(segments, []), self.read("scan"))
        self.assertTrue(all(segments))

    def test_bad_key_conditions(self):
        operator = "Invalid operator used in KeyConditionExpression: "
        self.refuses_each(self.tables.query, [
            (saying({"p": "p", "n": 1, "m": 2}, KeyCondition=text), message) for text, message in [
                ("sk = :n", "Query condition missed key schema element: pk"),
                ("pk = :p AND odd = :n", "Query condition missed key schema element: sk"),
                ("pk > :p", "Query key condition not supported"),
                ("pk = :n", INVALID + "Condition parameter type does not match schema type"),
                ("pk = :p AND sk > :p", INVALID + "Condition parameter type does not match schema type"),
                ("pk = :p OR sk = :n", operator + "OR"), ("pk = :p AND sk <> :n", operator + "<>"),
                ("pk = :p AND NOT sk = :n", operator + "NOT"), ("pk IN (:p)", operator + "IN"),
                ("pk = :p AND attribute_exists(sk)", operator + "attribute_exists"),
                ("pk = :p AND sk > :n AND sk < :m", "...must only contain one condition per key"),
                ("pk = :p AND sk.a = :n", "...KeyConditionExpressions cannot have conditions on nested attributes"),
                ("pk = :p AND sk BETWEEN :m AND :n", "Invalid KeyConditionExpression: The BETWEEN operator requires "
                 "upper bound to be greater than or equal to lower bound; ..."),
                ("pk = :p AND begins_with(sk, :n)", "Invalid KeyConditionExpression: Incorrect operand type for "
                 "operator or function; operator or function: begins_with, operand type: N")]
        ] + [({}, "Either the KeyConditions or KeyConditionExpression parameter must be specified in the request."),
             ({"KeyConditions": {"pk": legacy("NE", "p")}},
              "Attempted conditional constraint is not an indexable operation")], TableName=self.table)

    def test_bad_queries(self):
        self.refuses_each(self.tables.query, [
            (where("sk > :a", "sk < :a", a=1),
             "Filter Expression can only contain non-primary key attributes: Primary key attribute: sk"),
            ({"FilterExpression": "odd ="}, 'Invalid FilterExpression: Syntax error; token: "<EOF>", near: "="'),
            ({"Limit": 0}, "1 validation error detected: ...Member must have value greater than or equal to 1"),
            ({"IndexName": "absent"}, "The table does not have the specified index: absent"),
            ({"Select": "ALL_PROJECTED_ATTRIBUTES"}, "...ALL_PROJECTED_ATTRIBUTES can be used only when ...IndexName"),
            ({"Select": "SPECIFIC_ATTRIBUTES"}, "...SPECIFIC_ATTRIBUTES..."),
            ({"Select": "COUNT", "ProjectionExpression": "sk"}, "...Cannot specify the ProjectionExpression when ..."),
            ({"ExclusiveStartKey": typed({"pk": "p"})}, "The provided starting key is invalid..."),
            ({"ExclusiveStartKey": self.at(pk="q")["Key"]}, "The provided starting key is ..."),
            (where("sk > :a", a=3) | {"ExclusiveStartKey": self.at(1)["Key"]}, "The provided starting key ..."),
            ({"QueryFilter": {"odd": legacy("NULL")}}, "Can not use both expression and non-expression parameters in "
             "the same request: Non-expression parameters: {QueryFilter} Expression parameters: "
             "{KeyConditionExpression}")], TableName=self.table, **PARTITION)
        self.failure(self.tables.query, NOT_FOUND, TableName="never", **PARTITION)

    def test_bad_scans(self):
        self.refuses_each(self.tables.scan, [
            ({"Segment": 0}, "The TotalSegments parameter is required but was not present in the request when Segment "
             "parameter is present"),
            ({"TotalSegments": 2}, "The Segment parameter is required but was not present in the request when "
             "parameter TotalSegments is present"),
            ({"Segment": 2, "TotalSegments": 2}, "The Segment parameter is zero-based and must be less than parameter "
             "TotalSegments: Segment: 2 is not less than TotalSegments: 2"),
            ({"Segment": 0, "TotalSegments": 1_000_001}, "...Member must have value less than or equal to 1000000"),
            (saying({"v": 1}, Filter="odd = = :v"), "Invalid FilterExpression: Syntax error; ..."),
            ({"ExclusiveStartKey": key("a")}, "The provided starting key is invalid...")], TableName=self.table)


@unittest.skipIf(BACKEND == "mongodb", "format 1 had no MongoDB")
class ReleasedFormat(WeirctlTest):
    def test_its_items_are_found(self):
        fixtures = ROOT / "tests/fixtures/format-1"
        if BACKEND == "sqlite":
            shutil.copy(fixtures / "sqlite.db", self.db.location)
        else:
            self.db.psql((fixtures / "postgres.sql").read_text().replace("weir_fixture", self.db.schema))
        tables = Server(self.enterContext(self.db.start("serve-dynamodb", "--port", 0, "--account", "shop"))).tables
        self.assertEqual(tables.query(TableName="items", **saying({"v": "a"}, KeyCondition="id = :v"))["Items"],
                         [typed({"id": "a", "n": 1})])
        self.assertEqual(tables.describe_table(TableName="items")["Table"]["ItemCount"], 1)


if __name__ == "__main__":
    unittest.main()
