suites += {
  'backends': files(
    'backlog_test.cpp', 'commit_path_test.cpp', 'cost_test.cpp', 'emptied_test.cpp', 'lent_sessions_test.cpp',
    'native_handles_test.cpp', 'opening_test.cpp', 'own_rules_test.cpp', 'queue_marks_test.cpp', 'sets_test.cpp',
  ),
}
suite_dependencies += {'backends': cpp.find_library('SQLiteCpp')}

test('login', python, args: [files('login_test.py'), with_postgres.full_path(), weirctl], suite: 'backends', timeout: 120)
