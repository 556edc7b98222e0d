"""A mirror with more than one writer: many sources, conflicts, echoes, and sources that are not to be trusted."""

import json
import unittest

from capture_harness import PAIR, CaptureTest


class Devices(CaptureTest):
    """Two devices capture `t`, and `self.db` mirrors it."""

    def setUp(self):
        super().setUp()
        self.a, self.b = self.database("sqlite"), self.database("sqlite")
        self.a.capture("t", PAIR, "--stream", "north/a")
        self.b.capture("t", PAIR, "--stream", "south/b")

    def write(self, device, *statements):
        device.script(*statements)
        device.sync(self.db)


class ManySources(Devices):
    def test_a_source_column_lets_sources_use_the_same_keys(self):
        self.write(self.a, "INSERT INTO t VALUES (1, 'a'), (2, 'a')")
        self.write(self.b, "INSERT INTO t VALUES (1, 'b'), (2, 'b')")
        self.assert_clean(self.db.mirror("t", "--source-column", "device"))
        self.a.alter("t", "DELETE FROM t WHERE id = 2")
        self.write(self.a, "UPDATE t SET v = 'new'")
        self.write(self.b, "DELETE FROM t WHERE id = 1")
        self.assert_clean(self.db.mirror("t", "--source-column", "device"))
        self.assertEqual((self.db.key("t"), self.db.rows("t", "device, id, v")),
                         (["device", "id"], [("north/a", 1, "new"), ("south/b", 2, "b")]))

    def test_a_source_cannot_fill_the_source_column(self):
        self.a.alter("t", "ALTER TABLE t ADD device text")
        self.write(self.a, "INSERT INTO t VALUES (1, 'a', 'south/b')")
        self.assertRegex(self.db.error("mirror", "t", "--source-column", "device", "--once"),
                         "invalid_argument.*source column")

    def test_a_copy_removes_no_row_of_another_source(self):
        self.write(self.a, "INSERT INTO t VALUES (1, 'a')")
        self.write(self.b, "INSERT INTO t VALUES (2, 'b')")
        self.db.mirror("t")
        self.a.alter("t", "DELETE FROM t")
        self.write(self.a)
        self.assert_clean(self.db.mirror("t"))
        self.assertEqual(self.db.rows("t"), [(2, "b")])

    def test_a_deleted_key_is_free_for_another_source(self):
        self.write(self.a, "INSERT INTO t VALUES (1, 'a')")
        self.db.mirror("t")
        self.write(self.a, "DELETE FROM t")
        self.write(self.b, "INSERT INTO t VALUES (1, 'b')")
        self.assert_clean(self.db.mirror("t"))
        self.assertEqual(self.db.rows("t"), [(1, "b")])

    def test_sources_may_have_different_columns(self):
        self.a.alter("t", "ALTER TABLE t ADD w integer")
        for value in ("1", "2"):
            self.write(self.a, f"REPLACE INTO t VALUES (1, 'a', {value})")
            self.write(self.b, f"REPLACE INTO t VALUES (2, {value})")
            self.assert_clean(self.db.mirror("t"))
        self.assertEqual(self.db.rows("t"), [(1, "a", 2), (2, "2", None)])

    def test_a_prefix_chooses_the_sources(self):
        self.write(self.a, "INSERT INTO t VALUES (1, 'a')")
        self.write(self.b, "INSERT INTO t VALUES (2, 'b')")
        self.assert_clean(self.db.mirror("t", "--prefix", "south/"))
        self.assertEqual(self.db.rows("t"), [(2, "b")])


