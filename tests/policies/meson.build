policies_sources = files('json_codec_test.cpp', 'typed_codec_test.cpp', 'typed_agreement_test.cpp')
suites += {'policies': policies_sources + (weir_simdjson_dep.found() ? files('simdjson_test.cpp') : [])}
suite_dependencies += {'policies': weir_simdjson_dep}
