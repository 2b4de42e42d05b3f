schema: 1
release: "1.0"
repos:
  site:
    packages:
      one: {bundled: [libone.so], wheel: {path: one}}
      several:
        bundled: [libfirst.so, libsecond.so, {file: libplugin.so, preload: false}]
        wheel: {path: several}
      versioned:
        bundled: [{file: libversioned.so, soname: libversioned.so.0}]
        wheel: {path: versioned}
      tuned:
        bundled: [libtuned.so]
        wheel: {path: tuned}
        loader: {prefer: system, env: USE_OWN, folder: native/x, returns: list, on_failure: raise}
      dotted: {bundled: [libdotted.so], wheel: {path: dotted, import: vendor.dotted}}
      middle: {links: [one], bundled: [libmiddle.so], wheel: {path: middle}}
      top: {links: [middle, dotted, one], bundled: [libtop.so], wheel: {path: top}}
      finder:
        bundled: [libfinder.so]
        wheel: {path: finder}
        loader: {preload: [{pathfinder: nvrtc}]}
      misspelt:
        bundled: [libmisspelt.so]
        wheel: {path: misspelt}
        loader: {preload: [{pathfinder: nvjitlink}]}
      shared:
        cudart: dynamic
        bundled: [libshared.so]
        wheel: {path: shared}
      bare:
        bundled: [libbare.so]
        wheel: {path: bare}
        loader:
          preload:
            - libprivate.so.1
            - {soname: libshared.so.1, global: Another library uses it without linking it.}
