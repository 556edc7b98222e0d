suites += {'wire': suites.get('wire', []) + files('json_forms_test.cpp', 'spellings_test.cpp')}
