"""The names that each entry header offered in a release, as C++ that compiles only while it still does."""

from collections import defaultdict

from harness import ROOT


def offers():
    """Maps each entry header to its names, over all releases."""
    names = defaultdict(set)
    for listing in ROOT.glob("tests/released/*/offers.txt"):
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


def checks():
    """Maps `weir/NAME.hpp` to the text that follows its include."""
    return {f"weir/{header}.hpp": "\n".join(["namespace user {", *map(use_of, sorted(names)), "}\n"])
            for header, names in offers().items()}
