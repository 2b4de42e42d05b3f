cmake_minimum_required(VERSION 3.24)
project(widget VERSION 1.4.0 LANGUAGES C)

find_package(CUDAToolkit REQUIRED)
add_library(widget SHARED src/widget.c)
target_link_libraries(widget PRIVATE CUDA::cudart)
install(TARGETS widget)
