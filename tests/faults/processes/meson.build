# Tests that start, stop and kill real processes. They come last, because they rerun other suites.

workload = executable('workload', files('workload.cpp'), dependencies: either_backend_dep)
executable('load', files('load.cpp'), dependencies: weir_separate_dep, build_by_default: false)

processes = {
  'suite': 'faults',
  'timeout': 900,
  'env': {
    'PYTHONDONTWRITEBYTECODE': '1',
    'WEIRCTL': weirctl.full_path(),
    'WEIR_BUILD_DIR': meson.project_build_root(),
  },
}
test('crashes', python, args: files('crashes_test.py'), depends: workload, kwargs: processes)
test('deployments', python, args: files('deployments_test.py'), kwargs: processes,
     depends: [workload, suite_targets['ledger'], suite_targets['feed']])
test('copies', python, args: files('copies_test.py'), depends: weirctl, kwargs: processes)
test('connections', python, args: files('connections_test.py'), depends: [weirctl, suite_targets['faults']],
     kwargs: processes)
test('one-node', python, args: [files('mongodb_test.py'), 'OneNode'], depends: [workload, weirctl],
     kwargs: processes + {'suite': 'mongodb'})
# The soak has a hundred elections.
test('election', python, args: [files('mongodb_test.py'), 'ThreeNodes.test_a_killed_primary_stalls_nobody'],
     depends: workload, kwargs: processes + {'suite': 'mongodb'})
