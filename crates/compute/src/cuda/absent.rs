//! Replaces the driver in a build without the `cuda` feature. Its types have no values, so no GPU can be opened.

use std::sync::Arc;

use candle_core::{Device, Tensor};
use sentsh_runtime::{Result, bail};

use super::{Argument, Grid};

pub enum Card {}

#[derive(Debug)]
pub enum Stream {}

impl Card {
    pub fn open(_ordinal: usize) -> Result<Card> {
        bail!("this build of sentsh has no CUDA support: use --device cpu, or build it with `--features cuda`")
    }

    pub fn name(&self) -> &str {
        match *self {}
    }

    pub fn identity(&self) -> String {
        match *self {}
    }

    pub fn free_memory(&self) -> Option<usize> {
        match *self {}
    }

    pub fn stream(&self) -> crate::Result<Arc<Stream>> {
        match *self {}
    }
}

impl Stream {
    pub fn device(&self) -> &Device {
        match *self {}
    }

    pub(super) unsafe fn launch(&self, _: &str, _: Grid, _: &[Argument]) -> crate::Result<()> {
        match *self {}
    }

    pub(super) fn multiply(&self, _: &Tensor, _: &Tensor, _: &Tensor, _: bool) -> candle_core::Result<()> {
        match *self {}
    }

    pub(super) fn copy_from_host(&self, _: &[u32], _: &Tensor) -> candle_core::Result<()> {
        match *self {}
    }

    pub fn copy_to_host(&self, _: &Tensor) -> candle_core::Result<Vec<f32>> {
        match *self {}
    }

    pub(super) fn clear(&self, _: &Tensor) -> candle_core::Result<()> {
        match *self {}
    }

    pub(super) fn address_of_floats(&self, _: &Tensor) -> candle_core::Result<u64> {
        match *self {}
    }
}
