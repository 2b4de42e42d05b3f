cmake -S . -B build -G Ninja ${CMAKE_ARGS}
cmake --build build
cmake --install build
