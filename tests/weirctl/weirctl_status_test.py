"""weirctl status, and consumers across namespaces."""

import os
import pty
import subprocess
import unittest
from pathlib import Path

from weirctl_harness import TIMEOUT_SECONDS, WEIRCTL, WeirctlTest

MEMBER = Path(WEIRCTL).resolve().parents[2] / "tests/consumers/member"


class Status(WeirctlTest):
    def setUp(self):
        super().setUp()
        self.db.lines("append", "s", stdin='"fine"\n"poison"\n')
        self.db.lines("append", "s", "--namespace", "shop", stdin="123\n")

    def add_group(self, namespace):
        subprocess.run([MEMBER, "refuse", self.db.location, self.db.schema or ""], check=True, timeout=TIMEOUT_SECONDS,
                       env=os.environ | {"WEIR_TEST_NAMESPACE": namespace})

    def test_every_namespace_shows_its_readers_and_its_upkeep(self):
        self.add_group("local")
        self.db.lines("append", "s", stdin="1")
        replica = self.database("sqlite")
        self.db.lines("sync", "--namespace", "shop", "--to", replica.location, "--hold", "archive", "--register")
        self.db.lines("append", "s", "--namespace", "shop", stdin="4\n")
        self.db.lines("maintain", "--namespace", "shop")
        local, shop = self.db.lines("status")
        self.assertEqual([(one["namespace"], one["size"], one["version"], bool(one["maintained_at"]))
                          for one in (local, shop)], [("local", 15, 2, False), ("shop", 4, 2, True)])
        [group] = local["groups"]
        self.assertEqual((group["lag"], group["dead_letters"], group["last_error"]["reason"]),
                         (1, 1, "callback_failed"))
        [archive] = shop["replicas"]
        self.assertEqual((archive["name"], archive["version"], archive["behind"]), ("archive", 1, 1))
        self.assertEqual([hold["holder"] for one in (local, shop) for hold in one["holds"]], ["group", "replica"])
        [source] = replica.one("status")["sources"]
        self.assertEqual((source["site"], source["version"]), (self.db.one("site")["site"], 1))
        self.assertTrue(source["last_contact"] and archive["last_contact"])
        self.assertEqual(self.db.lines("status", "--namespace", "shop"), [shop])

    def test_a_terminal_gets_tables(self):
        self.add_group("local")
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        self.addCleanup(os.close, terminal)
        with self.db.start("status", stdout=terminal) as process:
            self.assertEqual(process.wait(TIMEOUT_SECONDS), 0)
        shown = os.read(screen, 10_000).decode().replace("\r", "")
        self.assertRegex(shown, r"NAMESPACE +SIZE +VERSION +MAINTAINED\nlocal +14 B +1 +never\nshop ")
        self.assertRegex(shown, r"local +g +0 .*callback_failed")

    def test_consumers_shows_other_namespaces_unless_local_has_groups(self):
        self.add_group("shop")
        self.assertEqual(self.db.one("consumers")["namespace"], "shop")
        self.assertEqual(self.db.lines("consumers", "--namespace", "local"), [])
        self.add_group("local")
        self.assertNotIn("namespace", self.db.one("consumers"))


if __name__ == "__main__":
    unittest.main()
