suites += {
  'ledger': files(
    'callbacks_test.cpp',
    'concurrency_test.cpp',
    'documents_test.cpp',
    'lent_test.cpp',
    'policies_test.cpp',
    'streams_test.cpp',
  ),
}
