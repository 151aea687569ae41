find_package(benchmark REQUIRED)

add_executable(client_bench client_bench.cpp)
target_link_libraries(client_bench PRIVATE ndtune::ndtune ndtune_common benchmark::benchmark)

add_executable(held_out held_out.cpp)
target_link_libraries(held_out PRIVATE ndtune_search)

add_executable(launch_cost EXCLUDE_FROM_ALL launch_cost.c)
target_link_libraries(launch_cost PRIVATE ndtune_common OpenCL::OpenCL)

add_executable(bare_handler EXCLUDE_FROM_ALL bare_handler.cpp)
target_link_libraries(bare_handler PRIVATE httplib::httplib Threads::Threads)
