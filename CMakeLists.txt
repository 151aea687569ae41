cmake_minimum_required(VERSION 3.25)
project(ndtune VERSION 0.1.0 LANGUAGES C CXX)

option(NDTUNE_TESTS "Build the tests and benchmarks" OFF)
set(NDTUNE_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# One set of flags everywhere lets all targets share the precompiled headers.
add_compile_options(-fPIC -fno-semantic-interposition -Wall -Wextra -Wshadow -Wconversion
                    -Wno-missing-field-initializers)
if(NDTUNE_SANITIZE)
  add_compile_options(-fsanitize=${NDTUNE_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${NDTUNE_SANITIZE})
endif()

include(GNUInstallDirs)
include(cmake/Embed.cmake)
include(cmake/Layer.cmake)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(OpenCL REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(SQLiteCpp REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)
find_package(CLI11 REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)
# The sizes of cpp-httplib's structs depend on the flags that its library was built with.
pkg_check_modules(httplib REQUIRED IMPORTED_TARGET cpp-httplib)

add_library(ndtune_base INTERFACE)
target_include_directories(ndtune_base INTERFACE ${PROJECT_SOURCE_DIR})
target_compile_definitions(ndtune_base INTERFACE CL_TARGET_OPENCL_VERSION=120
                                                 NDTUNE_VERSION="${PROJECT_VERSION}")
target_link_libraries(ndtune_base INTERFACE nlohmann_json::nlohmann_json fmt::fmt Threads::Threads)

add_library(ndtune_headers OBJECT cmake/empty_main.cpp)
target_link_libraries(ndtune_headers PRIVATE ndtune_base)
target_precompile_headers(ndtune_headers PRIVATE <nlohmann/json.hpp> <fmt/format.h> <algorithm>
                          <chrono> <filesystem> <mutex> <set> <thread> <variant>)

add_subdirectory(tuner)
add_subdirectory(client)
add_subdirectory(server)
if(NDTUNE_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(examples)
  add_subdirectory(bench)
endif()
