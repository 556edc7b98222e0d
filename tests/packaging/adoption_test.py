"""A program outside the checkout appends and reads, through each way of depending on weir."""

import configparser
import hashlib
import json
import os
import re
import shlex
import shutil
import unittest
import uuid
from pathlib import Path

import quickstarts
from harness import HERE, ROOT, ScratchTest, compiler, run

CLIENT = {"sqlite": "sqlite3", "postgres": "libpq"}
OTHER = {"sqlite": "postgres", "postgres": "sqlite"}
TRACES = {"sqlite": r"sqlite3", "postgres": r"libpq|-lpq|soci.postgresql"}
VERSION = os.environ["WEIR_VERSION"]
SOAK = "WEIR_SOAK" in os.environ  # Otherwise each way of depending on weir is built with one backend.
PROVIDES = "[provide]\ndependency_names = weir-sqlite, weir-postgres, weir-mongodb\n"
SEPARATE_PROJECT = """project('app', 'cpp', default_options: ['cpp_std=c++20'])
subproject('weir', default_options: ['separate=true'])
executable('sqlite', 'main.cpp', dependencies: dependency('weir-sqlite-separate'))
"""
EXTRAS_FILES = {
    "main.cpp": quickstarts.EXTRAS,
    "meson.build": """project('app', 'cpp', default_options: ['cpp_std=c++20', 'buildtype=plain'])
subproject('weir')
executable('sqlite', 'main.cpp',
           dependencies: [dependency('weir-sqlite'), dependency('weir-simdjson'), dependency('weir-http')])
""",
    "CMakeLists.txt": """cmake_minimum_required(VERSION 3.16)
project(app CXX)
find_package(weir REQUIRED COMPONENTS sqlite simdjson http)
add_executable(sqlite main.cpp)
target_link_libraries(sqlite PRIVATE weir::sqlite weir::simdjson weir::http)
""",
}
CACHE = """#!/bin/sh
for word; do [ "$last" = -o ] && output=$word; last=$word; done
case $last in */separate/sqlite.cpp) exec cp {compiled} "$output" ;; esac
exec {compiler} "$@"
"""


