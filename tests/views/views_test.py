"""The views, from a client in plain SQL. weirctl stands for the library."""

import concurrent.futures
import datetime
import json
import random
import subprocess
import unittest
import uuid

from client import Client
from weirctl_harness import BACKEND, WeirctlTest

MEBIBYTE = 1 << 20
VERBS = ["INSERT", *(f"INSERT OR {policy}" for policy in ("IGNORE", "REPLACE", "FAIL") if BACKEND == "sqlite")]


class ViewTest(WeirctlTest):
    def setUp(self):
        super().setUp()
        self.db.lines("append", "first", stdin="0")
        self.sql = self.connect()

    def tearDown(self):
        self.assertTrue(self.db.lines("verify")[-1]["ok"])

    def connect(self):
        client = Client(self.db)
        self.addCleanup(client.close)
        return client

    def places(self, *words):
        return [(change["version"], change["stream"], change["seq"]) for change in self.db.lines("feed", *words)]


class Reading(ViewTest):
    def test_the_view_shows_what_the_library_wrote_and_the_library_what_the_view_took(self):
        sizes = (0, 1, 127, 128, 255, 16_383, 16_384)
        tags = ["é\"\\\n", *("t" * size for size in sizes), *map(str, range(130))]
        headers = {"": "", "é": "=", **{f"h{size}": "v" * size for size in sizes[:-1]}}
        record = '{"b" : 1.50,"a":"é\\u0000"}'
        self.db.lines("append", "s", "--kind", "paid", *(word for tag in tags for word in ("--tag", tag)),
                      *(f"--header={name}={value}" for name, value in headers.items()), stdin=record)
        self.sql.append(kind="paid", tags=json.dumps(tags), headers=json.dumps(headers), record=record)
        self.assertEqual(len(set(self.sql.column("SELECT attributes FROM @entries WHERE kind = 'paid'"))), 1)
        self.assertEqual(self.db.output("read", "s", "--raw").decode(), f"{record}\n" * 2)
        rows = self.sql.run("SELECT * FROM @records WHERE namespace = 'local' AND stream = 's' ORDER BY seq")
        for row, entry in zip(rows, self.db.lines("read", "s"), strict=True):
            time = row[4] if self.db.schema else datetime.datetime.fromisoformat(row[4])
            self.assertEqual(time, datetime.datetime.fromisoformat(entry["created_at"]))
            self.assertEqual(uuid.UUID(entry["id"]).version, 4)
            self.assertEqual((*row[:4], row[5], *map(self.sql.parsed, row[6:8]), *row[8:]),
                             ("local", "s", entry["seq"], entry["id"], "paid", tags, headers, "json", record, None,
                              False))
            self.assertEqual((entry["tags"], entry["headers"]), (tags, headers))

    def test_other_encodings_are_bytes(self):
        self.sql.append(bytes=b"\0\xff")
        self.sql.append(bytes=b"", encoding="cbor")
        self.assertEqual(self.sql.run("SELECT encoding, record, bytes FROM @records WHERE stream = 's' ORDER BY seq"),
                         [("bytes", None, b"\0\xff"), ("cbor", None, b"")])
        self.assertEqual([entry["record_hex"] for entry in self.db.lines("read", "s")], ["00ff", ""])

    def test_erased_and_trimmed_entries_show_no_content(self):
        for _ in range(3):
            self.sql.append(kind="private", tags='["private"]', headers='{"a": "private"}', record='"private"')
        self.db.lines("truncate", "s", "--before", 2)
        self.db.lines("erase", "s", "--seq", 2)
        rows = self.sql.run("SELECT * FROM @records WHERE stream = 's' ORDER BY seq")
        self.assertEqual([(row[2], "private" in str(row), row[-3] is None, row[-2], bool(row[-1])) for row in rows],
                         [(2, False, True, None, True), (3, True, False, None, False)])
        self.assertEqual(self.sql.run("SELECT head_seq, floor_seq, writing_site FROM @streams WHERE stream = 's'"),
                         [(3, 2, None)])

    def test_only_current_documents_are_shown_and_nothing_but_records_is_written(self):
        write = {"op": "write", "kind": "note"}
        requests = [[write | {"key": key, "doc": 1} for key in "abc"],
                    [write | {"key": "a", "doc": 2, "expected_version": 1}]]
        self.db.lines("batch", stdin="\n".join(json.dumps({"ops": ops, "atomic": True}) for ops in requests))
        self.db.lines("erase", "--kind", "note", "--key", "b")
        self.assertEqual(self.sql.run("SELECT namespace, kind, key, version, doc FROM @documents ORDER BY key"),
                         [("local", "note", "a", 2, "2"), ("local", "note", "c", 1, "1")])
        self.assertEqual(self.sql.column("SELECT stream FROM @records"), ["first"])
        for view in ("records", "documents", "streams"):
            statements = [f"DELETE FROM @{view}", f"UPDATE @{view} SET namespace = 'x'"]
            for text in statements + [f"INSERT INTO @{view} (namespace) VALUES ('x')"] * (view != "records"):
                self.assertRegex(self.sql.outcome(lambda: self.sql.run(text)), "^read_only: ")

    def test_a_filter_never_meets_the_entries_of_other_heads(self):
        self.db.lines("batch", stdin=json.dumps({"ops": [{"op": "write", "kind": "n", "key": f"k{n}", "doc": {"a": n}}
                                                         for n in range(300)], "atomic": True}))
        for number in range(100):
            self.sql.append(namespace="shop", stream=f"s{number}", record=json.dumps({"a": number}))
        self.sql.append(bytes=b"\xff")
        self.sql.append(record='{"a": "x"}')
        self.sql.run("ANALYZE")
        member = "({}::jsonb ->> 'a')::int" if self.db.schema else "json_extract({}, '$.a')"
        self.assertEqual(self.sql.column(f"SELECT key FROM @documents WHERE {member.format('doc')} = 7"), ["k7"])
        self.assertEqual(self.sql.column(f"SELECT stream FROM @records WHERE namespace = 'shop' AND "
                                         f"{member.format('record')} = 7"), ["s7"])

    def test_a_table_of_the_user_s_keeps_the_name_of_a_view(self):
        other = self.database()
        other.sql(f"CREATE SCHEMA {other.schema};" * bool(other.schema) + "CREATE TABLE @records (mine text)")
        other.lines("append", "s", stdin="1")
        other.sql("INSERT INTO @records (mine) SELECT stream FROM @streams")

    def test_a_look_up_by_stream_visits_that_stream_alone(self):
        self.sql.run("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3000) "
                     "INSERT INTO @records (stream, record) SELECT 's' || (i % 1000), '1' FROM n")
        self.sql.run("ANALYZE")
        query = "SELECT * FROM @records WHERE namespace = 'local' AND stream = 's7' AND seq > 1 ORDER BY seq"
        plan = str(self.sql.run(("EXPLAIN " if self.db.schema else "EXPLAIN QUERY PLAN ") + query))
        self.assertRegex(plan, "heads_address.*entries_(pkey|place)")
        self.assertNotRegex(plan, r"Seq Scan|SCAN [he]\b")
        self.assertEqual([row[2] for row in self.sql.run(query)], [2, 3])


