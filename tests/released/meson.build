# Programs written against earlier releases. Their folders are never edited.

released_sources = []
foreach source : run_command(list_sources, meson.current_source_dir() / '0.1', check: true).stdout().split()
  released_sources += '0.1' / source
endforeach
released = executable('released_0_1', released_sources, dependencies: weir_backends_dep,
                      override_options: ['unity=on', 'unity_size=1000'])

released_test = {'suite': 'released', 'timeout': 600}
test('released-0.1', with_postgres, args: released, kwargs: released_test)
test('released-files', python, args: files('frozen_test.py'), kwargs: released_test)
