# The library: its dependencies, and what `meson install` puts in place.

# The oldest releases that will do. The pkg-config files and the CMake package ask for the same.
minimum_versions = {
  'boost': '1.66',
  'fmt': '9',
  'libmongoc-1.0': '1.23',
  'libpq': '14',
  'libxxhash': '0.8',
  'libzstd': '1.4',
  'nlohmann_json': '3.11',
  'range-v3': '0.11',
  'openssl': '1.1.1',
  'simdjson': '3.0.1',
  'soci': '4.0',
  'sqlite3': '3.35',
}
at_least = {}
foreach name, version : minimum_versions
  at_least += {name: '>=' + version}
endforeach

# These ship no pkg-config file. Where meson cannot find them, a header on the compiler's path will do.
header_will_do = {}
foreach name, found : {
  'boost': ['boost/version.hpp', 'BOOST_VERSION / 100000', 'BOOST_VERSION / 100 % 1000'],
  'range-v3': ['range/v3/version.hpp', 'RANGE_V3_MAJOR', 'RANGE_V3_MINOR'],
  'soci': ['soci/version.h', 'SOCI_VERSION / 100000', 'SOCI_VERSION / 100 % 1000'],
}
  least = minimum_versions[name].split('.')
  check = '#include <@0@>\nstatic_assert(@1@ * 1000 + @2@ >= @3@ * 1000 + @4@, "");'.format(
    found[0], found[1], found[2], least[0], least[1],
  )
  header_will_do += {name: cpp.compiles(check, name: '@0@ @1@'.format(name, at_least[name]))}
endforeach

fmt_dep = dependency('fmt', version: at_least['fmt'], include_type: 'system')
json_dep = dependency('nlohmann_json', version: at_least['nlohmann_json'], include_type: 'system')
boost_dep = dependency('boost', version: at_least['boost'], required: not header_will_do['boost'],
                       include_type: 'system')
ranges_dep = dependency('range-v3', version: at_least['range-v3'], required: not header_will_do['range-v3'],
                        include_type: 'system')
# Only the chunk format of replication uses xxHash.
xxhash_dep = dependency('libxxhash', version: at_least['libxxhash'], method: 'pkg-config', required: false,
                        include_type: 'system')
zstd_dep = dependency('libzstd', version: at_least['libzstd'], method: 'pkg-config', required: get_option('zstd'),
                      include_type: 'system')
has_soci = header_will_do['soci']
if not has_soci and (get_option('sqlite').enabled() or get_option('postgres').enabled())
  error('weir needs the headers of SOCI @0@ or later'.format(minimum_versions['soci']))
endif

feature_args = zstd_dep.found() ? ['-DWEIR_WITH_ZSTD=1'] : []

weir_core_dep = declare_dependency(
  include_directories: '.',
  compile_args: feature_args,
  dependencies: [fmt_dep, json_dep, boost_dep, ranges_dep, xxhash_dep, zstd_dep, dependency('threads')],
)

backends = {}
foreach name, needs : {
  'sqlite': {'client': 'sqlite3', 'libraries': ['soci_sqlite3', 'soci_core']},
  'postgres': {'client': 'libpq', 'libraries': ['soci_postgresql', 'soci_core']},
  'mongodb': {'client': 'libmongoc-1.0', 'libraries': []},
}
  # A libmongoc that is only static goes by another name.
  names = [needs['client']] + (name == 'mongodb' ? ['libmongoc-static-1.0'] : [])
  client_dep = dependency(names, version: at_least[needs['client']], method: 'pkg-config',
                          required: get_option(name), include_type: 'system')
  parts = []
  is_whole = client_dep.found()
  foreach library : needs['libraries']
    parts += cpp.find_library(library, required: get_option(name))
    is_whole = is_whole and has_soci and parts[-1].found()
  endforeach
  backend_dep = dependency('', required: false)
  if is_whole
    backend_dep = declare_dependency(dependencies: [parts, weir_core_dep, client_dep])
    backends += {name: needs + {'found_as': client_dep.name()}}
  endif
  meson.override_dependency('weir-' + name, backend_dep)
  set_variable('weir_@0@_dep'.format(name), backend_dep)
endforeach

