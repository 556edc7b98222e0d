packaging_environment = {
  'CXX': ' '.join(cpp.cmd_array()),
  'PYTHONDONTWRITEBYTECODE': '1',
  'WEIR_BUILD_DIR': meson.project_build_root(),
  'WEIR_VERSION': meson.project_version(),
}
# These compile for a while, so they start first.
packaging = {'suite': 'packaging', 'timeout': 900, 'env': packaging_environment, 'priority': 1}

test('adoption', with_postgres, args: [python.full_path(), files('adoption_test.py'), 'Adoption'],
     depends: separate_libraries, kwargs: packaging)
test('adoption-mongodb', with_mongodb, args: [python.full_path(), files('adoption_test.py'), 'OfMongoDb'],
     kwargs: packaging + {'suite': 'mongodb'})
foreach name, arguments : {
  'quickstarts': [files('adoption_test.py'), 'Quickstarts'],
  'conan': [files('managers_test.py'), 'Conan'],
  'vcpkg': [files('managers_test.py'), 'Vcpkg'],
}
  test(name, with_mongodb, args: [with_postgres.full_path(), python.full_path(), arguments],
       depends: name == 'quickstarts' ? [] : [separate_libraries, weirctl], kwargs: packaging + {'suite': 'soak'})
endforeach
foreach name : ['headers', 'linking', 'layers', 'scripts', 'versions']
  test(name, python, args: files(name + '_test.py'), kwargs: packaging)
endforeach
test('docs', python, args: files('../../tools/check-docs'), kwargs: packaging)