class Conflicts(Devices):
    def setUp(self):
        super().setUp()
        self.write(self.a, "INSERT INTO t VALUES (1, 'a'), (2, 'a')")
        self.db.mirror("t")

    def conflicts(self, policy):
        *problems, report = self.db.lines("mirror", "t", "--once", "--on-conflict", policy)
        self.assertEqual([(line["problem"], line["table"]) for line in problems],
                         [("conflict", "t")] * report["conflicts"])
        return sorted((line["key"]["id"], line["stream"], line["other"]) for line in problems)

    def test_a_second_writer_stops_the_mirror_and_nothing_of_the_step_is_applied(self):
        self.write(self.b, "INSERT INTO t VALUES (0, 'b'), (1, 'b')")
        for _ in range(2):
            self.assertRegex(self.db.error("mirror", "t", "--once"), r"diverged(?=.*\bt\b)(?=.*north/a).*south/b")
        self.assertEqual(self.db.rows("t"), [(1, "a"), (2, "a")])

    def test_two_writers_within_one_step_are_a_conflict(self):
        self.write(self.a, "INSERT INTO t VALUES (3, 'a')")
        self.write(self.b, "INSERT INTO t VALUES (3, 'b')")
        self.assertEqual(self.conflicts("keep"), [(3, "south/b", "north/a")])
        self.assertEqual(self.db.rows("t")[2], (3, "a"))

    def test_keep_leaves_the_row_to_its_first_writer(self):
        for statement in ("INSERT INTO t VALUES (1, 'b'), (3, 'b')", "DELETE FROM t WHERE id = 1"):
            self.write(self.b, statement)
            self.assertEqual(self.conflicts("keep"), [(1, "south/b", "north/a")])
        self.write(self.a, "UPDATE t SET v = v || '+'")
        self.assertEqual(self.conflicts("stop"), [])
        self.assertEqual(self.db.rows("t"), [(1, "a+"), (2, "a+"), (3, "b")])

    def test_overwrite_gives_the_row_to_the_second(self):
        self.write(self.b, "INSERT INTO t VALUES (1, 'b')")
        self.assertEqual(self.conflicts("overwrite"), [(1, "south/b", "north/a")])
        self.write(self.b, "UPDATE t SET v = v || '+'")
        self.write(self.a, "DELETE FROM t")
        self.assertEqual(self.conflicts("keep"), [(1, "north/a", "south/b")])
        self.assertEqual(self.db.rows("t"), [(1, "b+")])

    def test_a_row_that_was_inserted_changed_or_deleted_here_is_a_conflict(self):
        self.db.script("UPDATE t SET v = 'here' WHERE id = 1", "DELETE FROM t WHERE id = 2",
                       "INSERT INTO t VALUES (3, 'here')")
        self.write(self.a, "UPDATE t SET v = 'there'", "INSERT INTO t VALUES (3, 'there')")
        self.assertRegex(self.db.error("mirror", "t", "--once"), "diverged.*north/a")
        expected = [(key, "north/a", "local") for key in (1, 2, 3)]
        self.assertEqual((self.conflicts("keep"), self.db.rows("t")), (expected, [(1, "here"), (3, "here")]))
        self.write(self.a, "UPDATE t SET v = 'again'")
        self.assertEqual((self.conflicts("overwrite"), self.db.rows("t")), (expected, self.a.rows("t")))

    def test_neither_a_delete_nor_a_copy_takes_a_changed_row_silently(self):
        self.db.do("UPDATE t SET v = 'here'")
        self.a.do("DELETE FROM t WHERE id = 1")
        self.a.alter("t", "DELETE FROM t")
        self.write(self.a)
        self.assertEqual(set(self.conflicts("keep")), {(1, "north/a", "local"), (2, "north/a", "local")})
        self.assertEqual(self.db.rows("t"), [(1, "here"), (2, "here")])

    def test_a_row_from_here_that_equals_the_change_goes_to_the_source(self):
        self.db.do("INSERT INTO t VALUES (3, 'same')")
        for statement in ("INSERT INTO t VALUES (3, 'same')", "UPDATE t SET v = 'new' WHERE id = 3"):
            self.write(self.a, statement)
            self.assertEqual(self.conflicts("stop"), [])
        self.assertEqual(self.db.rows("t"), self.a.rows("t"))


