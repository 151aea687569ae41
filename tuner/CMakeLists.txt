ndtune_layer(ndtune_base SOURCES base/*.cpp USES OpenSSL::Crypto)
file(RELATIVE_PATH private_folder ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/ndtune)
set_source_files_properties(base/spawn.cpp PROPERTIES COMPILE_DEFINITIONS NDTUNE_PRIVATE_FOLDER="${private_folder}")
ndtune_layer(ndtune_model SOURCES model/*.cpp USES ndtune_base)
add_subdirectory(compiler)
ndtune_layer(ndtune_lookup SOURCES lookup/*.cpp USES ndtune_model)
ndtune_layer(ndtune_exchange SOURCES exchange/*.cpp USES ndtune_lookup ndtune_compiler)
ndtune_layer(ndtune_opencl SOURCES opencl/*.cpp USES ndtune_model OpenCL::OpenCL)

ndtune_layer(ndtune_search SOURCES search/*.cpp USES ndtune_model)
target_link_libraries(ndtune_search PRIVATE Eigen3::Eigen)
# In an unoptimised build, a pragma in fmt's header breaks the intrinsics that Eigen includes.
target_compile_definitions(ndtune_search PRIVATE $<$<CONFIG:Debug>:EIGEN_DONT_VECTORIZE>)

ndtune_layer(ndtune_protocol SOURCES executor/protocol/*.cpp USES ndtune_model)
ndtune_layer(ndtune_executor SOURCES executor/*.cpp USES ndtune_protocol ndtune_search)
ndtune_layer(ndtune_worker SOURCES worker/*.cpp USES ndtune_protocol ndtune_opencl)
ndtune_embed(ndtune_worker buffer_operations ${CMAKE_CURRENT_SOURCE_DIR}
             ${CMAKE_CURRENT_SOURCE_DIR}/worker/buffer_operations.cl)

ndtune_layer(ndtune_pipeline SOURCES pipeline/*.cpp USES ndtune_search ndtune_executor ndtune_compiler)