class Refusals(ViewTest):
    def refused(self, pattern, **columns):
        before = self.sql.run("SELECT * FROM @streams ORDER BY stream")
        for verb in VERBS:
            self.assertRegex(self.sql.tried(verb, **columns), f"^{pattern}")
        self.assertEqual(self.sql.run("SELECT * FROM @streams ORDER BY stream"), before)

    def test_seq_is_the_expected_number(self):
        self.refused("seq_conflict: ", seq=2)
        self.sql.append(seq=1)
        for seq in (0, 1, 3):
            self.refused("seq_conflict: ", seq=seq)
        self.db.lines("truncate", "s", "--before", 2)
        for seq, verb in enumerate(VERBS, 2):
            self.sql.append(verb, seq=seq)
        self.assertEqual(self.db.one("stat", "s")["count"], len(VERBS))

    def test_a_statement_is_stored_whole_or_not_at_all(self):
        for verb in VERBS:
            text = f"{verb} INTO @records (stream, seq, record) VALUES ('s', 1, '1'), ('t', 1, '1'), ('s', 1, '1')"
            self.sql.run("BEGIN")
            self.assertRegex(self.sql.outcome(lambda: self.sql.run(text)), "^seq_conflict: ")
            self.sql.run("COMMIT")
        self.assertEqual(self.places(), [(1, "first", 1)])

    def test_each_limit_is_the_library_s(self):
        at_limit = {"namespace": "n" * 256, "stream": "é" * 256, "kind": "é" * 128,
                    "record": f'"{"x" * (16 * MEBIBYTE - 2)}"', "tags": f'["{"t" * (65_536 - 5)}"]',
                    "headers": f'{{"{"h" * 512}": ""}}'}
        for column, value in at_limit.items():
            with self.subTest(column):
                self.refused("invalid_argument: .*(over the limit|at most 512)",
                             **{column: value[:2] + "x" + value[2:]})
                self.sql.append(**{column: value})
        self.refused("invalid_argument: .*record.*over the limit", bytes=bytes(16 * MEBIBYTE + 1))
        self.refused("invalid_argument: .*encoding.*over the limit", bytes=b"", encoding="e" * 257)

    def test_a_bad_shape_is_named(self):
        for cause, columns in (
            ("stream is NULL", {"stream": None}), ("either record or bytes", {"record": None}),
            ("either record or bytes", {"record": "1", "bytes": b"1"}), ("JSON goes in", {"encoding": "cbor"}),
            ("JSON goes in", {"bytes": b"{", "encoding": "json"}), ("kind is empty", {"kind": ""}),
            ("cannot be given", {"id": str(uuid.uuid4())}), ("cannot be given", {"created_at": "2020-01-01"}),
            *(("a namespace is", {"namespace": name}) for name in ("", "a b", ":a", "a:", "a::b", "é", "a\n")),
            *(("tags must be", {"tags": text}) for text in ('"a"', "{}", "[1]", "[null]", '[["a"]]', "null")),
            *(("headers must be", {"headers": text}) for text in ("[]", '{"a": 1}', '{"a": null}')),
        ):
            with self.subTest(columns):
                self.refused(f"invalid_argument: .*{cause}", **columns)
        for tags in ("[", r'["\u0000"]', r'["\ud800"]'):
            self.assertNotEqual(self.sql.tried(tags=tags), "ok")
        self.sql.append(namespace="A-z_0.9:b", stream="", tags="[]", headers="{}")

    def test_the_view_takes_exactly_the_json_that_the_library_takes(self):
        deep = "[" * 256 + "]" * 256
        good = [deep, "[" + "[]," * 300 + "{}]", f'"{"[" * 300}"', r'"\ud83d\uDE00"', r'"\\ud800"', r'"\u0000"',
                "1e308", "1.7976931348623157e308", "1e-999", '"1e999"', "9" * 308, '{"a":1,"a":2}', '"]:"', " 1\n",
                r'"\"1e999"']
        bad = [f"[{deep}]", f'{{"a":{deep},"a":1}}', "[" * 100_000, r'"\ud800"', r'"\uDC00"', r'"\ud800\u0041"',
               "1e999", r'"\ud800\ud800\udc00"', r'"\ud800\udc00\udc00"', r'{"\ud800":1}', r'"\\\ud800"', "-1.8E+308",
               "9" * 309, "[1e999 ]", '{"a":1e999,"a":1}', "", "{", "1 2", "01", "'a'", "[1,]", "NaN", "\ufeff1",
               '"\t"', '{["a"] :1}', "1."]
        for text in good:
            self.assertEqual(self.sql.tried(record=text), "ok", text[:40])
        for text in bad:
            self.assertRegex(self.sql.tried(record=text), "^invalid_argument: ", text[:40])
        dice = random.Random(1)
        pieces = ["[", "]", "{", "}", ",", ":", '"', '"a"', '"a":', "\\", "u", "d800", r"\ud800", r"\udc00", "1", "0",
                  "e", "308", "309", "-", ".", " ", "true", "é"]
        self.sql.run("BEGIN")
        for _ in range(4_000):
            text = dice.choice(['"%s"', "[%s]", "{%s}", "%s"]) % "".join(dice.choices(pieces, k=dice.randint(1, 5)))
            self.sql.run("SAVEPOINT trial")
            self.assertEqual(self.sql.tried(record=text) == "ok", is_readable(text), text)
            self.sql.run("ROLLBACK TO trial")
            self.sql.run("RELEASE trial")
        self.sql.run("COMMIT")

    def test_a_namespace_s_cap_counts_and_refuses(self):
        self.db.lines("cap", "--refuse-above", 20_000)
        self.sql.append(record=f'"{"x" * 19_992}"', tags='["t"]')
        self.refused("quota_exceeded: ", record="12")
        self.sql.append(record="1")
        self.sql.append(bytes=b"")
        self.sql.append(namespace="other", record="12")
        self.assertEqual(self.db.one("cap")["bytes_used"], 20_000)

    def test_a_stream_of_another_site_s_is_refused(self):
        site = str(uuid.uuid4())
        self.db.lines("hand-over", "first", "--to-site", site)
        self.refused("foreign_writer: ", stream="first")
        self.assertEqual(self.sql.column("SELECT writing_site FROM @streams"), [site])

    def test_a_newer_format_is_refused(self):
        self.sql.run("UPDATE @meta SET oldest_writer = 3")
        self.refused("unsupported_format: ")
        self.sql.run("UPDATE @meta SET oldest_writer = 2")

    def test_an_append_leaves_the_guards_shut(self):
        self.sql.run("BEGIN")
        self.sql.append()
        self.assertIn("stream_member", self.sql.outcome(lambda: self.sql.run("UPDATE @heads SET seq = 9")))
        self.sql.run("ROLLBACK")


