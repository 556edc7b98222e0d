# Every .cpp file in this folder is part of weirctl. A file of verbs registers itself: see verb.hpp.

weirctl = executable(
  'weirctl',
  run_command(find_program('../list-sources'), meson.current_source_dir(), check: true).stdout().split(),
  dependencies: [weir_backends_dep, cli11_dep, weir_http_dep],
  cpp_args: '-DWEIRCTL_VERSION="@0@"'.format(meson.project_version()),
  override_options: unity_options,
  install: install_weirctl,
)
