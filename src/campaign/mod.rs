//! `campaign`.
