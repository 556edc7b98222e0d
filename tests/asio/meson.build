if not weir_asio_dep.found()
  subdir_done()
endif

asio_sources = files('calls_test.cpp', 'consumers_test.cpp', 'endings_test.cpp')
suites += {'asio': asio_sources}
suite_dependencies += {'asio': weir_asio_dep}

# The same again with cancellation slots, on the headers that `./dev test` unpacks.
later_boost = meson.project_build_root() / 'later-boost'
if import('fs').is_dir(later_boost)
  suites += {'asio_slots': asio_sources}
  suite_dependencies += {'asio_slots': declare_dependency(compile_args: ['-isystem' + later_boost, '-DWEIR_NEEDS_SLOTS'])}
endif
