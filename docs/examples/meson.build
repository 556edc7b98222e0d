# Every program in this folder is built, and run as a test in an empty folder. One whose name ends in _postgres
# gets a throw-away server instead.

list_sources = find_program('../../tools/list-sources')
in_empty_folder = find_program('../../tools/in-empty-folder')

if weir_sqlite_dep.found()
  demo = executable('demo', 'demo.cpp', dependencies: build_tests ? weir_sqlite_separate_dep : weir_sqlite_dep,
                    build_by_default: build_tests)
endif
if not build_tests
  subdir_done()
endif

example_test = {'suite': 'examples', 'timeout': 120}
test('demo', in_empty_folder, args: [demo, meson.project_source_root() / 'docs/examples/data/earthquakes.jsonl'],
     kwargs: example_test)

example_sources = []
foreach source : run_command(list_sources, meson.current_source_dir(), check: true).stdout().split()
  is_apart = source in ['demo.cpp', 'outbox_mongodb.cpp'] or (source == 'asio.cpp' and not weir_asio_dep.found())
  example_sources += is_apart ? [] : [source]
endforeach

# The packaging tests build and run this one, as a user would.
executable('outbox_mongodb', 'outbox_mongodb.cpp', dependencies: weir_mongodb_dep, build_by_default: false)

merge_examples = get_option('unity_programs')
if merge_examples
  all_examples = executable(
    'examples',
    custom_target(input: example_sources, output: 'examples.cpp',
                  command: [python, files('../../tools/merge-examples'), '@OUTPUT@', '@INPUT@']),
    dependencies: [weir_backends_dep, weir_asio_dep, weir_http_dep],
  )
endif

foreach source : example_sources
  name = source.split('.')[0]
  example = executable(name, source, dependencies: [weir_backends_dep, weir_asio_dep, weir_http_dep],
                       build_by_default: not merge_examples)
  runner = name.endswith('_postgres') ? with_postgres : in_empty_folder
  test(name, runner, args: merge_examples ? [all_examples, name] : [example], kwargs: example_test)
endforeach
