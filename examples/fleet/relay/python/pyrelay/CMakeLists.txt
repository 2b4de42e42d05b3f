cmake_minimum_required(VERSION 3.26)
project(pyrelay C)

find_package(Python REQUIRED COMPONENTS Interpreter Development.SABIModule)
find_library(RELAY relay REQUIRED)
find_path(RELAY_INCLUDE relay.h REQUIRED)

python_add_library(_relay MODULE module.c USE_SABI 3.11 WITH_SOABI)
target_include_directories(_relay PRIVATE ${RELAY_INCLUDE})
# auditwheel needs to see libc, which so small a module would not otherwise name.
target_link_libraries(_relay PRIVATE ${RELAY} -Wl,--no-as-needed c)

install(TARGETS _relay DESTINATION pyrelay)
