"""Each header compiles alone, without a warning."""

import shutil
import unittest
from pathlib import Path

from harness import HEADERS, INCLUDE, ScratchTest, compiler, own_flags, reach, run

PRECOMPILED_MAX = 12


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
        unit.write_text(f"#include <{name}>\n")
        return unit

    def test_each_header_compiles_alone(self):
        # clang keeps template instantiations in a precompiled header, which makes it several times quicker here.
        clang = shutil.which("clang++-19")
        command = [*([clang] if clang else compiler()), *own_flags()]
        bases = choose_bases() if clang else dict.fromkeys(HEADERS)
        units = {header: self.unit(header) for header in HEADERS}

        def start(header):
            return ["-include-pch", f"{units[bases[header]]}.pch"] if bases[header] else []

        precompiled = set(bases.values())
        for header in sorted(HEADERS, key=lambda header: len(reach(header))):
            with self.subTest(header=str(header.relative_to(INCLUDE))):
                if header in precompiled:
                    run(*command, *start(header), "-fpch-instantiate-templates", "-x", "c++-header", units[header],
                        "-o", f"{units[header]}.pch")
                else:
                    run(*command, *start(header), "-fsyntax-only", "-x", "c++", units[header])


if __name__ == "__main__":
    unittest.main()
