# `ndtune run` finds this relative to its own program, here and where it is installed.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(ndtune_interposer MODULE ${sources} ${PROJECT_SOURCE_DIR}/tuner/opencl/identify.cpp)
# It must bring no OpenCL loader into the app, which may have one of its own.
target_include_directories(ndtune_interposer PRIVATE ${OpenCL_INCLUDE_DIRS})
target_link_libraries(ndtune_interposer PRIVATE ndtune_recording ndtune_compiler_protocol)
ndtune_share_headers(ndtune_interposer)
target_link_options(ndtune_interposer PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
                    LINKER:--no-undefined LINKER:-Bsymbolic-functions
                    # A loader may close its layers while their thread runs.
                    LINKER:-z,nodelete)
set_target_properties(ndtune_interposer PROPERTIES DEFINE_SYMBOL "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/private)
install(TARGETS ndtune_interposer DESTINATION ${CMAKE_INSTALL_LIBDIR}/ndtune)
