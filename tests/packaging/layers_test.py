"""The includes run one way, and only the backends know about databases."""

import re
import unittest
from pathlib import Path

from harness import HEADERS, INCLUDE, includes, reach

LAYERS = ["core", "storage", "policies", "vectors", "ledger", "secrets", "feed", "events", "aggregates", "schedule",
          "tags", "erasure", "changes", "replication",
          "sync_protocol", "sync_http", "consumers", "capture", "async", "asio", "retention", "verify",
          "json_forms", "dynamodb"]
FOR_BACKENDS = ["core", "storage", "backends/common"]
ALLOWED = {layer: LAYERS[:index + 1] for index, layer in enumerate(LAYERS)} | {
    "backends/common": FOR_BACKENDS,
    "backends/sql": [*FOR_BACKENDS, "backends/sql"],
    "backends/sqlite": [*FOR_BACKENDS, "backends/sql", "backends/sqlite"],
    "backends/postgres": [*FOR_BACKENDS, "backends/sql", "backends/postgres"],
    "backends/mongodb": [*FOR_BACKENDS, "backends/mongodb"],
}
INSIDE = [header for header in HEADERS if header.parent != INCLUDE / "weir"]
NATIVE = {"sqlite": r"sqlite3", "postgres": r"libpq|postgresql", "mongodb": r"mongoc|bson"}
SQL = r"\b(SELECT\b.*\bFROM|INSERT INTO|DELETE FROM|UPDATE \S+ SET|CREATE (TABLE|INDEX|TRIGGER))\b"


def layer(header):
    """The folder that a header belongs to; empty for an entry header."""
    folders = header.relative_to(INCLUDE / "weir").parts[:-1]
    return "/".join(folders[:2] if folders[:1] == ("backends",) else folders[:1])


class Layers(unittest.TestCase):
    def test_every_folder_has_a_place_in_the_order(self):
        self.assertIn("core", map(layer, HEADERS))
        self.assertEqual({layer(header) for header in HEADERS} - {"", *ALLOWED}, set())

    def test_a_folder_includes_only_those_before_it(self):
        self.assertFalse([f"{header} includes {other}" for header in HEADERS if layer(header) in ALLOWED
                          for other in includes(header)
                          if isinstance(other, Path) and layer(other) not in ALLOWED[layer(header)]])

    def test_no_header_includes_itself_through_others(self):
        self.assertFalse([header for header in HEADERS
                          if any(header in reach(other) for other in includes(header) if isinstance(other, Path))])

    def test_only_a_backend_reaches_its_own_client_library(self):
        for backend, pattern in NATIVE.items():
            outsiders = [header for header in HEADERS if backend not in str(header.relative_to(INCLUDE))]
            self.assertFalse([f"{header} reaches {other}" for header in outsiders for other in reach(header)
                              if isinstance(other, str) and re.search(pattern, other)])

    def test_only_its_own_entry_header_reaches_simdjson(self):
        self.assertEqual([header.name for header in INCLUDE.glob("weir/*.hpp") if "simdjson.h" in reach(header)],
                         ["simdjson.hpp"])

    def test_only_its_own_entry_header_reaches_httplib(self):
        self.assertEqual([header.name for header in INCLUDE.glob("weir/*.hpp") if "httplib.h" in reach(header)],
                         ["sync_http.hpp"])

    def test_mongodb_needs_no_soci(self):
        self.assertFalse([other for other in reach(INCLUDE / "weir/mongodb.hpp") if str(other).startswith("soci/")])

    def test_only_backends_hold_sql(self):
        self.assertFalse([header for header in HEADERS if not layer(header).startswith("backends")
                          and re.search(SQL, re.sub(r"//.*", "", header.read_text()))])

    def test_only_backends_name_soci(self):
        self.assertFalse([header for header in INSIDE if not layer(header).startswith("backends")
                          and re.search(r"\bsoci[:/]", header.read_text())])

    def test_sql_spells_no_space_as_a_number(self):
        self.assertFalse([header for header in HEADERS if layer(header).startswith("backends")
                          and re.search(r"\bspace (=|<>|IN \(|BETWEEN) ?\d", header.read_text())])

    def test_no_virtual_call_picks_the_backend(self):
        self.assertFalse([header for header in HEADERS if layer(header).startswith("backends")
                          and re.search(r"^ *(\[\[nodiscard]] )?virtual ", header.read_text(), re.MULTILINE)])

    def test_no_header_includes_all_of_a_large_library(self):
        self.assertFalse([header for header in HEADERS if {"range/v3/all.hpp", "boost/hana.hpp"} & {*includes(header)}])


if __name__ == "__main__":
    unittest.main()
