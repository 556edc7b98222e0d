"""The command line itself, and the verbs of the ledger and the feed."""

import gzip
import json
import os
import pty
import re
import signal
import socket
import stat
import subprocess
import unittest
from pathlib import Path

from weirctl_harness import BACKEND, EARTHQUAKES, ROOT, WEIRCTL, WeirctlTest, error_line, json_lines, run

MEBIBYTE = 1 << 20


def numbers(count):
    return "".join(f"{number}\n" for number in range(1, count + 1))


def write(key, doc, **fields):
    return {"op": "write", "kind": "head", "key": key, "doc": doc, **fields}


def append(stream, record, **fields):
    return {"op": "append", "stream": stream, "record": record, **fields}


def requests(*batches):
    return "".join(json.dumps(batch) + "\n" for batch in batches)


class Append(WeirctlTest):
    def test_a_real_file_comes_back_byte_for_byte(self):
        receipts = self.db.lines("append", "quakes", EARTHQUAKES)
        self.assertEqual([receipt["seq"] for receipt in receipts], list(range(1, 1708)))
        self.assertEqual(self.db.output("read", "quakes", "--raw"), EARTHQUAKES.read_bytes())
        entries = self.db.lines("read", "quakes")
        self.assertEqual([{name: entry[name] for name in ("seq", "id", "created_at")} for entry in entries], receipts)
        self.assertEqual(self.db.one("stat", "quakes", "--recount"), {"head_seq": 1707, "count": 1707, "floor_seq": 1})

    def test_spelling_is_kept(self):
        typed = b' {"b": 1.50, "a": 123456789012345678901234567890, "\\u00e9": "\\u0000"}\t\nnull\n'
        self.db.lines("append", "s", stdin=typed)
        self.assertEqual(self.db.output("read", "s", "--raw"), typed)

    def test_marks_line_ends_and_blank_lines_are_not_records(self):
        self.db.lines("append", "s", stdin=b'\xef\xbb\xbf{"a":1}\r\n\r\n \t\n\xef\xbb\xbf2\n\n"last"')
        self.assertEqual(self.db.output("read", "s", "--raw"), b'{"a":1}\n2\n"last"\n')

    def test_no_input_stores_nothing(self):
        self.assertEqual(self.db.lines("append", "s"), [])
        self.assertEqual(self.db.one("stat", "s")["count"], 0)

    def test_the_lines_before_a_malformed_one_are_stored_whatever_the_batch(self):
        for stream, option in (("a", []), ("b", ["--batch", 1]), ("c", ["--batch", 2])):
            done = self.db.run("append", stream, *option, stdin='1\n\n2\n3\n{"private": oops}\n5\n')
            self.assertRegex(error_line(done), "line 5: malformed JSON.*3 records were stored")
            self.assertNotIn("private", error_line(done))
            self.assertEqual(len(json_lines(done.stdout)), 3)
            self.assertEqual(self.db.output("read", stream, "--raw"), b"1\n2\n3\n")

    def test_a_file_in_another_form_is_named(self):
        records = '{"a": "é"}\n{"a": 2}\n'
        for content, cause in (
            (records.encode("utf-16"), "UTF-16"),
            (records.encode("utf-16-le"), "UTF-16LE"),
            (records.encode("utf-16-be"), "UTF-16BE"),
            (records.encode("utf-32"), "UTF-32"),
            (records.encode("latin-1"), "not valid UTF-8"),
            (gzip.compress(records.encode()), "gzip"),
            (records.replace("\n", "\r"), "CR alone"),
            ('{"a": NaN}', "malformed JSON at byte 7 .JSON has no NaN"),
            ('{"a": 1,}', "trailing comma"),
            ("# an export", "no comments"),
            ("```json", "Markdown"),
            ("123\0", "NUL"),
            ("[" * 257 + "]" * 257, "257 is over the limit of 256"),
        ):
            with self.subTest(cause):
                self.assertRegex(self.db.error("append", "s", stdin=content), f"{cause}.*0 records were stored")
        self.assertEqual(self.db.one("append", "s", stdin="[" * 256 + "]" * 256)["seq"], 1)

    def test_a_record_may_be_as_large_as_the_limit_and_no_larger(self):
        largest = b'"' + b"x" * (16 * MEBIBYTE - 2) + b'"'
        message = self.db.error("append", "s", stdin=largest + b"\r\n1\n " + largest + b"\n")
        self.assertRegex(message, "line 3 is over the limit of 16777216 bytes; 2 records were stored")
        self.assertEqual(self.db.output("read", "s", "--raw"), largest + b"\n1\n")

    def test_a_bad_name_is_refused(self):
        self.assertIn("513 is over the limit of 512", self.db.error("append", "n" * 513, stdin="1"))
        self.assertIn("not valid UTF-8", self.db.error("append", os.fsdecode(b"\xff"), stdin="1"))
        self.assertIn("namespace", self.db.error("append", "s", "--namespace", "a b", stdin="1"))
        self.assertEqual(self.db.lines("streams"), [])

    def test_an_unreadable_input_creates_no_database(self):
        self.assertIn("No such file", self.db.error("append", "s", self.scratch / "missing.jsonl"))
        self.assertIn("Is a directory", self.db.error("append", "s", self.scratch))
        self.assertFalse(self.db.exists())

    def test_a_batch_is_one_version(self):
        self.db.lines("append", "s", "--batch", 1200, stdin=numbers(2500))
        versions = [change["version"] for change in self.db.lines("feed")]
        self.assertEqual(versions, [1] * 1200 + [2] * 1200 + [3] * 100)

    def test_a_line_is_acknowledged_while_the_input_stays_open(self):
        with self.db.start("append", "s") as process:
            for seq, sent in enumerate((b"1\n\n", b'2\n{"unfinished'), 1):
                process.stdin.write(sent)
                process.stdin.flush()
                self.assertEqual(json.loads(process.stdout.readline())["seq"], seq)
        self.assertEqual(self.db.one("stat", "s")["count"], 2)

    def test_progress_appears_on_a_terminal_only(self):
        self.assertEqual(self.db.run("append", "s", EARTHQUAKES).stderr, b"")
        screen, terminal = pty.openpty()
        os.set_blocking(screen, False)
        self.addCleanup(os.close, screen)
        self.addCleanup(os.close, terminal)
        with self.db.start("append", "s", stderr=terminal) as process, open(screen, "rb", 0, closefd=False) as reader:
            shown = b""
            for _ in range(20_000):
                process.stdin.write(b"1\n")
                process.stdin.flush()
                process.stdout.readline()
                shown += reader.read(100) or b""
                if b"records stored" in shown:
                    break
        self.assertRegex(shown, rb"\r\d+ records stored")