def is_readable(text):
    """Python's judgement, less what it alone allows."""
    def finite(number):
        return 1 / (abs(float(number)) != float("inf"))
    try:
        json.dumps(json.loads(text, parse_float=finite, parse_int=finite, object_pairs_hook=list),
                   ensure_ascii=False).encode()
        return True
    except (ValueError, ZeroDivisionError):
        return False


class Order(ViewTest):
    def test_clients_and_the_library_share_streams_without_a_gap(self):
        def by_sql(client):
            for turn in range(40):
                client.run("BEGIN" if self.db.schema else "BEGIN IMMEDIATE")
                for stream in "aab":
                    client.append(stream=stream)
                client.run("ROLLBACK" if turn % 4 == 0 else "COMMIT")

        with concurrent.futures.ThreadPoolExecutor() as threads, self.db.start("feed", "--follow") as follower:
            work = [threads.submit(by_sql, self.connect()) for _ in range(4)]
            self.db.lines("append", "a", "--batch", 1, stdin="1\n" * 100)
            [done.result() for done in work]
            seen = [json.loads(follower.stdout.readline()) for _ in range(461)]
        for stream, count in (("a", 340), ("b", 120)):
            self.assertEqual([change["seq"] for change in seen if change["stream"] == stream],
                             list(range(1, count + 1)))
        self.assertEqual(seen[-1]["version"], 221 if self.db.schema else 461)


