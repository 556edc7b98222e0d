suites += {'retention': files('policy_test.cpp', 'readers_test.cpp', 'maintain_test.cpp',
                              'replica_test.cpp', 'stamps_test.cpp', 'leases_test.cpp', 'notices_test.cpp',
                              'holds_test.cpp', 'last_times_test.cpp', 'turns_test.cpp')}
