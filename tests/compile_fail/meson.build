test(
  'compile_fail', python, args: files('compile_fail_test.py'), suite: 'compile_fail', timeout: 600,
  env: {
    'CXX': ' '.join(cpp.cmd_array()),
    'PYTHONDONTWRITEBYTECODE': '1',
    'PYTHONPATH': meson.project_source_root() / 'tests/packaging',
    'WEIR_BUILD_DIR': meson.project_build_root(),
  },
)
