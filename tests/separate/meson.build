# The real Sqlite and Postgres types, through the compiled libraries.

separate_test = executable(
  'separate_test', files('conversions_test.cpp', 'tour_test.cpp', 'views_test.cpp'), override_options: unity_options,
  dependencies: [catch_main_dep, weir_separate_dep],
)
test('separate', with_postgres, args: separate_test, suite: 'separate', timeout: 600)
