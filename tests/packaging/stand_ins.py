"""Stand-ins for the packages of ConanCenter and vcpkg that weir needs, made of Debian's files.

Each has the name, and the options, components or features, by which weir's recipe and port know the real one.
"""

import json
from pathlib import Path

from harness import ROOT, compiler, run

INCLUDE = Path("/usr/include")
LIB = Path("/usr/lib") / run(*compiler(), "-print-multiarch").strip()

# By Conan's name: the version, the entries of /usr/include, and the libraries. Most are static, as the real ones are.
PACKAGES = {
    "boost": ("1.74.0", "boost", ""),
    "cli11": ("2.1.2", "CLI", ""),
    "cpp-httplib": ("0.11.4", "httplib.h", "libcpp-httplib.so"),
    "fmt": ("9.1.0", "fmt", "libfmt.so"),
    "libpq": ("15.4", "postgresql/*.h", "libpq.so"),
    "mongo-c-driver": ("1.23.1", "libmongoc-1.0/mongoc libbson-1.0/bson",
                       "libmongoc-static-1.0.a libbson-static-1.0.a"),
    "nlohmann_json": ("3.11.2", "nlohmann", ""),
    "openssl": ("3.0.0", "openssl", "libssl.so libcrypto.so"),
    "range-v3": ("0.12.0", "range meta concepts std", ""),
    "simdjson": ("3.0.1", "simdjson.h simdjson", "libsimdjson.so"),
    "soci": ("4.0.3", "soci", "libsoci_core.a libsoci_sqlite3.a libsoci_postgresql.a"),
    "sqlite3": ("3.40.1", "sqlite3.h", "libsqlite3.a"),
    "xxhash": ("0.8.1", "xxhash.h", "libxxhash.a"),
    "zstd": ("1.5.4", "zstd*.h", "libzstd.a"),
}
# What Debian's static libmongoc needs.
MONGOC_NEEDS = "sasl2 ssl crypto resolv snappy z zstd icuuc mongocrypt".split()
HTTPLIB_DEFINES = [f"CPPHTTPLIB_{part}_SUPPORT" for part in ("OPENSSL", "ZLIB", "BROTLI")]

CONAN_OPTIONS = {"soci": ["with_sqlite3", "with_postgresql"], "cpp-httplib": ["with_openssl"]}
# For each component, or "" for the whole package: the option that it needs, pkg-config's name, and its cpp_info.
CONAN_PARTS = {
    "boost": {"headers": {}},
    "cli11": {"": {"pc": "CLI11"}},
    "cpp-httplib": {"": {"libs": ["cpp-httplib"], "defines": HTTPLIB_DEFINES}},
    "fmt": {"_fmt": {"libs": ["fmt"]}},
    "libpq": {"pq": {"pc": "libpq", "libs": ["pq"]}},
    "mongo-c-driver": {"mongoc": {"pc": "libmongoc-static-1.0", "libs": ["mongoc-static-1.0", "bson-static-1.0"],
                                  "system_libs": MONGOC_NEEDS}},
    "openssl": {"ssl": {"libs": ["ssl"]}, "crypto": {"libs": ["crypto"]}},
    "simdjson": {"": {"libs": ["simdjson"]}},
    "soci": {
        "soci_core": {"libs": ["soci_core"]},
        "soci_sqlite3": {"if": "with_sqlite3", "libs": ["soci_sqlite3"], "requires": ["soci_core", "sqlite3::sqlite3"]},
        "soci_postgresql": {"if": "with_postgresql", "libs": ["soci_postgresql"],
                            "requires": ["soci_core", "libpq::libpq"]},
    },
    "sqlite3": {"sqlite": {"pc": "sqlite3", "libs": ["sqlite3"], "system_libs": ["m"]}},
    "xxhash": {"libxxhash": {"pc": "libxxhash", "libs": ["xxhash"]}},
    "zstd": {"zstdlib": {"pc": "libzstd", "libs": ["zstd"]}},
}
RECIPE = """import os
from conan import ConanFile

class StandIn(ConanFile):
    name, version, package_type = {name!r}, {version!r}, {type!r}
    options = {{option: [True, False] for option in {options!r}}}
    default_options = dict.fromkeys({options!r}, False)

    def requirements(self):
        for option, package in ("with_sqlite3", "sqlite3/[>=3]"), ("with_postgresql", "libpq/[>=15.4 <18.0]"):
            if self.options.get_safe(option):
                self.requires(package, transitive_headers=True)

    def package(self):
        for link, target in {links!r}.items():
            os.makedirs(os.path.dirname(os.path.join(self.package_folder, link)), exist_ok=True)
            os.symlink(target, os.path.join(self.package_folder, link))

    def package_info(self):
        for name, part in {parts!r}.items():
            if "if" not in part or self.options.get_safe(part.pop("if")):
                info = self.cpp_info.components[name] if name else self.cpp_info
                if "pc" in part:
                    info.set_property("pkg_config_name", part.pop("pc"))
                for field, value in part.items():
                    setattr(info, field, value)
"""

