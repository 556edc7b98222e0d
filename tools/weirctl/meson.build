# Every .cpp file in this folder is part of weirctl. A file of verbs registers itself: see verb.hpp.

weirctl_sources = []
foreach source : run_command(find_program('../list-sources'), meson.current_source_dir(), check: true).stdout().split()
  needs_openssl = source == 'sync_server.cpp'
  weirctl_sources += needs_openssl and not weir_http_dep.found() ? [] : [source]
endforeach

weirctl = executable(
  'weirctl',
  weirctl_sources,
  dependencies: [weir_backends_dep, cli11_dep, httplib_dep, weir_http_dep],
  cpp_args: ['-DWEIRCTL_VERSION="@0@"'.format(meson.project_version())]
    + (weir_http_dep.found() ? ['-DWEIR_WITH_HTTP=1'] : []),
  override_options: unity_options,
  install: install_weirctl,
)
