# weirctl = executable('weirctl', ..., dependencies: [weir_backends_dep, cli11_dep, httplib_dep], override_options: unity_options, install: install_weirctl)