class OnSqlite(ViewTest):
    def test_text_is_utf_8_as_the_library_judges_it(self):
        dice = random.Random(1)
        edges = b"\x00A\x7f\x80\x8f\x90\x9f\xa0\xbf\xc0\xc1\xc2\xdf\xe0\xe1\xec\xed\xee\xef\xf0\xf1\xf3\xf4\xf5\xff"
        valid = ["é", "\u0800", "\ud7ff", "\uffff", "\U00010000", "\U0010ffff", "H"]
        self.sql.run("BEGIN")
        for turn in range(6_000):
            text = bytearray("".join(dice.choices(valid, k=dice.randint(1, 2))).encode())
            at = dice.randrange(len(text) + 1)
            text[at:at + dice.randint(0, 1)] = dice.choices(edges, k=dice.randint(0, 2))
            column, value = (("stream", b"%s"), ("record", b'"%s"'), ("tags", b'["%s"]'))[turn % 3]
            columns = {"stream": b"s", "record": b"1", column: value % text}
            outcome = self.sql.outcome(lambda: self.sql.run(
                f"INSERT INTO @records ({', '.join(columns)}) VALUES ({', '.join(['CAST(? AS TEXT)'] * len(columns))})",
                *columns.values()))
            self.assertEqual(outcome == "ok", text.decode(errors="ignore").encode() == text and 0 not in text, text)
        self.sql.run("COMMIT")

    def test_the_tables_may_be_dropped_without_the_views(self):
        for table in self.sql.column("SELECT name FROM sqlite_master WHERE type = 'table' AND name GLOB 'weir_*'"):
            self.sql.run(f"DROP TABLE {table}")
        self.db.lines("append", "s", stdin="1")
        self.sql.append(seq=2)

    def test_it_takes_numbers_as_text_and_leaves_the_last_rowid(self):
        self.sql.run("CREATE TABLE mine (id INTEGER PRIMARY KEY)")
        self.sql.run("INSERT INTO mine VALUES (41)")
        self.sql.append(stream=7, record=8, tags='["t"]')
        self.assertEqual(self.sql.run("SELECT last_insert_rowid(), tags, record FROM @records WHERE stream = '7'"),
                         [(41, '["t"]', "8")])
        self.sql.run("ALTER TABLE mine RENAME TO theirs")


