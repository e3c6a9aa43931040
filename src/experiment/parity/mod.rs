//! Checks that other backends, especially those of a GPU, give the same results as the fused CPU backend.

mod primitives;

use sentsh_compute::check::{OPERATIONS, Outputs, largest_error};
use sentsh_compute::device::{Hardware, Work};
use sentsh_runtime::{Device, Result, cancel};

type Compute = Box<dyn Fn(Device) -> Result<Outputs>>;

/// One computation on fixed inputs.
pub struct Check {
    /// What it computes.
    pub name: &'static str,
    compute: Compute,
}

/// The checks of single operations and of whole models. Transformers are checked only if `encoder` names one.
pub fn checks(encoder: Option<&str>) -> Vec<Check> {
    let operations = OPERATIONS
        .map(|operation| Check::new(operation.name, move |device| Ok(operation.outputs(&device.ops(Work::Light)?)?)));
    operations.into_iter().chain(primitives::checks(encoder)).collect()
}

impl Check {
    fn new(name: &'static str, compute: impl Fn(Device) -> Result<Outputs> + 'static) -> Check {
        Check { name, compute: Box::new(compute) }
    }

    /// For each device, the largest ‖found − expected‖ / ‖expected‖ among the outputs, or the reason why it failed.
    pub fn errors(&self, devices: &[Device]) -> Result<Vec<Result<f64>>> {
        let expected = (self.compute)(Device::Cpu)?;
        let errors = devices.iter().map(|&device| largest_error(&(self.compute)(device)?, &expected)).collect();
        cancel::check()?;
        Ok(errors)
    }
}

#[cfg(test)]
mod tests {
    use sentsh_compute::check::TOLERANCE;

    use super::*;

    fn assert_parity(device: Device) {
        for check in checks(Some(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/encoders/bert"))) {
            let error = check.errors(&[device]).unwrap().remove(0);
            println!("{}: {error:?}", check.name);
            assert!(error.as_ref().is_ok_and(|&error| error <= TOLERANCE), "{}: {error:?}", check.name);
        }
    }

    #[test]
    fn the_portable_backend_agrees_on_the_cpu() {
        assert_parity(Device::PortableCpu);
    }

    /// Two implementations round differently, so an error of exactly 0 means that a function was compared with itself.
    #[test]
    fn skipgram_and_cross_entropy_are_compared_with_another_implementation() {
        for name in ["cross-entropy", "rounds of skip-gram", "skip-gram"] {
            let check = checks(None).into_iter().find(|check| check.name == name).unwrap();
            assert!(check.errors(&[Device::PortableCpu]).unwrap().remove(0).unwrap() > 0.0, "{name}");
        }
    }

    #[cfg(feature = "cuda")]
    #[test]
    #[ignore = "needs a GPU"]
    fn the_portable_backend_agrees_on_a_gpu() {
        assert_parity(Device::UncheckedCuda { ordinal: 0, fused_kernels: false });
    }

    #[cfg(feature = "cuda")]
    #[test]
    #[ignore = "needs a GPU"]
    fn the_fused_kernels_agree_on_a_gpu() {
        assert_parity(Device::UncheckedCuda { ordinal: 0, fused_kernels: true });
    }
}
