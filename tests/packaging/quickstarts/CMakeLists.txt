cmake_minimum_required(VERSION 3.16)
project(quickstarts CXX)

find_package(weir 0.1 CONFIG REQUIRED COMPONENTS ${BACKENDS} ${EXTRAS})

foreach(backend IN LISTS BACKENDS)
  add_executable(${backend} ${backend}.cpp)
  target_link_libraries(${backend} PRIVATE weir::${backend}${SUFFIX})
endforeach()

if(EXTRAS)
  list(TRANSFORM EXTRAS PREPEND weir::)
  add_executable(extras extras.cpp)
  target_link_libraries(extras PRIVATE weir::sqlite${SUFFIX} ${EXTRAS})
endif()
