python -m pip install --no-build-isolation --no-deps ./python/pyrelay
