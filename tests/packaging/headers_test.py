"""Each entry header compiles alone, without a warning, and offers what it did in a release.

With WEIR_SOAK, every other header must compile alone too.
"""

import os
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import offers
from harness import HEADERS, INCLUDE, ScratchTest, own_flags, reach, run

PRECOMPILED_MAX = 12
OFFERS = offers.checks()


def cost(included):
    """Roughly what it takes to parse a header, in units of a small one."""
    if isinstance(included, Path):
        return 1
    return 20 if included.startswith(("nlohmann/", "range/", "fmt/", "soci/", "boost/")) else 2


def choose_bases():
    """Maps each header to one that it includes anyway, or to None, so that a few of those save the most parsing.

    Precompiling only what a header includes anyway cannot hide a missing include.
    """
    reached = {header: reach(header) for header in HEADERS}
    weight = {None: 0} | {header: sum(map(cost, reached[header])) for header in HEADERS}
    bases = dict.fromkeys(HEADERS)

    def gainers(base):
        return [header for header in HEADERS
                if header != base and base in reached[header] and weight[base] > weight[bases[header]]]

    for _ in range(PRECOMPILED_MAX):
        best = max(HEADERS, key=lambda base: sum(weight[base] - weight[bases[header]] for header in gainers(base)))
        bases.update(dict.fromkeys(gainers(best), best))
    return bases


class Headers(ScratchTest):
    def unit(self, header):
        name = header.relative_to(INCLUDE)
        unit = self.scratch / "-".join(name.parts)
        unit.write_text(f"#include <{name}>\n" + OFFERS.get(str(name), ""))
        return unit

    def test_no_released_entry_header_is_gone(self):
        self.assertIn("weir/sqlite.hpp", OFFERS)
        self.assertEqual([name for name in OFFERS if INCLUDE / name not in HEADERS], [])

    def test_each_entry_header_compiles_alone(self):
        # The linter and the soak parse the bodies of templates.
        quick = ["-fsyntax-only", "-fdelayed-template-parsing", "-Wno-delayed-template-parsing-in-cxx20"]
        for header in INCLUDE.glob("weir/*.hpp"):
            with self.subTest(header=header.name):
                run("clang++-19", *own_flags(), *quick, "-x", "c++", self.unit(header))


class AllHeaders(Headers):
    def test_each_header_compiles_alone(self):
        # Precompiling with clang is the quickest check there is: it leaves templates to be instantiated later.
        command = ["clang++-19", *own_flags(), "-x", "c++-header"]
        bases = choose_bases()
        checks = {}

        def check(header):
            """For a base, gives its precompiled header."""
            unit = self.unit(header)
            if header in bases.values():  # From scratch, because clang loses macros in a long chain of these.
                run(*command, unit, "-o", f"{unit}.pch")
                return f"{unit}.pch"
            start = ["-include-pch", checks[bases[header]].result()] if bases[header] else []
            run(*command, *start, unit, "-o", f"{unit}.pch")
            os.remove(f"{unit}.pch")

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            for header in sorted(HEADERS, key=lambda header: header not in bases.values()):  # The bases go first.
                checks[header] = pool.submit(check, header)
            for header, outcome in checks.items():
                with self.subTest(header=str(header.relative_to(INCLUDE))):
                    outcome.result()


if __name__ == "__main__":
    unittest.main(defaultTest="AllHeaders" if os.environ.get("WEIR_SOAK") else "Headers")
