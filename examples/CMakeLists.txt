cmake_minimum_required(VERSION 3.16)
project(ndtune_examples C CXX)

if(NOT TARGET ndtune::ndtune)
  find_package(ndtune REQUIRED)
endif()
add_compile_definitions(CL_TARGET_OPENCL_VERSION=120)

add_executable(advection advection.c)
target_link_libraries(advection PRIVATE OpenCL::OpenCL)

add_executable(saxpy_plain saxpy/plain.c)
target_link_libraries(saxpy_plain PRIVATE OpenCL::OpenCL)

add_executable(saxpy_tuned saxpy/tuned.c)
target_link_libraries(saxpy_tuned PRIVATE ndtune::ndtune)

add_executable(reduce reduce.cpp)
target_link_libraries(reduce PRIVATE ndtune::ndtune)
target_compile_features(reduce PRIVATE cxx_std_17)
