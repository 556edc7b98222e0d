# An overlay port: `vcpkg install weir --overlay-ports=tools/vcpkg`. It packages the checkout that it is in.

get_filename_component(SOURCE_PATH "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

# On Linux, a debug program links the optimised libraries as well.
set(VCPKG_BUILD_TYPE release)
set(VCPKG_POLICY_MISMATCHED_NUMBER_OF_BINARIES enabled)
if("separate" IN_LIST FEATURES)
  vcpkg_check_linkage(ONLY_STATIC_LIBRARY)
endif()

set(options -Dtests=disabled -Dwerror=false)
macro(weir_options on off)
  foreach(feature IN ITEMS ${ARGN})
    if(feature IN_LIST FEATURES)
      list(APPEND options "-D${feature}=${on}")
    else()
      list(APPEND options "-D${feature}=${off}")
    endif()
  endforeach()
endmacro()
weir_options(enabled disabled sqlite postgres mongodb zstd simdjson asio http)
weir_options(true false separate weirctl)

vcpkg_configure_meson(SOURCE_PATH "${SOURCE_PATH}" OPTIONS ${options})
vcpkg_install_meson()

# vcpkg wants these in lib/, since they name libraries.
file(MAKE_DIRECTORY "${CURRENT_PACKAGES_DIR}/lib")
file(RENAME "${CURRENT_PACKAGES_DIR}/share/pkgconfig" "${CURRENT_PACKAGES_DIR}/lib/pkgconfig")
vcpkg_fixup_pkgconfig()

if("weirctl" IN_LIST FEATURES)
  vcpkg_copy_tools(TOOL_NAMES weirctl AUTO_CLEAN)
endif()

file(REMOVE_RECURSE "${CURRENT_PACKAGES_DIR}/share/licenses")
file(INSTALL "${CMAKE_CURRENT_LIST_DIR}/usage" DESTINATION "${CURRENT_PACKAGES_DIR}/share/${PORT}")
vcpkg_install_copyright(FILE_LIST "${SOURCE_PATH}/LICENSE")
