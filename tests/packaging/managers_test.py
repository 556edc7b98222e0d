"""weir from its Conan recipe and from its vcpkg port, on stand-ins for its dependencies. A part of the soak.

WEIR_PACKAGERS is a conda prefix with both tools. They run in a namespace that has no network.
"""

import json
import os
import re
import shlex
import unittest
from pathlib import Path

import quickstarts
import stand_ins
from harness import HEADERS, ROOT, ScratchTest, compiler, includes, run

PACKAGERS = Path(os.environ["WEIR_PACKAGERS"])
VERSION = os.environ["WEIR_VERSION"]
PARTS = [name for name in re.findall(r"option\('(\w+)'", (ROOT / "meson_options.txt").read_text())
         if name not in ("tests", "unity_programs")]
OFFLINE = ["unshare", "--map-root-user", "--net"]
EVERYTHING = ["-DBACKENDS=" + ";".join(quickstarts.BACKENDS), "-DEXTRAS=simdjson;http", "-DSUFFIX=_separate"]
# The libraries and weirctl take many minutes to compile, and the build under test has their objects. So they are only
# preprocessed, which shows that their headers are found.
CACHE = """#!/bin/sh
for word; do [ "$last" = -o ] && output=$word; last=$word; done
case $output in tools/*.o)
    echo "$*" >>{log}
    {compiler} "$@" -E && exec cp {build}/"$output" "$output"
    exit 1
esac
exec {compiler} "$@"
"""


class Manager(ScratchTest):
    def setUp(self):
        super().setUp()
        self.project = quickstarts.write(self.scratch / "project")
        self.build = self.scratch / "build"
        self.log = self.scratch / "compiled"
        self.compiler = self.scratch / "cached-g++"
        self.compiler.write_text(CACHE.format(
            log=shlex.quote(str(self.log)), build=shlex.quote(os.environ["WEIR_BUILD_DIR"]),
            compiler=shlex.join([*compiler(), "-fno-canonical-system-headers"])))
        self.compiler.chmod(0o755)

    def cmake(self, *options):
        run("cmake", "-G", "Ninja", "-S", self.project, "-B", self.build, f"-DCMAKE_CXX_COMPILER={self.compiler}",
            "-DCMAKE_BUILD_TYPE=Release", "-DCMAKE_CXX_FLAGS_RELEASE=", *options)

    def check_headers(self):
        """A dependency that was not declared would be found all the same, among the machine's own headers."""
        read = run("ninja", "-C", self.build, "-t", "deps")
        self.assertRegex(read, r"/include/fmt/format.h")
        offered = {target for name in stand_ins.PACKAGES for target in stand_ins.links(name).values()}
        self.assertEqual([target for target in offered if re.search(rf" {re.escape(target)}(/|\n)", read)], [])

    def check_default(self):
        quickstarts.check(self, self.build, ["sqlite"])
        self.check_headers()
        self.assertNotRegex(run("ninja", "-C", self.build, "-t", "commands"), r"(?i)libpq|mongoc|zstd|simdjson|httplib")
        self.assertFalse(self.log.exists())

    def check_everything(self, weirctl):
        quickstarts.check(self, self.build)
        run(self.build / "extras")
        self.check_headers()
        self.assertIn("-DWEIR_WITH_ZSTD=1", run("ninja", "-C", self.build, "-t", "commands", "sqlite"))
        self.assertIn('{"paid":true}', run(weirctl, "read", "order-7", "--raw", "--namespace=shop",
                                           "--db", self.build / "app.db"))
        for command in self.log.read_text().splitlines():
            self.assertEqual(re.findall(r" -O\w", command)[-1:], [" -O3"], command)
            self.assertNotIn("-Werror", command.split())


