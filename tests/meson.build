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
  'secrets', 'json_forms', 'dynamodb', 'faults', 'verify', 'weirctl', 'compile_fail', 'packaging', 'released',
  'separate', 'storage', 'async', 'asio', 'mongodb', 'views', 'capture', 'sourcing',
]
  subdir(area)
endforeach

# Each backend with a fixture: the program that gives a test its server, and the tags of the cases that are not for it.
# A case is tagged with its one backend, with [sql] or with [servers], or is for all.
test_backends = {
  'sqlite': [find_program('env'), '~[postgres]~[servers]'],
  'postgres': [with_postgres, '~[sqlite]'],
  'mongodb': [with_mongodb, '~[sqlite]~[postgres]~[sql]'],
}

foreach suite_name, suite_sources : suites
  # The suite with backends of its own needs the internals. The others build quicker without them.
  suite = executable(suite_name + '_test', suite_sources, override_options: unity_options,
                     cpp_args: suite_name == 'backends' or not share_engine ? [] : ['-DWEIR_SEPARATE=1'],
                     dependencies: [test_support_dep, suite_dependencies.get(suite_name, [])])
  suite_targets += {suite_name: suite}
  common = {'suite': suite_name, 'timeout': 600, 'depends': suite_programs.get(suite_name, [])}
  if suite_name in ['core', 'policies']
    test(suite_name, suite, kwargs: common)
  else
    foreach backend, how : test_backends
      is_apart = backend == 'mongodb'
      if suite_name == 'mongodb' ? is_apart : not (is_apart and suite_name == 'asio_slots')
        test(suite_name + '-' + backend, how[0], args: [suite, how[1]], env: {'WEIR_TEST_BACKEND': backend},
             kwargs: common + (is_apart ? {'suite': 'mongodb'} : {}))
      endif
    endforeach
  endif
endforeach

# Some of these run the suites above again, in other deployments.
subdir('faults/processes')
