//! `campaign`.

rules! {}