class Conan(Manager):
    def conan(self, *words):
        return run(*OFFLINE, PACKAGERS / "bin/conan", *words, env=os.environ | {"CONAN_HOME": str(self.home)})

    def setUp(self):
        super().setUp()
        self.home = self.scratch / "conan"
        (self.home / "profiles").mkdir(parents=True)
        (self.home / "remotes.json").write_text('{"remotes": []}')
        (self.home / "profiles/default").write_text("\n".join([
            "[settings]", "os=Linux", "arch={{detect_api.detect_arch()}}", "build_type=Release", "compiler=gcc",
            "compiler.version=" + run(*compiler(), "-dumpversion").strip(), "compiler.cppstd=20",
            "compiler.libcxx=libstdc++11",
            "[platform_tool_requires]", "meson/" + run("meson", "--version").strip(),
            "pkgconf/" + run("pkg-config", "--version").strip(),
            "[conf]", "tools.build:jobs=1", f"tools.build:compiler_executables={{'cpp': '{self.compiler}'}}"]))
        for recipe in stand_ins.conan_recipes(self.scratch / "recipes"):
            self.conan("export", recipe)
        self.conan("export", ROOT / "tools/conan")

    def install(self, *options):
        """Gives the folder of weir's package."""
        graph = self.conan("install", f"--requires=weir/{VERSION}", "--no-remote", "--build=missing", "--format=json",
                           "-g", "CMakeDeps", "-g", "CMakeToolchain", "--output-folder", self.scratch / "generated",
                           *(f"--options={option}" for option in options))
        return Path(json.loads(graph)["graph"]["nodes"]["1"]["package_folder"])

    def cmake(self, *options):
        super().cmake(f"--toolchain={self.scratch}/generated/conan_toolchain.cmake", *options)

    def test_the_default_is_sqlite_alone(self):
        self.install()
        self.cmake("-DBACKENDS=sqlite")
        self.check_default()

    def test_every_option(self):
        package = self.install(*(f"weir/*:{part}=True" for part in PARTS))
        self.cmake(*EVERYTHING)
        self.check_everything(package / "bin/weirctl")

    def test_what_cannot_work_is_refused(self):
        self.assertRaisesRegex(AssertionError, "weir needs a backend", self.install, "weir/*:sqlite=False")
        self.assertRaisesRegex(AssertionError, r"weir needs the option soci/\*:with_sqlite3=True", self.install,
                               "soci/*:with_sqlite3=False")


class Vcpkg(Manager):
    ROOT = PACKAGERS / "share/vcpkg"

    def install(self, features):
        """Gives the installed tree."""
        folders = [f"--x-{name}-root={self.scratch / name}" for name in ("install", "buildtrees", "packages")]
        ports = stand_ins.vcpkg_ports(self.scratch / "ports")
        said = run(*OFFLINE, PACKAGERS / "bin/vcpkg", "install", f"weir[{features}]" if features else "weir", *folders,
                   f"--vcpkg-root={self.ROOT}", f"--downloads-root={self.scratch}/downloads", "--triplet=x64-linux",
                   f"--overlay-ports={ROOT}/tools/vcpkg", f"--overlay-ports={ports}",
                   "--disable-metrics", "--no-downloads", "--binarysource=clear", "--enforce-port-checks",
                   cwd=self.scratch, env=os.environ | {
                       "CXX": str(self.compiler), "HOME": str(self.scratch), "VCPKG_FORCE_SYSTEM_BINARIES": "1",
                       "VCPKG_DISABLE_METRICS": "1"})
        self.assertIn("weir provides a CMake target", said)
        return self.scratch / "install/x64-linux"

    def cmake(self, *options):
        super().cmake(f"--toolchain={self.ROOT}/scripts/buildsystems/vcpkg.cmake", "-DVCPKG_MANIFEST_MODE=OFF",
                      f"-DVCPKG_INSTALLED_DIR={self.scratch}/install", "-DVCPKG_TARGET_TRIPLET=x64-linux", *options)

    def test_the_default_is_sqlite_alone(self):
        self.install("")
        self.cmake("-DBACKENDS=sqlite")
        self.check_default()

    def test_every_feature(self):
        installed = self.install(",".join(PARTS))
        self.cmake(*EVERYTHING)
        self.check_everything(installed / "tools/weir/weirctl")

    def test_the_real_ports_have_the_names_and_features_that_are_asked_for(self):
        for port, features in stand_ins.port_dependencies().items():
            real = json.loads((self.ROOT / "ports" / port / "vcpkg.json").read_text())
            self.assertLessEqual(features, set(real.get("features", [])), port)

    def test_each_part_of_boost_that_is_included_is_a_dependency(self):
        parts = {re.split("[/.]", name)[1] for header in HEADERS for name in includes(header)
                 if str(name).startswith("boost/")}
        self.assertEqual({"boost-" + ("config" if part == "version" else part) for part in parts},
                         {port for port in stand_ins.port_dependencies() if port.startswith("boost-")})


if __name__ == "__main__":
    unittest.main()
