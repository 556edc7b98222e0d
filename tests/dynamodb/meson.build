suites += {'changes': suites.get('changes', []) + files('wire_test.cpp')}