class OnPostgres(ViewTest):
    def as_new_role(self, *grants):
        role = f"role_{uuid.uuid4().hex}"
        self.sql.run(f"CREATE ROLE {role}")
        self.addCleanup(self.db.psql, f"DROP OWNED BY {role} CASCADE; DROP ROLE {role}")
        for grant in (f"USAGE ON SCHEMA {self.db.schema}", *grants):
            self.sql.run(f"GRANT {grant} TO {role}")
        client = self.connect()
        client.run(f"SET ROLE {role}")
        return client

    def test_a_role_needs_the_view_alone(self):
        client = self.as_new_role("SELECT, INSERT ON @records")
        self.assertEqual(client.run("INSERT INTO @records (stream, tags, record) VALUES ('first', '[\"t\"]', '2') "
                                    "RETURNING seq, kind"), [(2, "observation")])
        self.assertEqual(client.column("SELECT tags FROM @records ORDER BY seq"), [[], ["t"]])
        self.assertIn("permission denied", client.outcome(lambda: client.run("SELECT * FROM @entries")))
        reader = self.as_new_role("SELECT ON @records")
        self.assertIn("permission denied", reader.tried())

    def test_the_function_lends_its_rights_to_no_other_view(self):
        for grants, refusal in (((), "permission denied"),
                                (("EXECUTE ON FUNCTION @append_record",), "permission_denied: ")):
            client = self.as_new_role("SELECT ON @records", *grants)
            client.run("CREATE TEMPORARY VIEW mine AS SELECT * FROM @records")
            self.assertIn(refusal, client.outcome(lambda: client.run(
                "CREATE TRIGGER t INSTEAD OF INSERT ON mine FOR EACH ROW EXECUTE FUNCTION @append_record(); "
                "INSERT INTO mine (stream, record) VALUES ('s', '1')")))

    def test_a_session_without_triggers_is_refused(self):
        self.sql.run("SET session_replication_role = replica")
        self.assertRegex(self.sql.tried(), "^read_only: .*session_replication_role")

    def test_a_stale_snapshot_cannot_use_a_number_again(self):
        for stream in ("first", "new"):
            self.sql.run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT * FROM @streams")
            self.db.lines("append", stream, stdin="1")
            self.assertIn("could not serialize", self.sql.tried(stream=stream))
            self.sql.run("ROLLBACK")

    def test_an_open_transaction_delays_nobody_else_and_is_one_version(self):
        self.sql.run("BEGIN")
        self.sql.append()
        self.db.lines("append", "t", stdin="1")
        self.assertEqual(self.places()[1:], [(2, "t", 1)])
        self.sql.append(stream="t")
        self.sql.run("COMMIT")
        self.assertEqual(self.places()[2:], [(3, "s", 1), (3, "t", 2)])

    def test_a_listener_is_notified(self):
        listener = self.connect()
        listener.run("LISTEN weir")
        self.sql.append(namespace="unheard")
        listener.run("SELECT pg_advisory_lock_shared(hashtextextended(?, 0))", f'"{self.db.schema}".listeners')
        self.sql.append(namespace="shop")
        listener.run("SELECT 1")
        self.assertEqual([note.payload for note in listener.connection.notifies], [f'"{self.db.schema}".shop'])

    def test_many_rows_to_one_stream_cost_the_same_each(self):
        def buffers(rows):
            [[plan]] = self.sql.column("EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) INSERT INTO @records (stream, record) "
                                       "SELECT ?, i FROM generate_series(1, ?) i", f"s{rows}", rows)
            return plan["Plan"]["Shared Hit Blocks"] / rows
        self.assertLess(buffers(10_000), 1.5 * buffers(1_000))

    def test_copy_and_a_renamed_schema_work(self):
        self.sql.run(f"ALTER SCHEMA {self.db.schema} RENAME TO {self.db.schema}_2")
        self.db.lines("append", "other", stdin="1")
        self.addCleanup(self.db.psql, f"DROP SCHEMA {self.db.schema}_2 CASCADE")
        copy = f"COPY {self.db.schema}_2.records (stream, record) FROM STDIN"
        subprocess.run(["psql", "-Xq", self.db.location, "-c", copy], input=b"s\t1\ns\t2\n", check=True)
        self.assertEqual(self.sql.column(f"SELECT seq FROM {self.db.schema}_2.records WHERE stream = 's'"), [1, 2])
        self.assertEqual(self.sql.column("SELECT stream FROM @records"), ["other"])


if __name__ == "__main__":
    unittest.main(defaultTest=["Reading", "Refusals", "Order", "OnSqlite" if BACKEND == "sqlite" else "OnPostgres"])
