# The CMake package. It finds the headers relative to itself, so an installed tree can be moved.

package_folder = get_option('datadir') / 'cmake' / 'weir'
steps_up = []
foreach part : package_folder.split('/')
  steps_up += '..'
endforeach

minimums = {}
foreach name, version : minimum_versions
  minimums += {name.underscorify().to_upper() + '_MIN': version}
endforeach

foreach file : ['weirConfig.cmake', 'weirConfigVersion.cmake']
  configure_file(
    input: file + '.in',
    output: file,
    format: 'cmake@',
    configuration: minimums + {
      'VERSION': meson.project_version(),
      'TO_PREFIX': '/'.join(steps_up),
      'INCLUDEDIR': get_option('includedir'),
      'LIBDIR': get_option('libdir'),
      'WITH_ZSTD': zstd_dep.found() ? 'TRUE' : 'FALSE',
    },
    install_dir: package_folder,
  )
endforeach