# Goes beside a backend's dependency. Boost 1.74 does not see by itself that clang has coroutines.
weir_asio_dep = dependency('', required: false)
asio_will_do = cpp.compiles('#include <boost/version.hpp>\nstatic_assert(BOOST_VERSION >= 107400, "");',
                            dependencies: boost_dep, name: 'boost >=1.74')
if get_option('asio').require(asio_will_do, error_message: '<weir/asio.hpp> needs Boost 1.74').allowed()
  weir_asio_dep = declare_dependency(compile_args: ['-DBOOST_ASIO_HAS_CO_AWAIT=1', '-DBOOST_ASIO_HAS_STD_COROUTINE=1'])
endif
meson.override_dependency('weir-asio', weir_asio_dep)

if backends.keys().length() == 0
  error(('weir needs a backend: SQLite @0@ with libsoci_sqlite3, or libpq @1@ with libsoci_postgresql, each with the '
         + 'headers of SOCI @2@ or later; or libmongoc @3@').format(
    at_least['sqlite3'], at_least['libpq'], minimum_versions['soci'], at_least['libmongoc-1.0'],
  ))
endif

# A dependency of its own, so that only a program that asks for it links simdjson.
simdjson_dep = dependency('simdjson', version: at_least['simdjson'], method: 'pkg-config',
                          required: get_option('simdjson'), include_type: 'system')
weir_simdjson_dep = dependency('', required: false)
if simdjson_dep.found()
  weir_simdjson_dep = declare_dependency(dependencies: [weir_core_dep, simdjson_dep])
endif
meson.override_dependency('weir-simdjson', weir_simdjson_dep)

# Upstream's cpp-httplib is one header, which a macro tells to use OpenSSL. Only some distributions make it a library.
httplib_dep = dependency('cpp-httplib', required: false, include_type: 'system')
openssl_dep = dependency('openssl', version: at_least['openssl'], method: 'pkg-config', required: get_option('http'),
                         include_type: 'system')
httplib_args = httplib_dep.found() ? [] : ['-DCPPHTTPLIB_OPENSSL_SUPPORT']
weir_http_dep = dependency('', required: false)
if openssl_dep.found() and (httplib_dep.found() or cpp.has_header('httplib.h', required: get_option('http')))
  weir_http_dep = declare_dependency(dependencies: [weir_core_dep, httplib_dep, openssl_dep], compile_args: httplib_args)
endif
meson.override_dependency('weir-http', weir_http_dep)

if not meson.is_subproject()
  install_subdir('weir', install_dir: get_option('includedir'))
  if weir_http_dep.found()
    import('pkgconfig').generate(
      name: 'weir-http',
      description: 'Ordered, durable streams in a database: the client of sync over HTTP',
      requires: ['openssl >= ' + minimum_versions['openssl']] + (httplib_dep.found() ? ['cpp-httplib'] : []),
      extra_cflags: httplib_args,
      install_dir: get_option('datadir') / 'pkgconfig',
    )
  endif
  if simdjson_dep.found()
    import('pkgconfig').generate(
      name: 'weir-simdjson',
      description: 'Ordered, durable streams in a database: codecs that parse with simdjson',
      requires: 'simdjson >= ' + minimum_versions['simdjson'],
      install_dir: get_option('datadir') / 'pkgconfig',
    )
  endif
  foreach name, needs : backends
    packages = ['fmt', 'nlohmann_json']
    packages += (xxhash_dep.found() ? ['libxxhash'] : []) + (zstd_dep.found() ? ['libzstd'] : [])
    requires = ['@0@ >= @1@'.format(needs['found_as'], minimum_versions[needs['client']])]
    foreach package : packages
      requires += '@0@ >= @1@'.format(package, minimum_versions[package])
    endforeach
    links = []
    foreach library : needs['libraries']
      links += '-l' + library
    endforeach
    import('pkgconfig').generate(
      name: 'weir-' + name,
      description: 'Ordered, durable streams in a database: the @0@ backend'.format(name),
      requires: requires,
      libraries: links + ['-pthread'],
      extra_cflags: feature_args + ['-pthread'],
      install_dir: get_option('datadir') / 'pkgconfig',
    )
  endforeach
endif