class Reads(WeirctlTest):
    def test_after_and_limit_hold_across_pages(self):
        self.db.lines("append", "s", stdin=numbers(2100))
        for options, expected in ((["--after", 5, "--limit", 1001], range(6, 1007)), (["--limit", "010"], range(1, 11)),
                                  (["--after", 1100], range(1101, 2101)), (["--after", 2100], [])):
            self.assertEqual([entry["record"] for entry in self.db.lines("read", "s", *options)], list(expected))

    def test_streams_are_listed_by_prefix_and_namespace(self):
        self.db.lines("batch", stdin=requests({"ops": [append(name, 0) for name in ("b", "a2", "a1", "a1", 'q"')]}))
        self.assertEqual(self.db.lines("streams", "--prefix", "a"),
                         [{"stream": "a1", "head_seq": 2}, {"stream": "a2", "head_seq": 1}])
        self.assertEqual([line["stream"] for line in self.db.lines("streams")], ["a1", "a2", "b", 'q"'])
        self.assertEqual(self.db.lines("streams", "--namespace", "other"), [])

    def test_a_verb_that_only_reads_creates_no_database(self):
        for words in (["read", "s"], ["stat", "s"], ["streams"], ["feed"], ["get", "head", "k"]):
            self.assertIn("not_found", self.db.error(*words))
        self.assertFalse(self.db.exists())

    def test_schema_prints_statements_that_make_a_usable_database(self):
        if BACKEND == "mongodb":
            return self.assertIn("no SQL", self.db.error("schema"))
        script = self.db.output("schema").decode()
        self.assertFalse(self.db.exists())
        self.db.execute(script)
        self.assertEqual(self.db.lines("streams"), [])
        self.assertEqual(self.db.one("append", "s", stdin="1")["seq"], 1)

    def test_removed_entries_are_announced_to_a_reader_that_asked_for_them(self):
        self.db.lines("append", "s", stdin=numbers(5))
        self.db.lines("truncate", "s", "--before", 4)
        for words in (["read", "s"], ["feed"]):
            self.assertEqual([line["seq"] for line in self.db.lines(*words)], [4, 5])
            self.assertIn("trimmed", self.db.error(*words, "--after", 0))
            done = self.db.run(*words, "--after", 0, "--accept-loss")
            self.assertEqual((done.returncode, [line["seq"] for line in json_lines(done.stdout)]), (0, [4, 5]))
            self.assertIn(b"'s', within 1 to 3", done.stderr)

    def test_an_erased_entry_keeps_its_place_and_has_no_record(self):
        self.db.lines("append", "s", stdin=numbers(3))
        self.db.lines("erase", "s", "--seq", 2)
        for words in (["read", "s"], ["feed"]):
            self.assertEqual([(line.get("record"), line.get("erased")) for line in self.db.lines(*words)[:3]],
                             [(1, None), (None, True), (3, None)])
        self.assertEqual(self.db.output("read", "s", "--raw"), b"1\n3\n")
        self.assertEqual(self.db.lines("feed")[3]["notice"], "erasure")

    def test_output_that_cannot_be_written_is_an_error(self):
        self.db.lines("append", "s", stdin="1")
        with open("/dev/full", "wb") as full:
            done = subprocess.run([WEIRCTL, "read", "s", *self.db.arguments], stdout=full, stderr=subprocess.PIPE)
        self.assertIn("cannot write the output", error_line(done))


