# The benchmark: executable('weir-bench', ..., dependencies: weir_backends_dep, override_options: optimized_options + unity_options, build_by_default: false).
