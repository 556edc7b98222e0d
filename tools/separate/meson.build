# The compiled libraries, one for each backend. A program that uses one does not parse weir's internals.

install_separate = get_option('separate') and not meson.is_subproject()
if not xxhash_dep.found()
  error('the compiled libraries hold replication too, which needs xxHash')
endif

separate_libraries = []
sql_libraries = []
foreach name, needs : backends
  headers_dep = get_variable('weir_@0@_dep'.format(name))
  sources = [name + '.cpp']
  # `sync` between two backends is in the library of the later one.
  foreach earlier : {'sqlite': [], 'postgres': ['sqlite'], 'mongodb': ['sqlite', 'postgres']}[name]
    sources += earlier in backends ? '@0@_@1@.cpp'.format(name, earlier) : []
  endforeach
  library = static_library('weir-' + name, sources, dependencies: headers_dep, install: install_separate,
                           cpp_args: cpp.get_supported_arguments('-ffunction-sections'),
                           override_options: ['unity=off'], build_by_default: install_separate)
  separate_libraries += library
  sql_libraries += name == 'mongodb' ? [] : library
  separate_dep = declare_dependency(link_with: library, compile_args: '-DWEIR_SEPARATE=1', dependencies: headers_dep)
  meson.override_dependency('weir-@0@-separate'.format(name), separate_dep)
  set_variable('weir_@0@_separate_dep'.format(name), separate_dep)
  if install_separate
    import('pkgconfig').generate(
      name: 'weir-@0@-separate'.format(name),
      description: 'Ordered, durable streams in a database: the @0@ backend, compiled once'.format(name),
      requires: 'weir-' + name,
      libraries: ['-L${libdir}', '-lweir-' + name],
      extra_cflags: '-DWEIR_SEPARATE=1',
      install_dir: get_option('datadir') / 'pkgconfig',
    )
  endif
endforeach
