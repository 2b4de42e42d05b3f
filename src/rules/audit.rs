//! `audit`.

rules! {}
