include(CMakeFindDependencyMacro)
find_dependency(OpenCL)
# Found through /lib, a link to /usr/lib, the headers would be looked for in /include.
get_filename_component(_ndtune_targets "${CMAKE_CURRENT_LIST_DIR}/ndtuneTargets.cmake" REALPATH)
include("${_ndtune_targets}")
