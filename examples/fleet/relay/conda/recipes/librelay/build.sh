# Shared by the outputs. It installs nothing: each output's own script does that.
cmake -S . -B build -G Ninja ${CMAKE_ARGS}
cmake --build build
