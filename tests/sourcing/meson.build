suites += {'sourcing': files('events_test.cpp', 'aggregates_test.cpp', 'snapshots_test.cpp', 'find_test.cpp',
                             'indexing_test.cpp', 'conditions_test.cpp', 'schedule_test.cpp')}
