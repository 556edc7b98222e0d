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
  'separate', 'storage', 'async', 'asio',
]
  subdir(area)
endforeach

# Each backend with a fixture, and the program that gives a test its server.
test_backends = {'sqlite': find_program('env'), 'postgres': with_postgres}

foreach suite_name, suite_sources : suites
  # The suite with backends of its own needs the internals. The others build quicker without them.
  suite = executable(suite_name + '_test', suite_sources, override_options: unity_options,
                     cpp_args: suite_name == 'backends' ? [] : ['-DWEIR_SEPARATE=1'],
                     dependencies: [test_support_dep, suite_dependencies.get(suite_name, [])])
  suite_targets += {suite_name: suite}
  common = {'suite': suite_name, 'timeout': 600, 'depends': suite_programs.get(suite_name, [])}
  if suite_name in ['core', 'policies']
    test(suite_name, suite, kwargs: common)
  else
    foreach backend, runner : test_backends
      # A case that is tagged for another backend is not for this one.
      others = ''
      foreach other : test_backends.keys()
        others += other == backend ? '' : '~[@0@]'.format(other)
      endforeach
      test(suite_name + '-' + backend, runner, args: [suite, others], env: {'WEIR_TEST_BACKEND': backend},
           kwargs: common)
    endforeach
  endif
endforeach

# Some of these run the suites above again, in other deployments.
subdir('faults/processes')
