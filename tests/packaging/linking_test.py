"""Units that include our headers, SOCI's and SQLite's, each in another order, make one working program."""

import os
import shlex
import unittest

from harness import HEADERS, INCLUDE, ROOT, ScratchTest, compiler, own_flags, run

WEIR = "".join(f"#include <{header.relative_to(INCLUDE)}>\n" for header in HEADERS if "mongodb" not in str(header))
SOCI = "#include <soci/soci.h>\n#include <soci/sqlite3/soci-sqlite3.h>\n#include <soci/postgresql/soci-postgresql.h>\n"
NATIVE = "#include <sqlite3.h>\n#include <libpq-fe.h>\n"
EXAMPLE = ROOT / "docs/examples/compiled_once"

UNITS = {
    "soci_first": SOCI + NATIVE + WEIR + f'#include "{EXAMPLE}/engine.cpp"\n',
    "native_first": NATIVE + "#include <weir/sqlite.hpp>\n" + SOCI
    + "int version_seen_first() { return ::sqlite3_libversion_number(); }\n",
    "weir_first": WEIR + NATIVE + SOCI + f'#include "{EXAMPLE}/main.cpp"\n' + """
int version_seen_first();
const bool one_sqlite = version_seen_first() == ::sqlite3_libversion_number() || (std::abort(), false);
""",
}
CHUNKS = "#include <weir/replication/detail/chunks.hpp>\n"
WITH_ZSTD = CHUNKS + "auto* kept = &weir::inspect_chunk;\n"
WITHOUT_ZSTD = "#undef WEIR_WITH_ZSTD\n" + CHUNKS + """
#include <weir/core/printing.hpp>
#include <fstream>
#include <iostream>
#include <sstream>
int main(int, char** argv) try {
    std::cout << weir::inspect_chunk((std::ostringstream{} << std::ifstream{argv[1]}.rdbuf()).str()).ns;
} catch (const weir::Error& error) {
    std::cout << error.code();
}
"""


def libraries():
    found = run("pkg-config", "--libs", "fmt", "sqlite3", "libpq", "libxxhash", "libzstd", "simdjson")
    return shlex.split(os.environ.get("LDFLAGS", "") + " " + found)


class Linking(ScratchTest):
    def test_units_link_and_one_instantiation_spares_the_others(self):
        for name, text in UNITS.items():
            run(*compiler(), *own_flags(), "-c", "-x", "c++", "-", "-o", self.scratch / f"{name}.o", input=text)

        run(*compiler(), *self.scratch.glob("*.o"), "-o", self.scratch / "program", "-pthread", "-lsoci_sqlite3",
            "-lsoci_postgresql", "-lsoci_core", *libraries())
        self.assertEqual(run(self.scratch / "program"), "42")

        def defines_commit_path(name):
            return "weir::detail::commit_atomic<" in run("nm", "-C", "--defined-only", self.scratch / f"{name}.o")

        self.assertTrue(defines_commit_path("soci_first"))
        self.assertFalse(defines_commit_path("weir_first"))

    def test_units_may_disagree_about_zstd_in_either_order(self):
        for name, text in {"with": WITH_ZSTD, "without": WITHOUT_ZSTD}.items():
            run(*compiler(), *own_flags(), "-c", "-x", "c++", "-", "-o", self.scratch / f"{name}.o", input=text)

        def inspect(*names):
            run(*compiler(), *(self.scratch / f"{name}.o" for name in names), "-o", self.scratch / "p", *libraries())
            return run(self.scratch / "p", ROOT / "tests/fixtures/format-1/zstd.chunk")

        self.assertEqual(inspect("without"), "unsupported_format")
        self.assertEqual(inspect("without", "with"), "shop")
        self.assertEqual(inspect("with", "without"), "shop")


if __name__ == "__main__":
    unittest.main()