class Feed(WeirctlTest):
    def test_entries_and_documents_come_in_commit_order(self):
        self.db.lines("batch", stdin=requests(
            {"ops": [append("b", 1), write("k", {"n": 1})], "atomic": True},
            {"ops": [append("a", 2), {"op": "delete", "kind": "head", "key": "k"}]}))
        changes = self.db.lines("feed")
        self.assertEqual([change["version"] for change in changes], [1, 1, 2, 3])
        self.assertEqual([(c["stream"], c["seq"], c["record"]) for c in changes if "stream" in c],
                         [("b", 1, 1), ("a", 1, 2)])
        self.assertEqual([(c["document_version"], c.get("doc"), c.get("deleted")) for c in changes if "key" in c],
                         [(1, {"n": 1}, None), (2, None, True)])
        self.assertEqual(self.db.lines("feed", "--after", 1), changes[2:])
        self.assertEqual(self.db.lines("feed", "--prefix", "a"), changes[2:3])
        self.assertEqual(self.db.lines("feed", "--kind", "head", "--kind", "observation"), changes)
        self.assertEqual(self.db.lines("feed", "--kind", "head"), changes[1::2])
        self.assertIn("beyond the newest", self.db.error("feed", "--after", 4))

    def test_follow_prints_later_commits_until_it_is_told_to_stop(self):
        self.db.lines("append", "s", stdin="1")
        with self.db.start("feed", "--follow") as process:
            self.assertEqual(json.loads(process.stdout.readline())["record"], 1)
            self.db.lines("append", "s", stdin="2")
            self.assertEqual(json.loads(process.stdout.readline())["record"], 2)
            process.send_signal(signal.SIGTERM)
            self.assertEqual(process.communicate(timeout=30), (b"", b""))
            self.assertEqual(process.returncode, 0)


class Batches(WeirctlTest):
    def test_each_request_gets_a_line_and_a_refusal_is_an_answer(self):
        created, refused, updated = self.db.lines("batch", stdin=requests(
            {"ops": [write("k", 1)]}, {"ops": [write("k", 2)], "atomic": True},
            {"ops": [write("k", 3, expected_version=1)]}))
        self.assertEqual(refused["error"]["reason"], "key_conflict")
        self.assertEqual(refused["error"]["details"]["existing_id"], created["results"][0]["id"])
        self.assertEqual(self.db.one("get", "head", "k"), {**updated["results"][0], "doc": 3})
        self.assertIn("not_found", self.db.error("get", "head", "other"))

    def test_bad_input_gets_its_line_and_fails_the_run_at_its_end(self):
        done = self.db.run("batch", stdin="{oops\n" + requests({"ops": []}, {"ops": [append("s", 1)]}))
        self.assertIn("line 1: malformed JSON", error_line(done))
        self.assertEqual([line.get("error", {}).get("reason") for line in json_lines(done.stdout)],
                         ["invalid_argument", "invalid_argument", None])

    def test_an_unknown_op_fails_the_run_in_either_mode(self):
        for atomic in False, True:
            typo = {"ops": [append("s", 1), {**append("s", 2), "op": "apend"}], "atomic": atomic}
            done = self.db.run("batch", stdin=requests({"ops": [append("s", 0)]}, typo, {"ops": [append("s", 3)]}))
            self.assertRegex(error_line(done), "line 2: .*op must be")
            self.assertEqual((done.returncode, len(json_lines(done.stdout))), (1, 3))
        self.assertEqual([entry["record"] for entry in self.db.lines("read", "s")], [0, 1, 3, 0, 3])

    def test_a_version_may_be_written_as_a_float(self):
        *_, updated = self.db.lines("batch", stdin=requests(
            {"ops": [write("k", 1)]}, {"ops": [write("k", 2, expected_version=1.0)]}))
        self.assertEqual(updated["results"][0]["version"], 2)


