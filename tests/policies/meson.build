suites += {'policies': files('json_codec_test.cpp', 'typed_codec_test.cpp', 'typed_agreement_test.cpp')}
