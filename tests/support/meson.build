# Catch's main and the fixtures, compiled once for all suites.

test_base_dep = declare_dependency(
  include_directories: '..',
  compile_args: '-DWEIR_SOURCE_DIR="@0@"'.format(meson.project_source_root()),
  dependencies: [weir_backends_dep, catch2_dep],
)

test_support_dep = declare_dependency(
  link_with: static_library(
    'support',
    run_command(list_sources, meson.current_source_dir(), check: true).stdout().split(),
    dependencies: test_base_dep,
    pic: false,
  ),
  dependencies: test_base_dep,
)
