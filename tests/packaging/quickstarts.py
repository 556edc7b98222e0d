"""A user's project that holds the README's first program, once for each backend."""

import json
import os
import shutil
import uuid

from harness import HERE, ROOT, run

BACKENDS = ["sqlite", "postgres", "mongodb"]
OUTPUT = '1 {"total":42}\n2 {"paid":true}\n1 order-7\n2 order-7\n'
EXTRAS = """#include <weir/simdjson.hpp>
#include <weir/sync_http.hpp>
int main() {
    const weir::SyncRemote unused = weir::http_remote({.url = "https://hub.invalid", .token = "t"});
    return weir::SimdJsonCodec::decode({"[7]", "json"}).at(0) == 7 ? 0 : 1;
}
"""


def write(folder):
    """Makes the project. Its programs use a new schema and a new collection on the tests' servers."""
    shutil.copytree(HERE / "quickstarts", folder)
    program = (ROOT / "docs/examples/quickstart.cpp").read_text()
    (folder / "sqlite.cpp").write_text(program)
    (folder / "extras.cpp").write_text(EXTRAS)
    for backend, type, place in ("postgres", "Postgres", "schema"), ("mongodb", "Mongo", "collection"):
        uri = json.dumps(os.environ[f"WEIR_TEST_{backend.upper()}"])
        text = program
        for old, new in {"<weir/sqlite.hpp>": f"<weir/{backend}.hpp>", "weir::Sqlite": f"weir::{type}",
                         '.path = "app.db"': f'.uri = {uri}, .{place} = "weir_{uuid.uuid4().hex}"'}.items():
            assert old in text, f"the quickstart no longer has {old}"
            text = text.replace(old, new)
        (folder / f"{backend}.cpp").write_text(text)
    return folder


def check(test, build, backends=BACKENDS):
    """Builds and runs the programs of a configured project."""
    run("ninja", "-j1", "-C", build)
    for backend in backends:
        test.assertEqual(run(build / backend, cwd=build), OUTPUT, backend)
