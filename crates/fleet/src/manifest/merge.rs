//! Defaults, merged key by key. A list is one value: it is replaced, not extended.

use super::{Block, Conda, CudartSetting, CudartTable, Either, Loader, Map, Package, Tests, Wheel};

pub trait Merge {
    /// Takes from `defaults` whatever `self` leaves unsaid.
    fn fill_from(&mut self, defaults: &Self);
}

impl<T: Clone> Merge for Option<T> {
    fn fill_from(&mut self, defaults: &Self) {
        if self.is_none() {
            self.clone_from(defaults);
        }
    }
}

impl<T: Clone> Merge for Map<T> {
    fn fill_from(&mut self, defaults: &Self) {
        let own = std::mem::replace(self, defaults.clone());
        for (key, value) in own {
            // Replaces the key too, since it carries the position.
            let index = self.get_index_of(&key).unwrap_or(self.len());
            self.shift_remove(&key);
            self.shift_insert(index, key, value);
        }
    }
}

/// Merges each field. The pattern is exhaustive, so a new field cannot be forgotten.
macro_rules! merge_fields {
    ($type:ident: $($field:ident)*) => {
        impl Merge for $type {
            fn fill_from(&mut self, defaults: &Self) {
                let Self { $($field),* } = self;
                $($field.fill_from(&defaults.$field);)*
            }
        }
    };
}

merge_fields!(Block: env secrets drop_secrets string context build);
merge_fields!(Tests: imports commands);
merge_fields!(CudartTable: conda wheel);
merge_fields!(Loader: prefer env folder returns on_failure preload);
merge_fields!(Wheel: name path import suffix backend links run cmake excludes entry_point
    unlisted_pythons packages install_dir py_api);
merge_fields!(Conda: name recipe links run constraints build host cmake generate dialect
    shared_build compilers script env blocks settings build_string abi3 per_cuda noarch run_export ignore_run_exports
    variants tests);

pub fn per_format(setting: &CudartSetting) -> CudartTable {
    match &setting.value {
        Either::Short(both) => CudartTable { conda: Some(*both), wheel: Some(*both) },
        Either::Long(table) => table.clone(),
    }
}

fn fill_within<T: Merge + Clone>(own: &mut Option<T>, defaults: &Option<T>) {
    match (own.as_mut(), defaults) {
        (Some(own), Some(defaults)) => own.fill_from(defaults),
        _ => own.fill_from(defaults),
    }
}

impl Merge for Package {
    fn fill_from(&mut self, defaults: &Self) {
        let Self {
            kind,
            cudart,
            supplies_cudart,
            links,
            run,
            drop,
            bundled,
            vendored,
            cmake,
            license,
            summary,
            homepage,
            conda,
            wheel,
            loader,
            allow,
        } = self;
        if let (Some(own), Some(inherited)) = (cudart.as_mut(), &defaults.cudart) {
            let mut table = per_format(own);
            table.fill_from(&per_format(inherited));
            own.value = Either::Long(table);
        }
        cudart.fill_from(&defaults.cudart);
        kind.fill_from(&defaults.kind);
        supplies_cudart.fill_from(&defaults.supplies_cudart);
        links.fill_from(&defaults.links);
        run.fill_from(&defaults.run);
        drop.fill_from(&defaults.drop);
        bundled.fill_from(&defaults.bundled);
        vendored.fill_from(&defaults.vendored);
        cmake.fill_from(&defaults.cmake);
        license.fill_from(&defaults.license);
        summary.fill_from(&defaults.summary);
        homepage.fill_from(&defaults.homepage);
        fill_within(conda, &defaults.conda);
        fill_within(wheel, &defaults.wheel);
        loader.fill_from(&defaults.loader);
        allow.fill_from(&defaults.allow);
    }
}
