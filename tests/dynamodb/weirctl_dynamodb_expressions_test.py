"""Conditions, updates and projections as boto3 sees them, and the words in which wrong ones are refused."""

import unittest
from decimal import Decimal

from dynamodb_harness import INVALID
from table_support import CONDITION_FAILED, TableTest, legacy, plain, saying, typed

KEY = {"pk": "p", "sk": 1}
ITEM = KEY | {"n": 5, "s": "héllo", "b": b"\0\xff", "t": True, "z": None, "ss": {"x", "y"}, "ns": {1, 2},
              "l": [1, "x", {"k": 2}, [3]], "m": {"k": 2, "size": {"l": [7, 8]}}}
VALUES = {"one": 1, "two": 2, "five": 5, "ten": 10, "x": "x", "h": "hé", "ll": "ll", "zero": b"\0", "list": [9],
          "xs": {"x"}, "yx": {"y", "x"}, "map": {"k": 2}, "SS": "SS", "true": True, "huge": Decimal("9" * 38),
          "tenth": Decimal("0.1")}


def attribute(value):
    return typed({"v": value})["v"]


class ItemTest(TableTest):
    def setUp(self):
        self.create()
        self.put(ITEM)

    def check_condition(self, request, expected):
        with self.subTest(request):
            if expected:
                self.tables.put_item(TableName=self.table, Item=typed(ITEM), **request)
            else:
                self.refuses(self.tables.delete_item, "The conditional request failed", CONDITION_FAILED, **self.at(),
                             **request)

    def check_update(self, request, **changes):
        """A change to `...` is a removal."""
        with self.subTest(request):
            self.put(ITEM)
            answer = self.tables.update_item(**self.at(), **request, ReturnValues="ALL_NEW")
            self.assertEqual(plain(answer["Attributes"]),
                             {name: value for name, value in (ITEM | changes).items() if value is not ...})


class Meaning(ItemTest):
    def test_conditions_that_hold(self):
        for text in ["n = :five", "n <> :x", "absent <> :x", "n < :ten", "n <= :five", ":ten > n", "n >= m.k", "s < :x",
                     "b > :zero", "n BETWEEN :five AND :ten", "n IN (:x, :five)", "ss = :yx", "l[2] = :map",
                     "t = :true", "m.#size.l[1] > n", "attribute_exists(z)", "attribute_not_exists(l[4])",
                     "attribute_type(ss, :SS)", "begins_with(s, :h)", "begins_with(b, :zero)", "contains(s, :ll)",
                     "contains(ns, :two)", "contains(l, :x)", "size(s) = :five", "size(b) = size(m)",
                     "size(l[3]) = :one", "n = :five OR n = :one AND n = :two", "NOT n = :five OR n = :five",
                     "not (n = :one or n = :two)"]:
            self.check_condition(saying(VALUES, Condition=text), True)

    def test_conditions_that_fail(self):
        for text in ["n <> :five", "absent = :x", "n < :x", "n >= :x", "absent < :ten", "n BETWEEN :one AND :two",
                     "n IN (:one, :x)", "ss = :xs", "t = :one", "attribute_exists(m[0])", "attribute_exists(l.k)",
                     "attribute_not_exists(z)", "attribute_type(ns, :SS)", "begins_with(s, :ll)", "contains(ss, :one)",
                     "contains(m, :two)", "size(absent) < :one", "(n = :five OR n = :one) AND n = :two",
                     "NOT n = :one AND n = :two"]:
            self.check_condition(saying(VALUES, Condition=text), False)

    def test_updates(self):
        for text, changes in [
                ("SET n = n + :tenth, a = :one - m.k", {"n": Decimal("5.1"), "a": -1}),
                ("SET n = s, s = n", {"n": "héllo", "s": 5}),
                ("SET a = :huge - n", {"a": Decimal("9" * 37 + "4")}),
                ("SET a = if_not_exists(a, :one) + :one, n = if_not_exists(n, :one)", {"a": 2}),
                ("SET l = list_append(:list, l[3]), a = list_append(if_not_exists(a, :list), :list)",
                 {"l": [9, 3], "a": [9, 9]}),
                ("SET m.#size.l[0] = :x, m.a = :one REMOVE m.k", {"m": {"a": 1, "size": {"l": ["x", 8]}}}),
                ("SET l[20] = :two, l[10] = :one", {"l": ITEM["l"] + [1, 2]}),
                ("REMOVE l[0], l[2], l[9], absent SET l[1] = :ten", {"l": [10, [3]]}),
                ("ADD n :one, a :xs, m.k :two DELETE ss :xs", {"n": 6, "a": {"x"}, "m": ITEM["m"] | {"k": 4},
                                                               "ss": {"y"}}),
                ("delete ss :yx, absent :xs remove z", {"ss": ..., "z": ...})]:
            self.check_update(saying(VALUES, Update=text), **changes)

    def test_an_update_returns_only_the_paths_that_it_names(self):
        request = self.at() | saying(VALUES, Update="SET m.k = m.k + :one, a = :x REMOVE z")
        self.assertEqual([plain(self.tables.update_item(**request, ReturnValues=wanted)["Attributes"])
                          for wanted in ("UPDATED_OLD", "UPDATED_NEW")],
                         [{"m": {"k": 2}, "z": None}, {"m": {"k": 4}, "a": "x"}])

    def test_projections(self):
        self.assertEqual(self.get(**saying(Projection="l[3][0], l[1], l[7], m.#size.l[1], s.k, #n")),
                         {"l": ["x", [3]], "m": {"size": {"l": [8]}}, "n": 5})
        self.assertEqual(self.get(ProjectionExpression="absent, m.absent"), {})
        self.assertEqual(self.get(AttributesToGet=["n", "m.k"]), {"n": 5})
        self.assertIsNone(self.get(2, ProjectionExpression="n"))

    def test_expected_maps_onto_conditions(self):
        for name, holding, failing in [
                ("n", legacy("EQ", 5), legacy("NE", 5)), ("n", legacy("LE", 5), legacy("LT", 5)),
                ("n", legacy("GE", 5), legacy("GT", 5)), ("n", legacy("IN", 4, 5), legacy("BETWEEN", 1, 4)),
                ("z", legacy("NOT_NULL"), legacy("NULL")), ("ss", legacy("CONTAINS", "x"), legacy("NOT_CONTAINS", "x")),
                ("s", legacy("BEGINS_WITH", "h"), legacy("BEGINS_WITH", "l")),
                ("n", {"Value": attribute(5)}, {"Exists": False}), ("m.k", {"Exists": False}, {"Value": attribute(2)})]:
            self.check_condition({"Expected": {name: holding}}, True)
            self.check_condition({"Expected": {name: failing}}, False)
        both = {"Expected": {"n": legacy("NULL"), "s": legacy("NOT_NULL")}}
        self.check_condition(both, False)
        self.check_condition(both | {"ConditionalOperator": "OR"}, True)

    def test_attribute_updates_add_to_a_list(self):
        add = {"Action": "ADD", "Value": attribute([9])}
        self.check_update({"AttributeUpdates": {"l": add, "a": add}}, l=ITEM["l"] + [9], a=[9])


