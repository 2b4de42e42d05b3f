cmake --install build --prefix "${PREFIX}"
