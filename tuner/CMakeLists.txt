ndtune_layer(ndtune_spec SOURCES spec/*.cpp USES OpenSSL::Crypto)
ndtune_embed(ndtune_spec rewriting ${CMAKE_CURRENT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/spec/rewriting.cl)
ndtune_layer(ndtune_exchange SOURCES exchange/*.cpp USES ndtune_spec)
ndtune_layer(ndtune_protocol SOURCES protocol/*.cpp USES ndtune_spec)
ndtune_layer(ndtune_opencl SOURCES opencl/*.cpp USES ndtune_spec OpenCL::OpenCL)

ndtune_layer(ndtune_worker SOURCES worker/*.cpp USES ndtune_protocol ndtune_opencl)
ndtune_embed(ndtune_worker toolkit ${CMAKE_CURRENT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/worker/toolkit.cl)

ndtune_layer(ndtune_search SOURCES search/*.cpp USES ndtune_spec)
target_link_libraries(ndtune_search PRIVATE Eigen3::Eigen)
# In an unoptimised build, a pragma in fmt's header breaks the intrinsics that Eigen includes.
target_compile_definitions(ndtune_search PRIVATE $<$<CONFIG:Debug>:EIGEN_DONT_VECTORIZE>)

ndtune_layer(ndtune_tuner SOURCES *.cpp pool/*.cpp USES ndtune_search ndtune_protocol)
