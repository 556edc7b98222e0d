suites += {'wire': suites.get('wire', []) + files('stored_states_test.cpp')}
