find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
find_program(OCLGRIND oclgrind REQUIRED)

# Logic, against a scripted device and real SQLite. It needs no OpenCL, so sanitizers see only us.
file(GLOB logic_tests CONFIGURE_DEPENDS unit/*.cpp)
add_executable(logic_test ${logic_tests})
target_link_libraries(logic_test PRIVATE ndtune_jobs GTest::gmock_main rapidcheck)
target_precompile_headers(logic_test PRIVATE support/helpers.h)
target_compile_options(logic_test PRIVATE -O0)
add_test(NAME logic COMMAND logic_test --gtest_brief=1)
set_tests_properties(logic PROPERTIES ENVIRONMENT RC_PARAMS=seed=1)

add_executable(kernels_test kernels/kernels_test.cpp kernels/rewriting_test.cpp kernels/host_run.cpp)
target_link_libraries(kernels_test PRIVATE ndtune_compiler ndtune_opencl GTest::gtest_main)
target_compile_definitions(kernels_test PRIVATE KERNELS_FOLDER="${PROJECT_SOURCE_DIR}/kernels")
add_test(NAME kernels COMMAND kernels_test --gtest_brief=1)
add_test(NAME kernels_under_oclgrind
         COMMAND ${OCLGRIND} --data-races --uniform-writes --check-api $<TARGET_FILE:kernels_test> --gtest_brief=1)
set_tests_properties(kernels_under_oclgrind PROPERTIES FAIL_REGULAR_EXPRESSION "Kernel:|Oclgrind|OCLGRIND")

add_library(driver_shim MODULE support/driver_shim.cpp)
target_link_libraries(driver_shim PRIVATE ndtune_common)
add_library(host_shim MODULE support/host_shim.cpp)
target_link_libraries(host_shim PRIVATE ndtune_common)
add_library(crashing_driver MODULE support/crashing_driver.cpp)
# Its test builds this by itself. The target tells clang-tidy that it is C.
add_library(without_icd OBJECT system/apps/without_icd.c)

add_executable(client_test client/client_test.cpp support/driver_shim.cpp ${PROJECT_SOURCE_DIR}/server/http/listener.cpp)
target_link_libraries(client_test PRIVATE ndtune::ndtune ndtune_opencl ndtune_remote ndtune_lookup ndtune_compiler spdlog::spdlog
                                          GTest::gmock_main rapidcheck)
target_compile_options(client_test PRIVATE -O0)
add_test(NAME client COMMAND client_test --gtest_brief=1)

# Only scripts/fuzz builds this, with Clang.
add_executable(fuzz_parsers EXCLUDE_FROM_ALL fuzz/parsers.cpp)
target_link_libraries(fuzz_parsers PRIVATE ndtune_lookup)
target_link_options(fuzz_parsers PRIVATE -fsanitize=fuzzer)