class CommandLine(WeirctlTest):
    def test_a_mistake_is_one_line_and_exit_status_2(self):
        for words, cause in (([], "verb"), (["reed"], "'reed' is not a verb"), (["read", "s"], "--db"),
                             (["read", *self.db.arguments], "STREAM"),
                             (["read", "s", "--limit", 0, *self.db.arguments], "--limit must be at least 1"),
                             (["read", "s", "--after", "1e3", *self.db.arguments], "whole number"),
                             (["read", "s", "--after", 2**63, *self.db.arguments], "whole number"),
                             (["read", "s", "--after", 1, "--after", 2, *self.db.arguments], "--after"),
                             (["read", "s", "--bogus", *self.db.arguments], "--bogus")):
            done = run(*words)
            self.assertIn(cause, error_line(done))
            self.assertEqual(done.returncode, 2)

    def test_help_lists_options_and_the_manual_has_every_verb(self):
        verbs = re.findall(r"^  ([a-z-]+) ", run("--help").stdout.decode().split("Verbs:")[1], re.MULTILINE)
        self.assertIn("append", verbs)
        manual = (ROOT / "docs/weirctl.md").read_text()
        self.assertEqual([verb for verb in verbs if not re.search(f"`{verb}[ `]", manual)], [])
        self.assertIn(b"--raw", run("read", "--help").stdout)

    def test_no_message_shows_a_password(self):
        with socket.socket() as unlistening:
            unlistening.bind(("127.0.0.1", 0))
            uri = f"postgresql://me:hunter2@127.0.0.1:{unlistening.getsockname()[1]}/db"
            for words, cause in ((["streams", "--db", uri, "--timeout", 1], "unavailable"),
                                 (["streams", "--db", "x", uri], "me:***@"),
                                 ([f"{uri}?password=hunter2"], "not a verb")):
                self.assertIn(cause, error_line(run(*words)))
                self.assertNotIn("hunter2", error_line(run(*words)))

    def test_a_mistyped_uri_is_not_taken_for_a_file(self):
        self.assertIn("postgresql://", error_line(run("append", "s", "--db", "postgre://db", stdin="1")))

    def test_a_newer_format_is_refused(self):
        self.db.lines("append", "s", stdin="1")
        if BACKEND == "mongodb":
            self.db.collection().update_one({"ns": ""}, {"$set": {"oldest_reader": 99, "oldest_writer": 99}})
        else:
            self.db.sql("UPDATE @meta SET format = 99, oldest_reader = 99, oldest_writer = 99")
        self.assertIn("unsupported_format", self.db.error("append", "s", stdin="2"))
        self.assertIn("unsupported_format", self.db.error("read", "s"))


@unittest.skipUnless(BACKEND == "sqlite", "these are about files")
class Files(WeirctlTest):
    def test_a_file_that_is_no_database_is_left_alone(self):
        Path(self.db.location).write_bytes(EARTHQUAKES.read_bytes())
        self.assertRegex(self.db.error("append", "s", stdin="1"), "corrupt.*database")
        self.assertEqual(Path(self.db.location).read_bytes(), EARTHQUAKES.read_bytes())

    def test_a_read_only_file_can_be_read_and_not_written(self):
        self.db.lines("append", "s", stdin="1")
        os.chmod(self.db.location, stat.S_IRUSR | stat.S_IRGRP | stat.S_IROTH)
        os.chmod(self.scratch, 0o777)
        # Permissions do not bind root. The program is run through its descriptor, as its folder may be private.
        user = {"user": "nobody"} if os.geteuid() == 0 else {}
        with open(WEIRCTL, "rb") as program:
            def as_user(*words):
                return subprocess.run([f"/dev/fd/{program.fileno()}", *words, *self.db.arguments], input=b"2",
                                      capture_output=True, pass_fds=[program.fileno()], **user)
            self.assertIn("read_only", error_line(as_user("append", "s")))
            self.assertEqual(as_user("read", "s", "--raw").stdout, b"1\n")


if __name__ == "__main__":
    unittest.main()
