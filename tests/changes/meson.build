suites += {
  'changes': files(
    'concurrency_test.cpp', 'expiry_test.cpp', 'housekeeping_test.cpp', 'index_upkeep_test.cpp', 'indexes_test.cpp',
    'query_cost_test.cpp', 'query_test.cpp', 'shard_ids_test.cpp', 'streams_test.cpp', 'tables_test.cpp',
  ),
}