# What the stand-in for each port has beside Debian's headers and libraries.
VCPKG_FILES = {
    "mongo-c-driver": {"lib/pkgconfig/libmongoc-static-1.0.pc": (
        "Name: libmongoc\nDescription: static\nVersion: 1.23.1\n"
        f"Libs: -lmongoc-static-1.0 -lbson-static-1.0 -l{' -l'.join(MONGOC_NEEDS)}\n")},
    "vcpkg-tool-meson": {"share/vcpkg-tool-meson/vcpkg-port-config.cmake": "find_program(MESON meson REQUIRED)\n"},
}


def links(name):
    _, headers, libraries = PACKAGES[name]
    found = {f"include/{path.name}": str(path) for pattern in headers.split() for path in INCLUDE.glob(pattern)}
    return found | {f"lib/{library}": str(LIB / library) for library in libraries.split()}


def conan_recipes(folder):
    """Writes the recipes, and gives their folders."""
    for name, (version, _, libraries) in PACKAGES.items():
        (folder / name).mkdir(parents=True)
        (folder / name / "conanfile.py").write_text(RECIPE.format(
            name=name, version=version, type="static-library" if libraries else "header-library", links=links(name),
            options=CONAN_OPTIONS.get(name, []), parts=CONAN_PARTS.get(name, {})))
        yield folder / name


def port_dependencies():
    """Maps each port that weir's depends on, for any feature, to the features that are asked of it."""
    port = json.loads((ROOT / "tools/vcpkg/weir/vcpkg.json").read_text())
    found = {}
    for part in port, *port["features"].values():
        for needed in part.get("dependencies", []):
            needed = {"name": needed} if isinstance(needed, str) else needed
            found.setdefault(needed["name"], set()).update(needed.get("features", []))
    return found


def vcpkg_ports(folder):
    for port, features in port_dependencies().items():
        (folder / port).mkdir(parents=True)
        (folder / port / "vcpkg.json").write_text(json.dumps({
            "name": port, "version": "0", "features": {name: {"description": name} for name in features}}))
        name = {"nlohmann-json": "nlohmann_json", "boost-config": "boost"}.get(port, port)
        lines = ["set(VCPKG_POLICY_EMPTY_PACKAGE enabled)"]
        for link, target in links(name).items() if name in PACKAGES else []:
            # vcpkg would leave out a link to a folder.
            lines.append(f'file(COPY "{Path(target).resolve()}" DESTINATION "${{CURRENT_PACKAGES_DIR}}/include")'
                         if link.startswith("include/") else
                         f'configure_file("{target}" "${{CURRENT_PACKAGES_DIR}}/{link}" COPYONLY)')
        for file, text in VCPKG_FILES.get(port, {}).items():
            lines.append(f'file(WRITE "${{CURRENT_PACKAGES_DIR}}/{file}" [[{text}]])')
        (folder / port / "portfile.cmake").write_text("\n".join(lines) + "\n")
    return folder