class Refusals(ItemTest):
    def refuses_texts(self, operation, kind, cases, prefix=""):
        self.refuses_each(operation, [(saying(VALUES, **{kind: text}), prefix + message) for text, message in cases],
                          **self.at())
        self.assertEqual(self.get(), ITEM)

    def test_bad_conditions(self):
        self.refuses_texts(self.tables.delete_item, "Condition", [
            ("", "The expression can not be empty;"),
            ("n = :one AND", 'Syntax error; token: "<EOF>", near: "AND"'),
            ("n == :one", "Syntax error; ..."), ("l[-1] = :one", "Syntax error; ..."), ("n", "Syntax error; ..."),
            ("Status = :one", "Attribute name is a reserved keyword; reserved keyword: Status"),
            ("m.name = :one", "Attribute name is a reserved keyword; reserved keyword: name"),
            ("((n = :one))", "The expression has redundant parentheses;"),
            ("Contains(s, :x)", "Invalid function name; function: Contains"),
            ("size(s)", "The function is not allowed to be used this way in an expression; function: size"),
            ("if_not_exists(n, :one) = :one", "...function: if_not_exists"),
            ("attribute_exists(:x)", "Operator or function requires a document path; operator or function: "
             "attribute_exists"),
            ("begins_with(s)", "Incorrect number of operands for operator or function; operator or function: "
             "begins_with, number of operands: 1"),
            ("begins_with(s, :one)", "Incorrect operand type for operator or function; operator or function: "
             "begins_with, operand type: N"),
            ("attribute_type(s, :x)", "Invalid attribute type name found; type: x, valid types: ..."),
            ("n = n", "The first operand must be distinct from the remaining operands for this operator or function; "
             "operator: =, first operand: [n]"),
            ("n BETWEEN :two AND :one", "The BETWEEN operator requires upper bound to be greater than or equal to "
             "lower bound; lower bound operand: AttributeValue: {N:2}, upper bound operand: AttributeValue: {N:1}"),
            ("n BETWEEN :one AND :x", "The BETWEEN operator requires same data type for lower and upper bounds; ...")],
            "Invalid ConditionExpression: ")

    def test_bad_updates(self):
        rewrite = "with each other; must remove or rewrite one of these paths; "
        self.refuses_texts(self.tables.update_item, "Update", [
            ("SET a = :one + :one + :one", "Syntax error; ..."),
            ("SET a = :one SET n = :one", 'The "SET" section can only be used once in an update expression;'),
            ("SET count = :one", "Attribute name is a reserved keyword; reserved keyword: count"),
            ("SET m = :map REMOVE m.k", f"Two document paths overlap {rewrite}path one: [m], path two: [m, k]"),
            ("REMOVE l[0], l.k", f"Two document paths conflict {rewrite}path one: [l, [0]], path two: [l, k]"),
            ("SET n = n + :x", "Incorrect operand type for operator or function; operator or function: +, operand "
             "type: S"),
            ("SET l = list_append(l, :x)", "Incorrect operand type for operator or function; operator or function: "
             "list_append, operand type: S"),
            ("ADD l :list", "Incorrect operand type for operator or function; operator: ADD, operand type: LIST..."),
            ("DELETE ss :x", "Incorrect operand type for operator or function; operator: DELETE, operand type: ..."),
            ("SET a = size(s)", "...function: size")], "Invalid UpdateExpression: ")

    def test_updates_that_do_not_fit_the_item(self):
        mistyped = "An operand in the update expression has an incorrect data type"
        misplaced = "The document path provided in the update expression is invalid for update"
        self.refuses_texts(self.tables.update_item, "Update", [
            ("SET a = absent + :one", "The provided expression refers to an attribute that does not exist in the item"),
            ("SET a = s + :one", mistyped), ("SET a = list_append(m, l)", mistyped), ("ADD s :one", mistyped),
            ("DELETE ns :xs", mistyped), ("SET absent.k = :one", misplaced), ("SET m[0] = :one", misplaced),
            ("REMOVE absent.k", misplaced), ("SET a = :huge + :tenth", "...38 significant digits..."),
            ("SET sk = :two", INVALID + "Cannot update attribute sk. This attribute is part of the key")])

    def test_bad_projections(self):
        self.refuses_texts(self.tables.get_item, "Projection", [
            ("n,", "Syntax error; ..."), ("data", "Attribute name is a reserved keyword; reserved keyword: data"),
            ("m.k, m", "Two document paths overlap ...")], "Invalid ProjectionExpression: ")

    def test_names_and_values_must_be_defined_and_used(self):
        names, values = {"ExpressionAttributeNames": {"#a": "a"}}, {"ExpressionAttributeValues": typed({":v": 1})}
        unrelated = {"ConditionExpression": "attribute_exists(n)"}
        self.refuses_each(self.tables.delete_item, [
            ({"ConditionExpression": "#a = :v"} | values, "Invalid ConditionExpression: An expression attribute name "
             "used in the document path is not defined; attribute name: #a"),
            ({"ConditionExpression": "#a = :v"} | names, "Invalid ConditionExpression: An expression attribute value "
             "used in expression is not defined; attribute value: :v"),
            (unrelated | names, "Value provided in ExpressionAttributeNames unused in expressions: keys: {#a}"),
            (unrelated | values, "Value provided in ExpressionAttributeValues unused in expressions: keys: {:v}"),
            (names, "ExpressionAttributeNames can only be specified when using expressions..."),
            (values, "ExpressionAttributeValues can only be specified when using expressions..."),
            (unrelated | {"ExpressionAttributeNames": {}}, "ExpressionAttributeNames must not be empty"),
            (unrelated | {"ExpressionAttributeNames": {"a": "a"}},
             'ExpressionAttributeNames contains invalid key: Syntax error; key: "a"'),
            (unrelated | {"Expected": {"n": {"Exists": False}}}, "Can not use both expression and non-expression ..."),
            ({"Expected": {"n": legacy("BETWEEN", 1)}},
             INVALID + "Invalid number of argument(s) for the BETWEEN ComparisonOperator"),
            ({"Expected": {"n": {"Exists": True}}},
             INVALID + "Value must be provided when Exists is true for Attribute: n")], **self.at())

    def test_size_and_depth_are_bounded(self):
        def choices(count):
            return f"n IN ({','.join([':five'] * count)})"

        for text in "n = :five".ljust(4096), choices(100), f"attribute_not_exists(a{'.a' * 31})":
            self.check_condition(saying(VALUES, Condition=text), True)
        self.refuses_texts(self.tables.delete_item, "Condition", [
            ("n = :five".ljust(4097), "Expression size has exceeded the maximum allowed size;..."),
            (choices(101), "The IN operator is provided with too many operands; number of operands: 101"),
            (f"a{'.a' * 32} = :one", "The document path has too many nesting levels; nesting levels: 33"),
            ("(" * 4096, "..."), ("NOT(" * 800 + "n=:one" + ")" * 800, "...")], "Invalid ConditionExpression: ")

    def test_an_update_cannot_make_an_item_too_large_or_too_deep(self):
        deep = "x"
        for _ in range(30):
            deep = [deep]
        self.put(ITEM | {"v": "x" * 210_000, "deep": deep})
        self.refuses_each(self.tables.update_item, [
            (saying(Update="SET a = v"), "Item size to update has exceeded the maximum allowed size"),
            (saying(Update="SET m.#size.l[0] = deep"), "...Nesting Levels have exceeded supported limits...")],
            **self.at())


if __name__ == "__main__":
    unittest.main()
