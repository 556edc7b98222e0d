import unittest

from weirctl_harness import EARTHQUAKES, WeirctlTest, error_line, json_lines


class Verify(WeirctlTest):
    def setUp(self):
        super().setUp()
        self.db.output("append", "quakes", EARTHQUAKES, "--batch", 500, "--namespace", "earth")
        self.db.output("append", "s", stdin="1\n2\n3\n")

    def remove_entry(self):
        if self.db.backend == "mongodb":
            return self.db.collection().delete_one({"_id": {"$regex": f"^e earth .*{1200:015x}$"}})
        guards = "DROP FUNCTION @guard CASCADE" if self.db.schema else "DROP TRIGGER @entries_guard_delete"
        self.db.sql(f"{guards}; DELETE FROM @entries WHERE seq = 1200")

    def test_a_sound_database_is_counted(self):
        totals = self.db.one("verify")
        self.assertEqual([totals[name] for name in ("ok", "namespaces", "entries")], [True, 2, 1710])
        self.assertEqual(self.db.one("verify", "--namespace", "local")["entries"], 3)

    def test_damage_is_named_and_fails_the_run(self):
        self.remove_entry()
        done = self.db.run("verify")
        self.assertIn("damage was found in 2 places", error_line(done))
        missing, size, totals = json_lines(done.stdout)
        self.assertEqual([missing[name] for name in ("damage", "namespace", "name", "seq")],
                         ["missing_entry", "earth", "quakes", 1200])
        self.assertEqual((size["damage"], totals["ok"]), ("wrong_size", False))
        self.assertTrue(self.db.one("verify", "--namespace", "local")["ok"])
        self.assertEqual(len(json_lines(self.db.run("verify", "--max-problems", 0).stdout)), 1)

    def test_it_creates_no_database(self):
        missing = self.database()
        self.assertIn("not_found", missing.error("verify"))
        self.assertFalse(missing.exists())


if __name__ == "__main__":
    unittest.main()
