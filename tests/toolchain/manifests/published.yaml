# The links of the published wheels that published.rs names.
schema: 1
release: "26.10"
defaults: {cudart: static}
repos:
  wheels:
    packages:
      rapids-logger:
        cudart: none
        bundled: [librapids_logger.so]
        wheel: {path: rapids_logger}
      librmm: {links: [rapids-logger], bundled: [librmm.so], wheel: {path: librmm}}
      libkvikio:
        cudart: none
        links: [rapids-logger]
        bundled: [libkvikio.so]
        wheel: {path: libkvikio}
        loader:
          preload:
            - {soname: librt.so.1, global: An aarch64 cuFile wheel uses librt without linking it.}
            - {pathfinder: cufile}
      libucx:
        cudart: dynamic
        vendored: [libcudart.so.*]
        bundled:
          - {file: libucs.so, soname: libucs.so.0}
          - {file: libucs_signal.so, soname: libucs_signal.so.0}
          - {file: libuct.so, soname: libuct.so.0}
          - {file: libucp.so, soname: libucp.so.0}
        wheel: {path: libucx}
        loader: {folder: lib, on_failure: raise}
      libucxx: {links: [librmm, libucx], bundled: [libucxx.so], wheel: {path: libucxx}}
      librapidsmpf:
        links: [librmm, libucxx]
        bundled: [librapidsmpf.so]
        wheel: {path: librapidsmpf}
        loader: {returns: list}
