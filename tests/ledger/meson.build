suites += {
  'ledger': files(
    'bad_input_test.cpp',
    'callbacks_test.cpp',
    'concurrency_test.cpp',
    'crowding_test.cpp',
    'documents_test.cpp',
    'durations_test.cpp',
    'groups_test.cpp',
    'leases_and_keys_test.cpp',
    'lent_effects_test.cpp',
    'lent_test.cpp',
    'locks_test.cpp',
    'policies_test.cpp',
    'streams_test.cpp',
    'transact_test.cpp',
  ),
}