class Echo(CaptureTest):
    def test_two_sites_that_capture_and_mirror_one_table_go_quiet(self):
        sites = [self.database("sqlite"), self.db]

        def exchange():
            for source, target in (sites, sites[::-1]):
                source.sync(target)
                self.assert_clean(target.mirror("t"))
            for site in sites:
                site.output("capture")
            return [sorted((line["kind"], line["record"]["key"]["id"]) for line in site.lines("read", stream)
                           if line["kind"].startswith("row.")) for site, stream in zip(sites, "ab")]

        for key, site in enumerate(sites):
            site.capture("t", PAIR, "--stream", "ab"[key])
            site.do("INSERT INTO t VALUES (?, 'old')", key)
        exchange()
        for key, site in enumerate(sites):
            site.do("UPDATE t SET v = 'new' WHERE id = ?", key)
            site.output("capture", "t", "--copy")
        for _ in range(2):
            self.assertEqual(exchange(), [[("row.copy", key), ("row.insert", key), ("row.update", key)]
                                          for key in (0, 1)])
        self.assertEqual([site.rows("t") for site in sites], [[(0, "new"), (1, "new")]] * 2)

    def test_what_a_trigger_of_a_mirrored_table_writes_elsewhere_is_captured(self):
        self.db.capture("t")
        self.db.capture("u")
        self.db.capture("log")
        self.db.trigger("note", "AFTER INSERT ON u", "INSERT INTO log VALUES (NEW.id, 'noted')")
        self.db.do("INSERT INTO t VALUES (1, 'a')")
        self.db.mirror("t", "--into", "u")
        self.db.do("INSERT INTO u VALUES (2, 'b')")
        self.assertCountEqual([(entry.record["table"], entry.record["key"]["id"]) for entry in self.db.entries()],
                              [("t", 1), ("log", 1), ("u", 2), ("log", 2)])

    def test_a_killed_mirror_leaves_the_table_captured(self):
        self.db.capture("t")
        self.db.capture("u")
        self.db.do("INSERT INTO t VALUES (1, 'a')")
        with self.db.stalled("u", "true", "mirror", "t", "--into", "u", "--once"):
            pass
        self.db.do("INSERT INTO u VALUES (2, 'b')")
        self.assertEqual(self.db.changes(), [("insert", 1), ("insert", 2)])


