"""What a capture stores, on both databases."""

import base64
import collections
import contextlib
import json
import math
import random
import signal
import struct
import unittest

from capture_harness import MEBIBYTE, PAIR, CaptureTest, quoted, typed, wait_until
from weirctl_harness import TIMEOUT_SECONDS, json_lines

WRITES = ["INSERT INTO t VALUES (1, 'a')", "UPDATE t SET v = 'b'", "DELETE FROM t"]


class Entries(CaptureTest):
    def test_each_change_has_its_table_key_and_images(self):
        self.db.capture("t")
        self.db.script(*WRITES)
        self.assertEqual(self.db.stored(), [])
        about, a, b = {"table": "t", "key": {"id": 1}}, {"id": 1, "v": "a"}, {"id": 1, "v": "b"}
        self.assertEqual([entry[1:3] for entry in self.db.entries()],
                         [("row.insert", about | {"new": a}), ("row.update", about | {"old": a, "new": b}),
                          ("row.delete", about | {"old": b})])
        self.assertEqual(self.db.entries(), [])

    def test_a_copy_lies_between_the_shape_and_its_end(self):
        self.db.script("CREATE TABLE t (a text, v bigint, b integer, PRIMARY KEY (b, a))",
                       "INSERT INTO t VALUES ('x', 5, 1)")
        stream = self.db.one("capture", "t")["stream"]
        self.assertEqual(stream, self.db.stream())
        shape, row, end = (line for line in self.db.lines("read", stream) if line["kind"] != "capture.end")
        self.assertEqual([shape["kind"], row["kind"], end["kind"]], ["table.shape", "row.copy", "table.copied"])
        self.assertEqual(shape["record"]["database"], self.db.backend)
        self.assertEqual([(column["name"], column["type"], column["native"].lower(), column.get("key"))
                          for column in shape["record"]["columns"]],
                         [("a", "text", "text", 2), ("v", "integer", "bigint", None), ("b", "integer", "integer", 1)])
        self.assertEqual(row["record"], {"table": "t", "key": {"b": 1, "a": "x"}, "new": {"a": "x", "v": 5, "b": 1}})
        self.assertEqual(end["record"], {"table": "t"})

    def test_a_changed_key_is_a_delete_and_an_insert(self):
        self.db.capture("t")
        self.db.script("INSERT INTO t VALUES (1, 'a')", "UPDATE t SET id = 2")
        self.assertEqual(self.db.changes(), [("insert", 1), ("delete", 1), ("insert", 2)])

    def test_what_is_rolled_back_leaves_no_entry(self):
        self.db.capture("t")
        self.db.script("BEGIN", "INSERT INTO t VALUES (1, 'a')", "ROLLBACK")
        self.db.transaction("SAVEPOINT s", "INSERT INTO t VALUES (2, 'a')", "ROLLBACK TO s",
                            "INSERT INTO t VALUES (3, 'a')", "SAVEPOINT u", "INSERT INTO t VALUES (4, 'a')",
                            "ROLLBACK TO u", "INSERT INTO t VALUES (5, 'a')")
        self.assertEqual(self.db.changes(), [("insert", 3), ("insert", 5)])

    def test_an_event_comes_before_the_row_of_its_transaction(self):
        self.db.capture("t")
        self.db.transaction(WRITES[0], f"INSERT INTO {self.db.weir}records (stream, record) VALUES ('s', '1')")
        kinds = [change["kind"] for change in self.db.lines("feed", "--kind", "observation", "--kind", "row.insert")]
        self.assertEqual(kinds, ["observation", "row.insert"])

    def test_a_transaction_of_many_batches_ends_once(self):
        self.db.capture("t")
        self.db.fill("t", 6000)
        self.db.output("capture")
        entries = self.db.stored()
        self.assert_same([entry.record["key"]["id"] for entry in entries if entry.kind == "row.insert"],
                         range(1, 6001))
        self.assertEqual([entry.seq for entry in entries if entry.ends], [entries[-1].seq])

    def test_values_are_exact(self):
        dice = random.Random(1)
        doubles = [0.1 + 0.2, 1.0, 1e22, 5e-324, 1.7976931348623157e308, math.inf, -math.inf]
        doubles += [value for value in struct.unpack("500d", dice.randbytes(4000)) if math.isfinite(value)]
        values = {"i": [0, -1, 2**53 + 1, 2**63 - 1, -2**63], "d": doubles,
                  "s": ["", " ", "null", "1", '{"base64":""}', "é😀\u2028", "\"'\\,()\n\t\x01\x7f"],
                  "b": [b"", b"\0", b"ab", bytes(range(256))]}
        self.db.capture("t", f"id integer PRIMARY KEY, i bigint, d double precision, s text, b {self.db.blob}")
        expected = []
        self.db.do("BEGIN")
        for number, (name, value) in enumerate((name, value) for name in values for value in values[name]):
            self.db.do(f"INSERT INTO t (id, {name}) VALUES (?, ?)", number, value)
            if isinstance(value, bytes):
                value = {"base64": base64.b64encode(value).decode()}
            elif value in (math.inf, -math.inf):
                value = {"real": json.dumps(value)}
            expected.append(typed(dict.fromkeys(values) | {"id": number, name: value}))
        self.db.do("COMMIT")
        self.assert_same([typed(entry.record["new"]) for entry in self.db.entries()], expected)
        self.assert_mirrors("t")
        copied = [entry.record["new"] for entry in self.db.entries("t", "--copy") if entry.kind == "row.copy"]
        self.assert_same(typed(copied), expected)

    def test_a_record_too_large_loses_its_old_image_and_then_both(self):
        over_half = "\x01" * (9 * MEBIBYTE // len(r"\u0001"))
        self.db.capture("t")
        self.db.do("INSERT INTO t VALUES (1, ?), (2, ?)", over_half * 2, over_half)
        self.db.script("UPDATE t SET v = v || 'b' WHERE id = 2", "INSERT INTO t VALUES (3, 'c')")
        done = self.db.run("capture")
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertRegex(done.stderr, b"omitted|too.large")
        omitted, *records = [entry.record for entry in self.db.stored() if entry.kind != "capture.end"]
        self.assertEqual(omitted, {"table": "t", "key": {"id": 1}, "omitted": "too_large"})
        self.assertEqual([sorted(record) for record in records], [["key", "new", "table"]] * 3)
        self.assert_same([record["new"]["v"] for record in records], [over_half, over_half + "b", "c"])
        self.assertRegex(self.db.error("mirror", "t", "--into", "u", "--once"), "invalid_argument.*(omitted|large)")


class Options(CaptureTest):
    def test_images_are_chosen(self):
        chosen = {"both": [["new"], ["new", "old"], ["old"]], "new": [["new"], ["new"], []],
                  "old": [[], ["old"], ["old"]], "keys": [[], [], []]}
        self.db.capture("t")
        for images, members in chosen.items():
            self.db.entries("t", "--images", images)
            self.db.script(*WRITES)
            records = [entry.record for entry in self.db.entries()]
            self.assertEqual([sorted(set(record) - {"table", "key"}) for record in records], members, images)
            self.assertEqual([record["key"] for record in records], [{"id": 1}] * 3)

    def test_an_excluded_column_is_neither_staged_nor_stored(self):
        self.db.script(f"CREATE TABLE t ({PAIR}, password text)", "INSERT INTO t VALUES (1, 'a', 'hunter2')")
        self.assertEqual(self.db.one("capture", "t", "--exclude", "password")["exclude"], ["password"])
        self.db.script("INSERT INTO t VALUES (2, 'visible', 'hunter2')", "UPDATE t SET v = v || '!'", "DELETE FROM t")
        staged = str(self.db.do(f"SELECT * FROM {self.db.weir}staged_1"))
        self.assertEqual(("visible" in staged, "hunter2" in staged), (True, False))
        entries = self.db.entries()
        self.assertEqual(len(entries), 8)
        self.assertNotRegex(str(entries), "hunter2|password")

    def test_a_wrong_exclusion_is_refused(self):
        self.db.do(f"CREATE TABLE t ({PAIR})")
        self.assertRegex(self.db.error("capture", "t", "--exclude", "pasword"), "invalid_argument.*pasword")
        self.assertRegex(self.db.error("capture", "t", "--exclude", "id"), "invalid_argument.*key")
        self.assertEqual(self.db.triggers("t"), [])

    def test_the_same_options_change_nothing_and_others_copy_again(self):
        self.db.capture("t", f"{PAIR}, secret text", "--exclude", "secret")
        self.db.do("INSERT INTO t VALUES (1, 'a', 'b')")
        self.assertEqual(self.db.kinds("t", "--exclude", "secret"), ["row.insert"])
        self.assertEqual(self.db.kinds("t"), [])
        shape, row, end = self.db.entries("t", "--images", "new")
        self.assertEqual((shape.kind, row.record["new"], end.kind),
                         ("table.shape", {"id": 1, "v": "a"}, "table.copied"))
        self.assertEqual(self.db.entries("t", "--exclude", "")[1].record["new"], {"id": 1, "v": "a", "secret": "b"})

    def test_all_tables_of_a_namespace_share_its_stream(self):
        self.db.script(f"CREATE TABLE t ({PAIR})", f"CREATE TABLE u ({PAIR})", f"CREATE TABLE w ({PAIR})")
        self.db.output("capture", "t", "--stream", "pump-7/tables")
        self.assertEqual(self.db.lines("capture", "u"),
                         [{"table": table, "stream": "pump-7/tables", "copying": False} for table in "tu"])
        self.assertIn("stream", self.db.error("capture", "w", "--stream", "another"))
        self.assertEqual([line["stream"] for line in self.db.lines("streams")], ["pump-7/tables"])

    def test_two_namespaces_capture_one_table_apart(self):
        self.db.capture("t")
        self.db.output("capture", "t", "--namespace", "other", "--exclude", "v")
        self.db.do(WRITES[0])
        self.db.output("capture", "t", "--remove", "--namespace", "other")
        self.db.do(WRITES[1])
        self.assertEqual([entry.record["new"] for entry in self.db.stored("other") if entry.kind.startswith("row.")],
                         [{"id": 1}])
        self.assertEqual([entry.record["new"]["v"] for entry in self.db.entries()], ["a", "b"])


class Names(CaptureTest):
    ODD = ['q"uo""te', "it's", "@entries", "$1", ":x", "?", "%s %", "{} {0}", "$$", "a b", "select", "Mixed", "é😀",
           "back\\slash", "x; DROP TABLE bystander; --", "new", "n"]

    def test_odd_names_of_tables_are_taken_as_they_are(self):
        self.db.do("CREATE TABLE bystander (id integer)")
        hub = self.database()
        for table in self.ODD:
            self.db.script(f"CREATE TABLE {quoted(table)} ({PAIR})", f"INSERT INTO {quoted(table)} VALUES (1, 'a')")
        self.assertCountEqual([line["table"] for line in self.db.lines("capture", *self.ODD)], self.ODD)
        for table in self.ODD:
            self.db.script(f"UPDATE {quoted(table)} SET id = 2", f"INSERT INTO {quoted(table)} VALUES (3, 'b')")
        self.db.sync(hub)
        self.assert_clean(hub.mirror(*self.ODD))
        self.assertEqual({table: hub.rows(table) for table in self.ODD}, dict.fromkeys(self.ODD, [(2, "a"), (3, "b")]))
        self.assertEqual(self.db.lines("capture", *self.ODD, "--remove"), [])
        self.assertEqual(self.db.rows("bystander"), [])

    def test_odd_names_of_columns_are_taken_as_they_are(self):
        names = [*self.ODD, "a.b", "old", "table", "key"]
        listed = ", ".join(map(quoted, names))
        columns = ", ".join(f"{quoted(name)} integer" for name in names)
        self.db.do(f"CREATE TABLE t ({columns}, PRIMARY KEY ({', '.join(map(quoted, names[:9]))}), UNIQUE ({listed}))")
        self.db.fill("t", 1001, values=", ".join(f"i + {place}" for place in range(len(names))))
        self.assertEqual(self.db.entries("t")[1].record["new"], {name: 1 + place for place, name in enumerate(names)})
        self.assert_mirrors("t")
        self.db.script('UPDATE t SET "$1" = 0 WHERE n < 100', 'UPDATE t SET "a b" = 0', "DELETE FROM t WHERE n > 900")
        self.assert_mirrors("t")
        self.assertEqual(list(self.db.columns("t_mirror")), names)


class Refusals(CaptureTest):
    def test_a_missing_table(self):
        self.assert_refused("absent", "not_found")

    def test_a_table_without_a_primary_key(self):
        self.db.do("CREATE TABLE loose (id integer NOT NULL UNIQUE)")
        self.assert_refused("loose", "invalid_argument.*primary key")

    def test_a_view(self):
        self.db.script(f"CREATE TABLE t ({PAIR})", "CREATE VIEW seen AS SELECT * FROM t")
        self.assert_refused("seen", "invalid_argument.*view")

    def test_the_tables_of_weir(self):
        self.db.capture("t")
        for table in ("entries", "captures", "staged_1"):
            self.assert_refused(self.db.weir + table, "invalid_argument.*(weir's|own)")

    def test_acts_on_a_table_that_is_not_captured(self):
        self.db.capture("t")
        self.db.do(f"CREATE TABLE other ({PAIR})")
        for words in (["--copy"], ["--alter", "ALTER TABLE other ADD w text"]):
            self.assertRegex(self.db.error("capture", "other", *words), "not_found.*other")
        self.assertEqual((list(self.db.columns("other")), self.db.triggers("other")), (["id", "v"], []))

    def test_options_that_make_no_sense(self):
        self.db.capture("t")
        for words, cause in [(["t", "--images", "all"], "--images"), (["--remove"], "(?i)table"),
                             (["t", "--remove", "--copy"], "--remove|--copy"), (["--exclude", "v"], "(?i)table")]:
            self.assertRegex(self.db.error("capture", *words), cause)
        self.assertEqual(self.db.kinds(), [])


class Drains(CaptureTest):
    def test_the_verbs_that_read_everything_drain_first(self):
        self.db.capture("t")
        replica = self.scratch / "replica.db"
        verbs = [("feed",), ("maintain",), ("export", "--out", self.scratch / "window"), ("sync", "--to", replica),
                 ("mirror", "t", "--into", "u", "--once")]
        for number, words in enumerate(verbs):
            self.db.do("INSERT INTO t VALUES (?, 'a')", number)
            self.db.output(*words)
            self.assertEqual([entry.record["key"] for entry in self.db.stored() if entry.kind == "row.insert"],
                             [{"id": number}], words)

    def test_an_erasure_takes_what_was_still_staged(self):
        self.db.capture("t")
        self.db.script("INSERT INTO t VALUES (1, 'private')", "DELETE FROM t")
        self.db.output("erase", self.db.stream())
        self.assertNotIn(b"private", self.db.output("feed"))
        self.assertEqual(self.db.do(f"SELECT * FROM {self.db.weir}staged_1"), [])

    def test_at_the_cap_changes_wait_and_writers_go_on(self):
        self.db.capture("t")
        self.db.output("cap", "--refuse-above", 2000)
        self.db.fill("t", 100)
        self.assertIn("quota_exceeded", self.db.error("capture"))
        self.db.fill("t", 200, first=101)
        self.db.output("cap", "--remove")
        self.assertEqual(self.db.changes(), [("insert", number) for number in range(1, 201)])

    def test_a_full_namespace_can_still_be_trimmed_and_erased(self):
        self.db.capture("t")
        self.db.output("append", "log", stdin="1234567890\n" * 300)
        self.db.output("cap", "--refuse-above", 3000)
        self.db.output("policy", "log", "--max-entries", 1)
        self.db.do(WRITES[0])
        self.db.output("erase", "log", "--seq", 300)
        self.assertTrue(self.db.one("read", "log", "--after", 299)["erased"])
        self.assertEqual(self.db.one("maintain")["entries_removed"], 299)
        self.assertIn(b"row.insert", self.db.output("feed", "--prefix", "capture/"))

    def test_drains_that_race_store_each_change_once(self):
        self.db.capture("t")
        for first in range(1, 4001, 100):
            self.db.fill("t", first + 99, first)
        with contextlib.ExitStack() as stack:
            for process in [stack.enter_context(self.db.start("capture")) for _ in range(4)]:
                self.assertEqual((process.communicate(timeout=TIMEOUT_SECONDS)[1], process.returncode), (b"", 0))
        self.assert_same(self.db.changes(), [("insert", number) for number in range(1, 4001)])

    def test_a_killed_drain_loses_and_repeats_nothing(self):
        last = self.db.capture("t")[-1].seq
        self.db.fill("t", 3000)
        with self.db.stalled(f"{self.db.weir}entries", f"NEW.seq = {last + 2500}", "capture"):
            self.assertFalse(any(entry.ends for entry in self.db.stored()))
        self.db.seen["local"] = last
        self.assert_same(self.db.changes(), [("insert", number) for number in range(1, 3001)])
        self.assertTrue(self.db.one("verify")["ok"])

    def test_follow_drains_until_it_is_interrupted_and_outlasts_a_lost_connection(self):
        self.db.capture("t")
        kinds = collections.Counter()

        def has(kind):
            kinds.update(entry.kind for entry in self.db.stored())
            return kinds[kind]

        with self.db.start("capture", "--follow") as process:
            self.db.do(WRITES[0])
            wait_until(lambda: has("row.insert"), process)
            if self.db.schema:
                self.assertGreater(self.db.cut_connections(), 0)
            self.db.do(WRITES[1])
            wait_until(lambda: has("row.update"), process)
            process.send_signal(signal.SIGTERM)
            output, _ = process.communicate(timeout=TIMEOUT_SECONDS)
        self.assertEqual((process.returncode, has("row.insert"), has("row.update")), (0, 1, 1))
        self.assertEqual([line["table"] for line in json_lines(output)], ["t"])

    def test_remove_drains_and_drops_the_triggers_of_that_table_only(self):
        self.db.capture("t")
        self.db.capture("u")
        self.db.do(WRITES[0])
        self.assertEqual([line["table"] for line in self.db.lines("capture", "t", "--remove")], ["u"])
        self.assertEqual(self.db.triggers("t"), [])
        self.db.script(WRITES[1], "INSERT INTO u VALUES (2, 'a')")
        self.assertEqual(self.db.changes(), [("insert", 1), ("insert", 2)])
        self.assertEqual(self.db.lines("capture", "u", "--remove"), [])
        self.assertEqual(self.db.kinds("t"), ["table.shape", "row.copy", "table.copied"])
        self.assert_mirrors("t")
        self.assertTrue(self.db.one("verify")["ok"])


if __name__ == "__main__":
    unittest.main()
