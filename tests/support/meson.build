# Catch's main, the fixtures and the engine, compiled once for all suites.

test_base_dep = declare_dependency(
  include_directories: '..',
  compile_args: '-DWEIR_SOURCE_DIR="@0@"'.format(meson.project_source_root()),
  dependencies: [weir_backends_dep, catch2_dep],
)

catch_main_dep = declare_dependency(
  link_with: static_library('catch_main', 'main.cpp', dependencies: test_base_dep, pic: false),
  dependencies: test_base_dep,
)

either_backend_dep = declare_dependency(
  link_with: static_library('either_backend', 'either_backend.cpp', dependencies: weir_backends_dep, pic: false),
  include_directories: '..',
  dependencies: weir_backends_dep,
)

# A cross build is for one suite, which alone compiles sooner from the headers than the whole engine does.
share_engine = not meson.is_cross_build()

compiled_engine = static_library('compiled_engine', 'compiled_engine.cpp', dependencies: either_backend_dep, pic: false)
fixtures = static_library('fixtures', 'database.cpp', 'fixtures/mongodb.cpp',
                          dependencies: [test_base_dep, share_engine ? weir_separate_dep : []],
                          override_options: unity_options, pic: false)

test_support_dep = declare_dependency(
  link_with: [fixtures, share_engine ? [compiled_engine, sql_libraries] : []],
  dependencies: [catch_main_dep, either_backend_dep],
)
