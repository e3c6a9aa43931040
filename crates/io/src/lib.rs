//! Files and downloads. Data flows one way: [`input`] gives bytes, [`format`](mod@format) reads them as a [`table`], and
//! [`write`](mod@write) writes one. [`download`] makes all network requests.

pub mod advice;
pub mod catalog;
pub mod decoding;
pub mod download;
pub mod format;
pub mod input;
pub mod names;
pub mod options;
mod packing;
pub mod table;
pub mod write;
