//! Entry points for the fuzzers. Not built otherwise.