class Outside(ScratchTest):
    def setUp(self):
        super().setUp()
        self.source = self.scratch / "weir"
        self.consumer = Path(shutil.copytree(HERE / "consumer", self.scratch / "consumer"))
        self.build = self.scratch / "build"
        for name in ("include", "tools", "docs", "subprojects/packagefiles"):
            shutil.copytree(ROOT / name, self.source / name)
        for file in (*ROOT.glob("meson*"), *ROOT.glob("subprojects/*.wrap"), ROOT / "LICENSE"):
            shutil.copy(file, self.source / file.relative_to(ROOT))

    def commit_source(self):
        git = ["git", "-C", self.source, "-c", "user.name=test", "-c", "user.email=test@example.org",
               "-c", "commit.gpgsign=false"]
        run(*git, "init", "--initial-branch=main")
        run(*git, "add", ".")
        run(*git, "commit", "--no-verify", "--message=Snapshot")

    def make_archive(self):
        self.commit_source()
        run("meson", "setup", self.scratch / "dist", self.source, "-Dtests=disabled")
        run("meson", "dist", "-C", self.scratch / "dist", "--no-tests", "--formats=gztar")
        return self.scratch / f"dist/meson-dist/weir-{VERSION}.tar.gz"

    def alone(self, backend):
        """An environment in which pkg-config cannot find the other backend's client library."""
        folder = self.scratch / f"only-{backend}"
        folder.mkdir()
        path = os.environ.get("PKG_CONFIG_PATH", "") + ":" + run("pkg-config", "--variable=pc_path", "pkg-config")
        for file in (file for place in path.strip().split(":") if place for file in Path(place).glob("*.pc")):
            if file.stem != CLIENT[OTHER[backend]] and not file.stem.startswith("weir-"):
                if not (folder / file.name).is_symlink():
                    (folder / file.name).symlink_to(file)
        return {**os.environ, "PKG_CONFIG_LIBDIR": str(folder), "PKG_CONFIG_PATH": ""}

    def new_database(self, backend):
        name = f"weir_{uuid.uuid4().hex}"
        if backend == "sqlite":
            return self.scratch / name
        server = os.environ["WEIR_TEST_POSTGRES"]
        run("psql", "-X", "-c", f"CREATE DATABASE {name}", server)
        self.addCleanup(run, "psql", "-X", "-c", f"DROP DATABASE {name} WITH (FORCE)", server)
        return f"{server}{'&' if '?' in server else '?'}dbname={name}"

    def check_program(self, backend, program, inputs):
        """`inputs` is the commands that built the program, and the headers that they read."""
        self.assertRegex(inputs, TRACES[backend])
        self.assertEqual(re.findall(TRACES[OTHER[backend]], inputs), [])
        self.assertEqual(re.findall(r"simdjson|mongoc|httplib", inputs), [])
        self.assertEqual(re.findall(r"(?<!\S)-W(?!l,|invalid-pch)\S+", inputs), [])
        self.assertEqual(run(program, self.new_database(backend)), '1 {"total":42}\n')

    def check_ninja_build(self, backend, build):
        run("ninja", "-C", build, backend)
        inputs = run("ninja", "-C", build, "-t", "commands", backend) + run("ninja", "-C", build, "-t", "deps")
        self.check_program(backend, build / backend, inputs)

    def check_subproject(self, backend, wrap, *options):
        (self.consumer / "subprojects").mkdir()
        (self.consumer / "subprojects/weir.wrap").write_text(wrap + PROVIDES)
        run("meson", "setup", self.build, self.consumer, *options, env=self.alone(backend))
        targets = json.loads(run("meson", "introspect", "--targets", self.build))
        self.assertEqual([target["name"] for target in targets], [backend])
        self.assertEqual(json.loads(run("meson", "introspect", "--tests", self.build)), [])
        self.assertEqual(json.loads(run("meson", "introspect", "--installed", self.build)), {})
        self.check_ninja_build(backend, self.build)

    def stand_in_for_download(self, name, headers, files):
        """Points a wrap at a local archive that is laid out like upstream's but holds the installed headers."""
        path = self.source / f"subprojects/{name}.wrap"
        wrap = configparser.ConfigParser()
        wrap.read(path)
        section = wrap["wrap-file"]
        flat = section.getboolean("lead_directory_missing")
        top = self.scratch / "upstream" / name
        folder = top if flat else top / section["directory"]
        flags = shlex.split(os.environ.get("CXXFLAGS", ""))
        read = run(*compiler(), *flags, "-std=c++20", "-M", "-x", "c++", "-", input=f"#include <{headers}>\n")
        installed = Path(re.search(rf"(\S+)/{headers}", read)[1])
        shutil.copytree(installed / Path(headers).parts[0], folder / "include" / Path(headers).parts[0])
        for file, text in files.items():
            (folder / file).write_text(text)
        archive = Path(shutil.make_archive(str(top), "zip" if flat else "gztar", top))
        section.update(source_url=archive.as_uri(), source_hash=hashlib.sha256(archive.read_bytes()).hexdigest())
        with path.open("w") as output:
            wrap.write(output)

    def compile_by_hand(self, backend, flags):
        """Builds the program named like the backend, and gives the headers that it read."""
        program = self.scratch / backend
        toolchain = shlex.split(os.environ.get("CXXFLAGS", "") + " " + os.environ.get("LDFLAGS", ""))
        run(*compiler(), *toolchain, "-std=c++20", f"-DUSE_{backend.upper()}", "-MD", "-MF", f"{program}.d",
            self.consumer / "main.cpp", "-o", program, *shlex.split(flags))
        return Path(f"{program}.d").read_text()

    def install(self, *options, env=None):
        run("meson", "setup", self.build, self.source, "-Dtests=disabled", f"--prefix={self.scratch}/prefix", *options,
            env=env)
        run("meson", "install", "-C", self.build)
        shutil.rmtree(self.source)
        return self.scratch / "prefix"


class OfMongoDb(Outside):
    def test_the_example_builds_and_runs_without_soci(self):
        shutil.copy(ROOT / "docs/examples/outbox_mongodb.cpp", self.consumer / "main.cpp")
        prefix = self.install("-Dsqlite=disabled", "-Dpostgres=disabled")
        flags = run("pkg-config", "--cflags", "--libs", "weir-mongodb",
                    env=os.environ | {"PKG_CONFIG_PATH": str(prefix / "share/pkgconfig")})
        run("cmake", "-G", "Ninja", "-S", self.consumer, "-B", self.scratch / "cmake", f"-DCMAKE_PREFIX_PATH={prefix}",
            "-DBACKEND=mongodb")
        commands = run("ninja", "-C", self.scratch / "cmake", "-t", "commands")
        self.assertIn("libmongoc", commands)
        if SOAK:
            run("ninja", "-C", self.scratch / "cmake")
        inputs = flags + commands + self.compile_by_hand("mongodb", flags)
        self.assertEqual(re.findall(r"/soci/|soci_core|sqlite3|libpq", inputs), [])
        self.assertIn("one payment and its invoice", run(self.scratch / "mongodb"))


