subdir('support')

# An area adds its Catch sources to `suites`, a small one to those of a neighbour.
# It may add to `suite_dependencies` what only it links, and to
# `suite_programs` the targets that it runs.
suites = {}
suite_dependencies = {}
suite_programs = {}
suite_targets = {}

foreach area : [
  'core', 'policies', 'ledger', 'feed', 'backends', 'changes', 'replication', 'consumers', 'retention', 'erasure',
  'secrets', 'storage', 'json_forms', 'dynamodb', 'faults', 'verify', 'weirctl', 'compile_fail', 'packaging',
  'released',
]
  subdir(area)
endforeach

foreach suite_name, suite_sources : suites
  suite = executable(suite_name + '_test', suite_sources, override_options: unity_options,
                     dependencies: [test_support_dep, suite_dependencies.get(suite_name, [])])
  suite_targets += {suite_name: suite}
  common = {'suite': suite_name, 'timeout': 600, 'depends': suite_programs.get(suite_name, [])}
  if suite_name in ['core', 'policies']
    test(suite_name, suite, kwargs: common)
  else
    test(suite_name + '-sqlite', suite, args: '~[postgres]', env: {'WEIR_TEST_BACKEND': 'sqlite'}, kwargs: common)
    test(suite_name + '-postgres', with_postgres, args: [suite, '~[sqlite]'], env: {'WEIR_TEST_BACKEND': 'postgres'},
         kwargs: common)
  endif
endforeach

# Some of these run the suites above again, in other deployments.
subdir('faults/processes')
