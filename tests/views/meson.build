# What a client sees and does in plain SQL, and the examples of it.

clients = '../../docs/examples/clients/'
consume = executable('consume', clients + 'consume.cpp', dependencies: weir_separate_dep)
outbox_pqxx = executable('outbox_pqxx', clients + 'outbox_pqxx.cpp',
                         dependencies: dependency('libpqxx', include_type: 'system'))

foreach backend : ['sqlite', 'postgres']
  foreach script : ['views', 'clients']
    command = [python.full_path(), files(script + '_test.py')]
    test(
      script + '-' + backend, backend == 'sqlite' ? python : with_postgres,
      args: backend == 'sqlite' ? command[1] : command,
      env: {
        'PYTHONDONTWRITEBYTECODE': '1',
        'PYTHONPATH': meson.project_source_root() / 'tests/weirctl',
        'WEIRCTL': weirctl.full_path(),
        'WEIR_TEST_BACKEND': backend,
      },
      depends: [weirctl, consume, outbox_pqxx], suite: 'views', timeout: 600,
    )
  endforeach
endforeach