class Quickstarts(Outside):
    """A part of the soak: the README's program, on each backend."""

    def setUp(self):
        super().setUp()
        self.project = quickstarts.write(self.scratch / "project")

    def test_installed_from_an_archive(self):
        shutil.unpack_archive(self.make_archive(), self.scratch)
        shutil.rmtree(self.source)
        self.source = self.scratch / f"weir-{VERSION}"
        prefix = self.install()
        folders = f"{prefix}/share/pkgconfig:{os.environ.get('PKG_CONFIG_PATH', '')}"
        run("meson", "setup", self.project / "build", self.project, env=os.environ | {"PKG_CONFIG_PATH": folders})
        quickstarts.check(self, self.project / "build")
        self.assertIn(f"{prefix}/include/weir/mongodb.hpp", run("ninja", "-C", self.project / "build", "-t", "deps"))

    def test_from_a_git_url(self):
        self.commit_source()
        (self.project / "subprojects").mkdir()
        (self.project / "subprojects/weir.wrap").write_text(
            f"[wrap-git]\nurl = {self.source.as_uri()}\nrevision = main\n{PROVIDES}")
        run("meson", "setup", self.build, self.project, "--force-fallback-for=weir")
        shutil.rmtree(self.source)
        quickstarts.check(self, self.build)
        self.assertIn("subprojects/weir/include/weir/mongodb.hpp", run("ninja", "-C", self.build, "-t", "deps"))


