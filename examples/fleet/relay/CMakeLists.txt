cmake_minimum_required(VERSION 3.26)
project(relay C)
include(cmake/cudart.cmake)

find_library(TRANSPORT transport REQUIRED)
find_path(TRANSPORT_INCLUDE transport.h REQUIRED)

add_library(relay SHARED src/relay.c)
target_include_directories(relay PRIVATE ${TRANSPORT_INCLUDE})
target_link_libraries(relay PRIVATE ${TRANSPORT})
rapids_cuda_set_runtime(relay USE_STATIC ON)

add_executable(relay-selftest src/selftest.c)
target_link_libraries(relay-selftest PRIVATE relay)

install(TARGETS relay DESTINATION lib)
install(FILES src/relay.h DESTINATION include)
install(TARGETS relay-selftest DESTINATION bin COMPONENT tests EXCLUDE_FROM_ALL)
