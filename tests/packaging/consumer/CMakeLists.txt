cmake_minimum_required(VERSION 3.16)
project(consumer CXX)

find_package(weir ${WEIR_VERSION} REQUIRED COMPONENTS ${BACKEND})

string(TOUPPER ${BACKEND} macro)
add_executable(${BACKEND} main.cpp)
target_compile_definitions(${BACKEND} PRIVATE USE_${macro})
target_link_libraries(${BACKEND} PRIVATE weir::${BACKEND}${SUFFIX})
