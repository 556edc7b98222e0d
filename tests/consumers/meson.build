consumers_member = executable('member', 'member.cpp', dependencies: either_backend_dep)

suites += {
  'consumers': files(
    'catching_up_test.cpp', 'crowds_test.cpp', 'error_text_test.cpp', 'failures_test.cpp', 'filters_test.cpp',
    'follow_test.cpp', 'groups_test.cpp', 'processes_test.cpp', 'rebuilds_test.cpp', 'scheduled_test.cpp',
    'shards_test.cpp', 'slow_handlers_test.cpp', 'transactions_test.cpp',
  ),
}
suite_programs += {'consumers': consumers_member}
suite_dependencies += {
  'consumers': declare_dependency(compile_args: '-DWEIR_MEMBER_PROGRAM="@0@"'.format(consumers_member.full_path())),
}
