cmake_minimum_required(VERSION 3.26)
project(transport C)
include(cmake/cudart.cmake)
set(CMAKE_INSTALL_RPATH "$ORIGIN")

add_library(transport SHARED src/transport.c)
target_link_libraries(transport PRIVATE dl)

add_library(transport_cuda SHARED src/plugin.c)
rapids_cuda_set_runtime(transport_cuda USE_STATIC OFF)

install(TARGETS transport transport_cuda DESTINATION lib)
install(FILES src/transport.h DESTINATION include)
