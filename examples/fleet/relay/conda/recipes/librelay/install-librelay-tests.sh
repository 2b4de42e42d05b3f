cmake --install build --prefix "${PREFIX}" --component tests
