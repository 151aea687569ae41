ndtune_layer(ndtune_remote SOURCES remote/*.cpp USES ndtune_base)
target_link_libraries(ndtune_remote PRIVATE httplib::httplib OpenSSL::SSL)

ndtune_layer(ndtune_recording SOURCES recording/*.cpp USES ndtune_lookup)
add_subdirectory(interposer)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(ndtune_client SHARED ${sources})
add_library(ndtune::ndtune ALIAS ndtune_client)
target_precompile_headers(ndtune_client PRIVATE resolver.h)
# The launch path crosses several files, and is measured in nanoseconds.
set_target_properties(ndtune_client PROPERTIES INTERPROCEDURAL_OPTIMIZATION_RELEASE ON)
target_include_directories(ndtune_client PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(ndtune_client PUBLIC OpenCL::OpenCL PRIVATE ndtune_remote ndtune_lookup ndtune_opencl)
# Only the C functions are exported, so nothing in here can clash with an app's own libraries.
target_link_options(ndtune_client PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
                    LINKER:--no-undefined)
set_target_properties(ndtune_client PROPERTIES OUTPUT_NAME ndtune EXPORT_NAME ndtune DEFINE_SYMBOL ""
                      VERSION 1.0.0 SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/ndtune)
write_basic_package_version_file(ndtuneConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
file(RELATIVE_PATH prefix_from_pkgconfig ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
configure_file(ndtune.pc.in ndtune.pc @ONLY)
install(TARGETS ndtune_client EXPORT ndtuneTargets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/ TYPE INCLUDE)
install(EXPORT ndtuneTargets NAMESPACE ndtune:: DESTINATION ${package_folder})
install(FILES ndtuneConfig.cmake ${CMAKE_CURRENT_BINARY_DIR}/ndtuneConfigVersion.cmake DESTINATION ${package_folder})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/ndtune.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
