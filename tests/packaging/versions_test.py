"""A library that is too old is refused when a build is configured, by each way of depending on weir.

weir itself meets a request for an earlier release.
"""

import json
import os
import re
import shutil
import unittest

from harness import HERE, ROOT, ScratchTest, run

VERSION = os.environ["WEIR_VERSION"]


class Versions(ScratchTest):
    def setUp(self):
        super().setUp()
        self.source = self.scratch / "weir"
        for name in ("include", "tools", "docs"):
            shutil.copytree(ROOT / name, self.source / name)
        for file in (*ROOT.glob("meson*"), ROOT / "LICENSE"):
            shutil.copy(file, self.source)
        self.old = self.scratch / "old"

    def plant(self, name, text):
        (self.old / name).parent.mkdir(parents=True, exist_ok=True)
        (self.old / name).write_text(text)

    def with_package(self, name, version, *more_folders):
        """An environment in which pkg-config finds that version."""
        self.plant(f"{name}/{name}.pc", f"Name: {name}\nDescription: old\nVersion: {version}\n")
        folders = [self.old / name, *more_folders, os.environ.get("PKG_CONFIG_PATH", "")]
        return os.environ | {"PKG_CONFIG_PATH": ":".join(map(str, folders))}

    def configure(self, *options, **how):
        shutil.rmtree(self.scratch / "build", ignore_errors=True)
        run("meson", "setup", self.scratch / "build", self.source, "-Dtests=disabled", *options, **how)

    def test_meson(self):
        for option, name, version in ("sqlite", "sqlite3", "3.34.1"), ("postgres", "libpq", "13.9"):
            with self.assertRaisesRegex(AssertionError, rf"{name}.* found '{version}'"):
                self.configure(f"-D{option}=enabled", env=self.with_package(name, version))
        self.plant("soci/version.h", "#define SOCI_VERSION 300203\n")
        with self.assertRaisesRegex(AssertionError, "SOCI 4.0 or later"):
            self.configure("-Dsqlite=enabled", f"-Dcpp_args=-I{self.old}")

    def test_pkg_config_and_cmake(self):
        prefix = self.scratch / "prefix"
        self.configure(f"--prefix={prefix}")
        run("meson", "install", "-C", self.scratch / "build")
        for backend, name, too_old, enough in ("sqlite", "sqlite3", "3.34.1", "3.35.0"), ("postgres", "libpq", 13, 14):
            command = ["pkg-config", "--print-errors", "--libs", f"weir-{backend}"]
            run(*command, env=self.with_package(name, enough, prefix / "share/pkgconfig"))
            with self.assertRaisesRegex(AssertionError, f"{name}.*>= "):
                run(*command, env=self.with_package(name, too_old, prefix / "share/pkgconfig"))

        run("pkg-config", "--exists", "weir-sqlite >= 0.1", f"weir-sqlite = {VERSION}",
            env=self.with_package("sqlite3", "3.35.0", prefix / "share/pkgconfig"))

        # For each library: its header, a version that is too old, and the oldest that will do.
        headers = {
            "sqlite3": ("sqlite3.h", "#define SQLITE_VERSION_NUMBER {}\n", 3034001, 3035000),
            "libpq": ("pg_config.h", "#define PG_VERSION_NUM {}\n", 130009, 140000),
            "soci_core": ("soci/version.h", "#define SOCI_VERSION {}\n", 300203, 400000),
            "boost": ("boost/version.hpp", "#define BOOST_VERSION {}\n", 106501, 106600),
            "ranges": ("range/v3/version.hpp", "#define RANGE_V3_MAJOR 0\n#define RANGE_V3_MINOR {}\n", 10, 11),
            "xxhash": ("xxhash.h", "#define XXH_VERSION_MAJOR    0\n#define XXH_VERSION_MINOR    {}\n", 7, 8),
        }
        command = ["cmake", "-G", "Ninja", "-S", HERE / "consumer", "-B", self.scratch / "cmake", "-DBACKEND=sqlite",
                   f"-DCMAKE_PREFIX_PATH={prefix}", *[f"-Dweir_{name}_INCLUDE_DIR={self.old}" for name in headers]]
        for header, text, too_old, _ in headers.values():
            self.plant(header, text.format(too_old))
        with self.assertRaises(AssertionError) as refusal:
            run(*command)
        self.assertEqual(set(re.findall(r"(\w+)\s+is\s+older\s+than", str(refusal.exception))), set(headers))
        for header, text, _, enough in headers.values():
            self.plant(header, text.format(enough))
        for request in "", "0.1", "0.1.0", VERSION, f"{VERSION};EXACT", "0.1...<1", f"0.1...{VERSION}":
            run(*command, f"-DWEIR_VERSION={request}")
        for request in f"{VERSION}.1", "0.99", "1", "0.1;EXACT", "0.1...0.1.9", f"0.1...<{VERSION}":
            with self.assertRaisesRegex(AssertionError, r"requested\s+version", msg=request):
                run(*command, f"-DWEIR_VERSION={request}")


class Release(unittest.TestCase):
    def test_the_port_and_the_changelog_have_this_version(self):
        self.assertEqual(json.loads((ROOT / "tools/vcpkg/weir/vcpkg.json").read_text())["version"], VERSION)
        self.assertIn(f"\n## {VERSION}\n", (ROOT / "CHANGELOG.md").read_text())


if __name__ == "__main__":
    unittest.main()
