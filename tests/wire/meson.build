suites += {'wire': files('json_forms_test.cpp', 'secret_gate_test.cpp', 'spellings_test.cpp')}
