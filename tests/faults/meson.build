suites += {
  'faults': files(
    'fixtures_test.cpp', 'foreign_rows_test.cpp', 'limits_test.cpp', 'migration_test.cpp', 'model_test.cpp',
    'fixtures_2_test.cpp', 'fixtures_2_writer.cpp', 'migration_kills_test.cpp',
    'poolers_test.cpp', 'sessions_test.cpp', 'standby_test.cpp',
    'steps_test.cpp', 'storm_test.cpp', 'submitted_test.cpp', 'trouble_test.cpp',
    'sqlite_files_test.cpp', 'sqlite_lent_test.cpp', 'sqlite_log_test.cpp', 'sqlite_readers_test.cpp',
  ),
}