class Forgeries(CaptureTest):
    """The stream `forged` gets records that no capture wrote."""

    def setUp(self):
        super().setUp()
        self.shape = self.database("sqlite").capture("t")[0].record
        self.db.output("append", "other", stdin="1")
        self.db.script(f"CREATE TABLE private ({PAIR})", "INSERT INTO private VALUES (1, 'mine')")

    def tearDown(self):
        self.assertEqual(self.db.rows("private"), [(1, "mine")])

    def forge(self, kind, record, tags=("ends",), stream="forged"):
        self.db.do(f"INSERT INTO {self.db.weir}records (stream, kind, tags, record) VALUES (?, ?, ?, ?)",
                   stream, kind, json.dumps(tags), json.dumps(record))

    def forge_copy(self, **changes):
        self.forge("table.shape", self.shape | changes)
        self.forge("table.copied", {"table": changes.get("table", "t")})

    @staticmethod
    def row(number, **changes):
        return {"table": "t", "key": {"id": number}, "new": {"id": number, "v": "a"}} | changes

    def test_a_record_cannot_choose_the_table(self):
        for table in ("t", "private", "T", "created", f"{self.db.weir}entries", 't"; DROP TABLE private; --'):
            self.forge_copy(table=table)
            self.forge("row.insert", self.row(1, table=table, into="private"))
            self.forge("table.truncate", {"table": table})
            self.forge("row.insert", self.row(2 + (table != "t"), table=table))
        self.assert_clean(self.db.mirror("t"))
        self.assertEqual((self.db.rows("t"), self.db.columns("created")), ([(2, "a")], {}))

    def test_a_type_is_never_taken_as_sql(self):
        key, column = self.shape["columns"]
        for number, text in enumerate(["text); DROP TABLE private; --", "text DEFAULT 'x'", "private", "serial"]):
            for member in ("type", "native"):
                table = f"t{number}{member}"
                self.forge_copy(table=table, columns=[key, column | {member: text}])
                self.db.output("mirror", table, "--once", "--skip-unfit")
                if self.db.columns(table):
                    self.db.do(f"INSERT INTO {table} (id) VALUES (1)")
                    self.assertEqual(self.db.rows(table), [(1, None)])
                self.assertIn(self.db.columns(table).get("v", "").lower(), ("text", ""))

    def test_changes_count_from_the_shape_on_and_wait_for_the_end_of_their_unit(self):
        self.forge("row.insert", self.row(1))
        self.forge_copy()
        self.forge("row.insert", self.row(2), tags=[])
        self.forge("row.insert", self.row(3), stream="another")
        self.db.mirror("t")
        self.assertEqual(self.db.rows("t"), [])
        self.forge("capture.end", {})
        self.db.mirror("t")
        self.assertEqual(self.db.rows("t"), [(2, "a")])

    def test_malformed_rows_are_unfit(self):
        values = [[1], {}, {"base64": "!"}, {"base64": 1}, {"real": "many"}, {"text_base64": None}]
        records = [{"table": "t"}, self.row(1, key=None), self.row(2, key={}), self.row(3, key={"v": "a"}),
                   self.row(4, key={"id": 40}), self.row(None), self.row(5, new=None), self.row(6, new=[6, "a"]),
                   self.row(7, new={"id": 7, "v": "a", "unknown": 1}), self.row(2**64 - 1),
                   *(self.row(key, new={"id": key, "v": value}) for key, value in enumerate(values, 10))]
        self.forge_copy()
        for record in [*records, self.row(99)]:
            self.forge("row.insert", record)
        self.assertRegex(self.db.error("mirror", "t", "--once"), r"invalid_argument(?=.*forged).*\b3\b")
        *problems, report = self.db.lines("mirror", "t", "--once", "--skip-unfit")
        self.assertEqual(sorted((line["problem"], line["seq"]) for line in problems),
                         [("unfit", seq) for seq in range(3, 3 + len(records))])
        self.assertEqual((report["incomplete"], self.db.rows("t")), (["t"], [(99, "a")]))

    def test_malformed_shapes_are_unfit_and_create_nothing(self):
        key, column = self.shape["columns"]
        shapes = [None, [], [1], [column], [key, key], [key, column, column], [key | {"key": 2}],
                  [key, column | {"key": 1}], [key, column | {"name": 1}], [key, column | {"name": "a\0b"}],
                  [key, *(column | {"name": f"c{number}"} for number in range(2500))]]
        for columns in shapes:
            self.forge("table.shape", self.shape | {"columns": columns})
        self.assertRegex(self.db.error("mirror", "t", "--once"), "invalid_argument.*forged")
        *problems, report = self.db.lines("mirror", "t", "--once", "--skip-unfit")
        self.assertEqual([line["seq"] for line in problems], list(range(1, len(shapes) + 1)))
        self.assertEqual((report["incomplete"], self.db.columns("t")), (["t"], {}))

    def test_a_record_that_names_no_table_writes_none(self):
        self.forge_copy()
        for record in (None, 1, "t", [], {}, self.row(1, table=None), self.row(2, table=["t"])):
            self.forge("row.insert", record)
        self.db.do(f"INSERT INTO {self.db.weir}records (stream, kind, bytes) VALUES ('forged', 'row.insert', ?)",
                   b"\xff{")
        self.forge("row.insert", self.row(3))
        self.db.output("mirror", "t", "--once", "--skip-unfit")
        self.assertEqual(self.db.rows("t"), [(3, "a")])


if __name__ == "__main__":
    unittest.main()
