"""The Conan 2 recipe: `conan export tools/conan`. It packages the checkout that it is in."""

import re
from pathlib import Path

from conan import ConanFile
from conan.errors import ConanInvalidConfiguration
from conan.tools.build import check_min_cppstd
from conan.tools.files import copy, rmdir
from conan.tools.gnu import PkgConfigDeps
from conan.tools.layout import basic_layout
from conan.tools.meson import Meson, MesonToolchain

required_conan_version = ">=2.1"

# For each backend, what it needs of other packages.
BACKENDS = {
    "sqlite": ["soci::soci_sqlite3", "sqlite3::sqlite3"],
    "postgres": ["soci::soci_postgresql", "libpq::pq"],
    "mongodb": ["mongo-c-driver::mongoc"],
}
# For some of weir's options, the package and the option of it that must be on.
NEEDS_OPTION = {
    "sqlite": ("soci", "with_sqlite3"),
    "postgres": ("soci", "with_postgresql"),
    "http": ("cpp-httplib", "with_openssl"),
}
FEATURES = [*BACKENDS, "zstd", "simdjson", "asio", "http"]
COMPILED = ["separate", "weirctl"]
SOURCES = ["LICENSE", "meson.build", "meson_options.txt", "include/*", "docs/examples/meson.build",
           "docs/examples/demo.cpp", "tools/cmake/*", "tools/separate/*", "tools/weirctl/*", "tools/list-sources",
           "tools/in-empty-folder"]


