suites += {
  'replication': files(
    'apply_test.cpp',
    'format_test.cpp',
    'handler_test.cpp',
    'prefix_test.cpp',
    'removal_test.cpp',
    'sites_test.cpp',
    'windows_test.cpp',
  ),
}
