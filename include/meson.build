# The library: its dependencies, and what `meson install` puts in place.

fmt_dep = dependency('fmt', version: '>=9', include_type: 'system')
json_dep = dependency('nlohmann_json', version: '>=3.11', include_type: 'system')
# Boost and range-v3 ship no pkg-config file. Where meson cannot find them, a header on the compiler's path will do.
boost_dep = dependency('boost', required: not cpp.has_header('boost/hana/version.hpp'), include_type: 'system')
ranges_dep = dependency('range-v3', required: not cpp.has_header('range/v3/version.hpp'), include_type: 'system')
# Only the chunk format of replication uses xxHash.
xxhash_dep = dependency('libxxhash', method: 'pkg-config', required: false, include_type: 'system')
zstd_dep = dependency('libzstd', method: 'pkg-config', required: get_option('zstd'), include_type: 'system')
# SOCI ships no pkg-config file either.
soci_dep = cpp.find_library('soci_core', has_headers: ['soci/soci.h'])

feature_args = zstd_dep.found() ? ['-DWEIR_WITH_ZSTD=1'] : []

weir_core_dep = declare_dependency(
  include_directories: '.',
  compile_args: feature_args,
  dependencies: [fmt_dep, json_dep, boost_dep, ranges_dep, xxhash_dep, zstd_dep, soci_dep, dependency('threads')],
)

backends = {}
foreach name, needs : {
  'sqlite': {'client': 'sqlite3', 'soci': 'soci_sqlite3'},
  'postgres': {'client': 'libpq', 'soci': 'soci_postgresql'},
}
  client_dep = dependency(needs['client'], method: 'pkg-config', required: get_option(name), include_type: 'system')
  soci_backend_dep = cpp.find_library(needs['soci'], required: get_option(name))
  backend_dep = dependency('', required: false)
  if client_dep.found() and soci_backend_dep.found()
    backend_dep = declare_dependency(dependencies: [soci_backend_dep, weir_core_dep, client_dep])
    backends += {name: needs}
  endif
  meson.override_dependency('weir-' + name, backend_dep)
  set_variable('weir_@0@_dep'.format(name), backend_dep)
endforeach

if backends.keys().length() == 0
  error('weir needs a backend: SQLite with libsoci_sqlite3, or libpq with libsoci_postgresql')
endif

if not meson.is_subproject()
  install_subdir('weir', install_dir: get_option('includedir'))
  foreach name, needs : backends
    import('pkgconfig').generate(
      name: 'weir-' + name,
      description: 'Ordered, durable streams in a database: the @0@ backend'.format(name),
      requires: ['fmt', 'nlohmann_json', needs['client']]
        + (xxhash_dep.found() ? ['libxxhash'] : [])
        + (zstd_dep.found() ? ['libzstd'] : []),
      libraries: ['-l' + needs['soci'], '-lsoci_core', '-pthread'],
      extra_cflags: feature_args + ['-pthread'],
      install_dir: get_option('datadir') / 'pkgconfig',
    )
  endforeach
endif