class Weir(ConanFile):
    name = "weir"
    description = "Ordered, durable streams inside SQLite, PostgreSQL or MongoDB"
    license = "BSL-1.0"
    package_type = "header-library"
    settings = "os", "arch", "compiler", "build_type"
    options = {name: [True, False] for name in FEATURES + COMPILED}
    default_options = {name: name == "sqlite" for name in FEATURES + COMPILED}

    def _has(self, option: str) -> bool:
        return bool(getattr(self.options, option))

    def _compiles(self) -> bool:
        return any(map(self._has, COMPILED))

    def set_version(self) -> None:
        project = (Path(self.recipe_folder).parents[1] / "meson.build").read_text()
        self.version = re.findall(r"\bversion: '(.+?)'", project)[0]

    def export_sources(self) -> None:
        for pattern in SOURCES:
            copy(self, pattern, Path(self.recipe_folder).parents[1], self.export_sources_folder, excludes="build*")

    def configure(self) -> None:
        if self._has("separate"):
            self.package_type = "static-library"
        for ours, (package, option) in NEEDS_OPTION.items():
            if self._has(ours):
                setattr(self.options[package], option, True)

    def layout(self) -> None:
        basic_layout(self)

    def requirements(self) -> None:
        # A package comes before those that it needs too, so that its narrower choice of their versions stands.
        wanted = {
            "soci/[>=4.0 <4.1]": self._has("sqlite") or self._has("postgres"),
            "mongo-c-driver/[>=1.23 <2]": self._has("mongodb"),
            "cpp-httplib/[>=0.11 <1]": self._has("http"),
            "sqlite3/[>=3.38 <4]": self._has("sqlite"),
            "libpq/[>=14]": self._has("postgres"),
            "openssl/[>=1.1.1 <4]": self._has("http"),
            "zstd/[>=1.4 <2]": self._has("zstd"),
            "simdjson/[>=3.0.1]": self._has("simdjson"),
            "fmt/[>=9]": True,
            "nlohmann_json/[>=3.11 <4]": True,
            "range-v3/[>=0.11 <1]": True,
            "xxhash/[>=0.8 <1]": True,
            "boost/[>=1.74 <2]": True,
        }
        for reference, is_wanted in wanted.items():
            if is_wanted:
                self.requires(reference, transitive_headers=True, transitive_libs=True)
        if self._has("weirctl"):
            self.requires("cli11/[>=2.1 <3]", visible=False)
            if not self._has("http"):
                self.requires("cpp-httplib/[>=0.11 <1]", visible=False)

    def build_requirements(self) -> None:
        if self._compiles():
            self.tool_requires("meson/[>=1.0 <2]")
            if not self.conf.get("tools.gnu:pkg_config"):
                self.tool_requires("pkgconf/[>=1.8 <3]")

    def package_id(self) -> None:
        if not any(self.info.options.get_safe(option) for option in COMPILED):
            self.info.clear()

    def validate(self) -> None:
        check_min_cppstd(self, 20)
        if getattr(self.settings, "os") != "Linux":
            raise ConanInvalidConfiguration("weir is built and tested on Linux only")
        if not any(map(self._has, BACKENDS)):
            raise ConanInvalidConfiguration("weir needs a backend: set one of the options sqlite, postgres and mongodb")
        for ours, (package, option) in NEEDS_OPTION.items():
            if self._has(ours) and not self.dependencies[package].options.get_safe(option):
                raise ConanInvalidConfiguration(f"weir needs the option {package}/*:{option}=True")

    def generate(self) -> None:
        if not self._compiles():
            return
        PkgConfigDeps(self).generate()
        toolchain = MesonToolchain(self)
        toolchain.project_options.update({name: "enabled" if self._has(name) else "disabled" for name in FEATURES})
        toolchain.project_options.update({name: self._has(name) for name in COMPILED}, tests="disabled", werror=False)
        # weir looks for these on the compiler's paths, and not through pkg-config.
        for package in ("soci", "boost", "range-v3"):
            if package in self.dependencies.host:
                info = self.dependencies.host[package].cpp_info.aggregated_components()
                toolchain.extra_cxxflags += [f"-isystem{folder}" for folder in info.includedirs]
                toolchain.extra_ldflags += [f"-L{folder}" for folder in info.libdirs]
        toolchain.generate()

    def build(self) -> None:
        if self._compiles():
            meson = Meson(self)
            meson.configure()
            meson.build()

    def package(self) -> None:
        source, package = Path(self.source_folder), Path(self.package_folder)
        copy(self, "LICENSE", source, package / "licenses")
        if self._compiles():
            Meson(self).install()
            rmdir(self, package / "share")
        else:
            copy(self, "weir/*", source / "include", package / "include")

    def _offer(self, name: str, requires: list[str], defines: list[str], library: str = "") -> None:
        """Declares a component, under the names that an installed weir has in CMake and pkg-config."""
        component = self.cpp_info.components[name]
        component.set_property("cmake_target_name", f"weir::{name}")
        component.set_property("pkg_config_name", "weir-" + name.replace("_", "-"))
        component.requires, component.defines = requires, defines
        component.libs, component.libdirs = ([library], ["lib"]) if library else ([], [])
        component.bindirs = ["bin"] if self._has("weirctl") else []
        component.system_libs = ["pthread"]

    def package_info(self) -> None:
        common = ["fmt::fmt", "nlohmann_json::nlohmann_json", "range-v3::range-v3", "xxhash::xxhash", "boost::headers"]
        zstd = self._has("zstd")
        self._offer("core", common + (["zstd::zstd"] if zstd else []), ["WEIR_WITH_ZSTD=1"] if zstd else [])
        for backend, needs in BACKENDS.items():
            if self._has(backend):
                self._offer(backend, ["core", *needs], [])
                if self._has("separate"):
                    self._offer(f"{backend}_separate", [backend], ["WEIR_SEPARATE=1"], library=f"weir-{backend}")
        if self._has("simdjson"):
            self._offer("simdjson", ["core", "simdjson::simdjson"], [])
        if self._has("asio"):
            self._offer("asio", ["core"], ["BOOST_ASIO_HAS_CO_AWAIT=1", "BOOST_ASIO_HAS_STD_COROUTINE=1"])
        if self._has("http"):
            self._offer("http", ["core", "cpp-httplib::cpp-httplib", "openssl::openssl"], [])
        if self._has("weirctl"):
            self.runenv_info.prepend_path("PATH", str(Path(self.package_folder) / "bin"))
