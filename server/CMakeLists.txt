ndtune_layer(ndtune_store SOURCES store/*.cpp USES ndtune_exchange SQLiteCpp SQLite::SQLite3)
file(GLOB migrations CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/schema/*.sql)
ndtune_embed(ndtune_store migrations ${PROJECT_SOURCE_DIR}/schema ${migrations})

ndtune_layer(ndtune_jobs SOURCES jobs/*.cpp USES ndtune_store ndtune_pipeline ndtune_remote spdlog::spdlog)
# The daemon tunes bundled kernels in this order, and the README's first lookup is of `reduction`.
file(GLOB kernels CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/kernels/*/*)
list(PREPEND kernels ${PROJECT_SOURCE_DIR}/kernels/reduction/kernel.json)
list(REMOVE_DUPLICATES kernels)
ndtune_embed(ndtune_jobs kernels ${PROJECT_SOURCE_DIR}/kernels ${kernels})

ndtune_layer(ndtune_http SOURCES http/*.cpp USES ndtune_jobs)
target_link_libraries(ndtune_http PRIVATE httplib::httplib)
ndtune_embed(ndtune_http openapi ${PROJECT_SOURCE_DIR}/schema ${PROJECT_SOURCE_DIR}/schema/openapi.json)
file(GLOB web CONFIGURE_DEPENDS web/*)
ndtune_embed(ndtune_http web ${CMAKE_CURRENT_SOURCE_DIR}/web ${web})

ndtune_layer(ndtune_cli SOURCES cli/*.cpp USES ndtune_http ndtune_recording)
target_link_libraries(ndtune_cli PRIVATE CLI11::CLI11 PkgConfig::systemd)

add_executable(ndtune main.cpp)
target_link_libraries(ndtune PRIVATE ndtune_cli ndtune_worker)
# Workers open the OpenCL loader themselves; see tuner/worker/loader.h.
target_link_options(ndtune PRIVATE LINKER:--as-needed)
set_target_properties(ndtune PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_dependencies(ndtune ndtune_interposer)
install(TARGETS ndtune)
