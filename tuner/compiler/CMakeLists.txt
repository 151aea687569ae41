# The messages, which the interposer links too, and the code that asks and uses the compiler.
ndtune_layer(ndtune_compiler_protocol SOURCES protocol/*.cpp USES ndtune_model)
ndtune_layer(ndtune_compiler SOURCES *.cpp draft/*.cpp USES ndtune_compiler_protocol)

# Sanitized builds test our other code, so they may borrow the process of a plain build.
set(NDTUNE_COMPILER_FROM "" CACHE FILEPATH "An ndtune-compiler to use in place of building one")
if(NDTUNE_COMPILER_FROM)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/private)
  file(CREATE_LINK ${NDTUNE_COMPILER_FROM} ${PROJECT_BINARY_DIR}/private/ndtune-compiler SYMBOLIC)
  return()
endif()

# Clang's CMake package fails unless every one of its tools is installed, so its files are found here.
set(NDTUNE_CLANG_ROOT "" CACHE PATH "Where Clang's libraries are, such as /usr/lib/llvm-19")
find_path(clang_headers clang/AST/ASTContext.h HINTS ${NDTUNE_CLANG_ROOT} /usr/lib/llvm-16 /usr/lib/llvm-19
          PATH_SUFFIXES include NO_CACHE REQUIRED)
file(REAL_PATH ${clang_headers} clang_headers)
cmake_path(GET clang_headers PARENT_PATH clang_root)
file(STRINGS ${clang_headers}/clang/Basic/Version.inc clang_version REGEX "define CLANG_VERSION_MAJOR ")
string(REGEX MATCH "[0-9]+" clang_version "${clang_version}")
find_library(clang_library NAMES clang-cpp HINTS ${clang_root}/lib NO_CACHE REQUIRED)
find_library(llvm_library NAMES LLVM-${clang_version} LLVM HINTS ${clang_root}/lib NO_CACHE REQUIRED)
find_path(opencl_headers opencl-c-base.h HINTS ${clang_root}/lib/clang/${clang_version}/include NO_CACHE REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS clang/*.cpp)
add_executable(ndtune-compiler ${sources})
target_include_directories(ndtune-compiler SYSTEM PRIVATE ${clang_headers})
target_link_libraries(ndtune-compiler PRIVATE ndtune_compiler_protocol ${clang_library} ${llvm_library})
target_link_options(ndtune-compiler PRIVATE LINKER:--as-needed)
ndtune_share_headers(ndtune-compiler)
ndtune_embed(ndtune-compiler coarsening ${CMAKE_CURRENT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/clang/coarsening.cl)
# The process opens no file, so Clang's declarations of OpenCL C are part of it.
ndtune_embed(ndtune-compiler opencl_headers ${opencl_headers} ${opencl_headers}/opencl-c-base.h ${opencl_headers}/opencl-c.h)
# CMake would otherwise pad the run path with an empty entry, which means the working folder.
set_target_properties(ndtune-compiler PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/private
                      BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH_USE_LINK_PATH ON)
add_dependencies(ndtune_compiler ndtune-compiler)
install(TARGETS ndtune-compiler DESTINATION ${CMAKE_INSTALL_LIBDIR}/ndtune)
