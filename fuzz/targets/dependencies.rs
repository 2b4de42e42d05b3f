#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| rapids_recipegen::fuzzing::dependencies(text));
