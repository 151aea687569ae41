# ndtune_layer(NAME SOURCES glob... [USES target...]) makes one layer of the design a static library.
# The test `NAME_stands_alone` is built from all of it and from what it USES, and nothing else, so a
# call against the arrows fails to link.
function(ndtune_layer name)
  cmake_parse_arguments(ARG "" "" "SOURCES;USES" ${ARGN})
  file(GLOB sources CONFIGURE_DEPENDS ${ARG_SOURCES})
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC ndtune_common ${ARG_USES})
  ndtune_share_headers(${name})
  if(NDTUNE_TESTS)
    add_executable(${name}_stands_alone ${PROJECT_SOURCE_DIR}/cmake/empty_main.cpp)
    target_link_libraries(${name}_stands_alone PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,${name}>)
    set_target_properties(${name}_stands_alone PROPERTIES RUNTIME_OUTPUT_DIRECTORY layers)
  endif()
endfunction()

# Nearly every file needs the JSON and formatting headers, which dominate its compile time.
function(ndtune_share_headers target)
  target_precompile_headers(${target} REUSE_FROM ndtune_headers)
endfunction()
