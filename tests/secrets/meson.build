suites += {'wire': suites.get('wire', []) + files('secret_gate_test.cpp')}
