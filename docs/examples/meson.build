# Every program in this folder is built, and run as a test in an empty folder.

list_sources = find_program('../../scripts/list-sources')
in_empty_folder = find_program('../../scripts/in-empty-folder')

foreach source : run_command(list_sources, meson.current_source_dir(), check: true).stdout().split()
  name = source.split('.')[0]
  is_demo = name == 'demo'
  if build_tests or (is_demo and weir_sqlite_dep.found())
    example = executable(name, source, dependencies: is_demo ? weir_sqlite_dep : weir_backends_dep,
                         build_by_default: build_tests)
    if build_tests
      arguments = is_demo ? [meson.project_source_root() / 'data/earthquakes.jsonl'] : []
      test(name, in_empty_folder, args: [example, arguments], suite: 'examples', timeout: 120)
    endif
  endif
endforeach
