project(
  'weir', 'cpp',
  version: '0.2.0',
  license: 'BSL-1.0',
  meson_version: '>=1.0.0',
  default_options: ['cpp_std=c++20', 'warning_level=3', 'werror=true', 'debug=false', 'optimization=0'],
)

cpp = meson.get_compiler('cpp')
add_project_arguments(cpp.get_supported_arguments('-Wshadow'), language: 'cpp')

subdir('include')
if not meson.is_subproject()
  subdir('tools/cmake')
  install_data('LICENSE', install_dir: get_option('datadir') / 'licenses' / 'weir')
endif

# Everything below is for weir's own programs, and for what a user asks for by an option.

# Every backend that was found, each announced by a macro.
weir_backends_dep = declare_dependency(
  dependencies: [weir_sqlite_dep, weir_postgres_dep, weir_mongodb_dep],
  compile_args: (weir_sqlite_dep.found() ? ['-DWEIR_WITH_SQLITE=1'] : [])
    + (weir_postgres_dep.found() ? ['-DWEIR_WITH_POSTGRES=1'] : [])
    + (weir_mongodb_dep.found() ? ['-DWEIR_WITH_MONGODB=1'] : []),
)

# Values for `override_options`.
unity_options = get_option('unity_programs') ? ['unity=on', 'unity_size=1000'] : ['unity=off']
optimized_options = ['optimization=2', 'debug=false']

tests_option = get_option('tests').require(
  backends.keys().length() == 3, error_message: 'the tests need all three backends',
)
build_tests = false
install_weirctl = get_option('weirctl')
if not meson.is_subproject() and tests_option.allowed()
  catch2_dep = dependency('catch2', version: '>=2.13', required: tests_option, include_type: 'system',
                          allow_fallback: tests_option.enabled())
  python = find_program('/usr/bin/python3', 'python3', required: tests_option)
  build_tests = catch2_dep.found() and python.found()
endif

if build_tests or install_weirctl
  required = install_weirctl or tests_option.enabled()
  cli11_dep = dependency('CLI11', required: required, include_type: 'system')
  if required and not httplib_dep.found()
    cpp.has_header('httplib.h', required: true)
  endif
  if tests_option.enabled() and not weir_http_dep.found()
    error('the tests need the feature http: cpp-httplib and OpenSSL')
  endif
  build_tests = build_tests and cli11_dep.found() and weir_http_dep.found()
endif

if build_tests or get_option('separate')
  subdir('tools/separate')
endif
if build_tests
  weir_separate_dep = [weir_backends_dep, weir_sqlite_separate_dep, weir_postgres_separate_dep]
  with_postgres = find_program('tools/with-postgres')
  with_mongodb = find_program('tools/with-mongodb')
  # These run only when the suite is named: Debian has no MongoDB server, and the soak is long.
  add_test_setup('usual', exclude_suites: ['mongodb', 'soak'], is_default: true)
endif
if build_tests or install_weirctl
  subdir('tools/weirctl')
endif
if not meson.is_subproject()
  subdir('docs/examples')
endif
if build_tests
  subdir('tests')
  subdir('bench')
  subdir('tests/fuzz')
endif

summary(
  {
    'SQLite': weir_sqlite_dep.found(),
    'PostgreSQL': weir_postgres_dep.found(),
    'MongoDB': weir_mongodb_dep.found(),
    'zstd': zstd_dep.found(),
    'simdjson': weir_simdjson_dep.found(),
    'sync over HTTP': weir_http_dep.found(),
    'compiled libraries': get_option('separate'),
    'tests': build_tests,
    'install weirctl': install_weirctl,
  },
  bool_yn: true,
)
