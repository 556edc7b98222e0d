suites += {'changes': suites.get('changes', []) + files('conditions_test.cpp', 'expressions_test.cpp', 'wire_test.cpp')}
