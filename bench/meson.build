hiredis_dep = dependency('hiredis', required: false, include_type: 'system')

if hiredis_dep.found() and weir_simdjson_dep.found()
  executable(
    'weir-bench',
    files('async_rows.cpp', 'capture_rows.cpp', 'dynamodb_rows.cpp',
          'consumer_rows.cpp', 'feature_rows.cpp', 'floors.cpp', 'ledger_rows.cpp', 'main.cpp',
          'message_db.cpp', 'mongo_rows.cpp', 'pgq.cpp', 'query_rows.cpp', 'redis.cpp', 'scale_rows.cpp',
          'soci_rows.cpp', 'sourcing_rows.cpp', 'subject.cpp', 'sync_rows.cpp',
          '../tests/support/either_backend.cpp',
          '../tools/weirctl/http_connection.cpp', '../tools/weirctl/http_server.cpp',
          '../tools/weirctl/sync_server.cpp'),
    include_directories: '../tests',
    cpp_args: ['-DWEIR_SOURCE_DIR="@0@"'.format(meson.project_source_root()), '-DWEIR_WITH_HTTP=1'],
    dependencies: [weir_backends_dep, weir_simdjson_dep, weir_http_dep, hiredis_dep],
    override_options: optimized_options + unity_options,
    build_by_default: false,
  )
endif

static_library('compile-time', files('compile/by_hand.cpp', 'compile/with_weir.cpp'), dependencies: weir_sqlite_dep,
               build_by_default: false)