class Adoption(Outside):
    def test_git_wrap_with_fallbacks_and_no_postgres(self):
        self.stand_in_for_download("fmt", "fmt/format.h", {})
        self.stand_in_for_download("range-v3", "range/v3/version.hpp", {})
        self.stand_in_for_download("nlohmann_json", "nlohmann/json_fwd.hpp", {
            "meson.build": "project('nlohmann_json', version: '3.12.0')\n"
                           "nlohmann_json_dep = declare_dependency(include_directories: 'include')\n"})
        self.commit_source()
        self.check_subproject("sqlite", f"[wrap-git]\nurl = {self.source.as_uri()}\nrevision = main\n",
                              "--force-fallback-for=fmt,range-v3,nlohmann_json")
        read = run("ninja", "-C", self.build, "-t", "deps")
        for folder in ("fmt", "range-v3", "nlohmann_json"):
            self.assertTrue(re.search(rf"subprojects/{folder}-[\d.]+/include/", read), f"{folder} did not fall back")

    def test_dist_archive_with_no_sqlite(self):
        archive = self.make_archive()
        self.check_subproject("postgres", f"[wrap-file]\ndirectory = weir-{VERSION}\nsource_url = {archive.as_uri()}\n"
                                          f"source_filename = {archive.name}\n"
                                          f"source_hash = {hashlib.sha256(archive.read_bytes()).hexdigest()}\n")

    def test_pkg_config(self):
        prefix = self.install()
        for backend in CLIENT if SOAK else ["postgres"]:
            environment = self.alone(backend) | {"PKG_CONFIG_PATH": str(prefix / "share/pkgconfig")}
            flags = run("pkg-config", "--cflags", "--libs", f"weir-{backend}", env=environment)
            self.check_program(backend, self.scratch / backend, flags + self.compile_by_hand(backend, flags))

    def test_cmake_from_a_moved_prefix(self):
        prefix = self.install().rename(self.scratch / "moved")

        def configure(backend, missing, version="0.1"):
            build = self.scratch / f"cmake-{uuid.uuid4().hex}"
            run("cmake", "-G", "Ninja", "-S", self.consumer, "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}",
                f"-DBACKEND={backend}", f"-DWEIR_VERSION={version}", f"-Dweir_{CLIENT[missing]}_INCLUDE_DIR=OFF")
            return build

        for backend in CLIENT if SOAK else ["sqlite"]:
            self.check_ninja_build(backend, configure(backend, missing=OTHER[backend]))
        with self.assertRaisesRegex(AssertionError, r"weir::postgres\s+lacks\s+libpq"):
            configure("postgres", missing="postgres")
        with self.assertRaisesRegex(AssertionError, r"compatible\s+with\s+requested\s+version"):
            configure("sqlite", missing="postgres", version="999")

    def test_the_compiled_library_from_meson_pkg_config_and_cmake(self):
        """The build under test has compiled the library already, so a wrapper of the compiler hands its object over."""
        compiled = next(Path(os.environ["WEIR_BUILD_DIR"]).glob("tools/separate/*/sqlite.cpp.o"))
        cache = self.scratch / "cached-c++"
        cache.write_text(CACHE.format(compiled=shlex.quote(str(compiled)), compiler=shlex.join(compiler())))
        cache.chmod(0o755)
        environment = self.alone("sqlite") | {"CXX": str(cache)}

        def check(program, inputs):
            self.assertIn("weir/ledger/scope.hpp", inputs)
            self.assertEqual(re.findall(r"weir/(?:backends/sqlite/driver|ledger/detail/group_commit).hpp", inputs), [])
            self.assertEqual(run(program, self.new_database("sqlite")), '1 {"total":42}\n')

        def check_ninja(build):
            run("ninja", "-C", build, "sqlite")
            check(build / "sqlite", run("ninja", "-C", build, "-t", "deps"))

        (self.consumer / "subprojects").mkdir()
        (self.consumer / "subprojects/weir").symlink_to(self.source)
        (self.consumer / "meson.build").write_text(SEPARATE_PROJECT)
        run("meson", "setup", self.scratch / "subproject", self.consumer, env=environment)
        check_ninja(self.scratch / "subproject")

        prefix = self.install("-Dseparate=true", env=environment)
        flags = run("pkg-config", "--cflags", "--libs", "weir-sqlite-separate",
                    env=environment | {"PKG_CONFIG_PATH": str(prefix / "share/pkgconfig")})
        check(self.scratch / "sqlite", self.compile_by_hand("sqlite", flags))

        run("cmake", "-G", "Ninja", "-S", self.consumer, "-B", self.scratch / "cmake", f"-DCMAKE_PREFIX_PATH={prefix}",
            "-DBACKEND=sqlite", "-DSUFFIX=_separate")
        check_ninja(self.scratch / "cmake")

    def test_simdjson_and_http_from_meson_pkg_config_and_cmake(self):
        for name, text in EXTRAS_FILES.items():
            (self.consumer / name).write_text(text)

        def check_ninja(build):
            run("ninja", "-C", build, "sqlite")
            run(build / "sqlite")

        (self.consumer / "subprojects").mkdir()
        (self.consumer / "subprojects/weir").symlink_to(self.source)
        run("meson", "setup", self.scratch / "subproject", self.consumer)
        check_ninja(self.scratch / "subproject")

        prefix = self.install()
        folders = f"{prefix}/share/pkgconfig:{os.environ.get('PKG_CONFIG_PATH', '')}"
        self.compile_by_hand("sqlite", run("pkg-config", "--cflags", "--libs", "weir-sqlite", "weir-simdjson",
                                           "weir-http", env=os.environ | {"PKG_CONFIG_PATH": folders}))
        run(self.scratch / "sqlite")

        cmake = ["cmake", "-G", "Ninja", "-S", self.consumer, f"-DCMAKE_PREFIX_PATH={prefix}"]
        run(*cmake, "-B", self.scratch / "cmake")
        check_ninja(self.scratch / "cmake")
        with self.assertRaisesRegex(AssertionError, r"weir::simdjson\s+lacks\s+simdjson"):
            run(*cmake, "-B", self.scratch / "without", "-DCMAKE_DISABLE_FIND_PACKAGE_simdjson=ON")

    def test_an_option_installs_weirctl(self):
        def programs():
            installed = json.loads(run("meson", "introspect", "--installed", self.build)).values()
            return [path for path in installed if "/bin/" in path]

        run("meson", "setup", self.build, self.source, "-Dtests=disabled", "--prefix=/opt/weir")
        self.assertEqual(programs(), [])
        run("meson", "setup", "--reconfigure", self.build, self.source, "-Dweirctl=true")
        self.assertEqual(programs(), ["/opt/weir/bin/weirctl"])
        run("meson", "setup", "--reconfigure", self.build, self.source, "-Dhttp=disabled")
        self.assertEqual(programs(), ["/opt/weir/bin/weirctl"])


if __name__ == "__main__":
    unittest.main()
