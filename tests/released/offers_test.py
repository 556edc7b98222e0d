"""Each entry header, included alone, still offers the names that it offered in a release."""

import os
import unittest
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import ScratchTest, own_flags, run


def offers():
    """Maps each entry header to its names, over all releases."""
    names = defaultdict(set)
    for listing in Path(__file__).parent.glob("*/offers.txt"):
        headers = []
        for line in listing.read_text().splitlines():
            if line.startswith("["):
                headers = line.strip("[]").split()
            elif not line.startswith("#"):
                for header in headers:
                    names[header].update(line.split())
    return names


def use_of(name):
    if name.isupper():
        return f"#ifndef {name}\n#error {name} is missing\n#endif"
    qualified = name.rstrip("!") if "::" in name else "weir::" + name.rstrip("!")
    return f"static_assert(sizeof({qualified}) > 0);" if name.endswith("!") else f"using {qualified};"


class Offers(ScratchTest):
    def check(self, header, names):
        unit = self.scratch / f"{header}.cpp"
        unit.write_text("\n".join([f"#include <weir/{header}.hpp>", "namespace user {", *map(use_of, names), "}\n"]))
        # Only declarations matter here, so the bodies of templates are not parsed.
        run("clang++-19", *own_flags(), "-w", "-fsyntax-only", "-fdelayed-template-parsing", unit)

    def test_each_entry_header_offers_what_it_did(self):
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            checks = {header: pool.submit(self.check, header, sorted(names)) for header, names in offers().items()}
        self.assertIn("sqlite", checks)
        for header, outcome in checks.items():
            with self.subTest(header=header):
                outcome.result()


if __name__ == "__main__":
    unittest.main()
