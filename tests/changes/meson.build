suites += {
  'changes': files(
    'concurrency_test.cpp', 'housekeeping_test.cpp', 'shard_ids_test.cpp', 'streams_test.cpp', 'tables_test.cpp',
  ),
}
