//! `sentsh parity`: checks that the GPU gives the same results as the CPU.

use clap::Args;
use sentsh_compute::check::TOLERANCE;
use sentsh_compute::device::{Hardware, Work};
use sentsh_runtime::text::table;
use sentsh_runtime::{Device, Result, ensure, notice};

use crate::experiment::parity;
use crate::script::print_line;

#[derive(Args)]
#[command(
    after_help = "With --device cpu it needs no GPU: the candle operations that a GPU would run are checked on the CPU."
)]
pub struct Parity {
    /// Also checks encoding and fine-tuning, with this encoder: a folder, or a model on the Hugging Face hub
    #[arg(long, value_name = "NAME")]
    encoder: Option<String>,
}

impl Parity {
    pub fn run(self, device: Device) -> Result<()> {
        let on_gpu =
            |ordinal| [false, true].map(|fused_kernels| Device::UncheckedCuda { ordinal, fused_kernels }).to_vec();
        let devices = match device {
            Device::Cpu | Device::PortableCpu => vec![Device::PortableCpu],
            Device::Auto { .. } => on_gpu(0),
            Device::Cuda { ordinal, .. } | Device::UncheckedCuda { ordinal, .. } => on_gpu(ordinal),
        };
        let backends =
            devices.iter().map(|device| Ok(device.ops(Work::Light)?.get_name())).collect::<Result<Vec<_>>>()?;
        let checks = parity::checks(self.encoder.as_deref());
        let mut header = vec!["relative error against the CPU".to_owned()];
        header.extend(backends.iter().map(ToString::to_string));
        let mut rows = vec![header];
        let mut failures = 0;
        for check in &checks {
            let mut row = vec![check.name.to_owned()];
            for (backend, outcome) in backends.iter().zip(check.errors(&devices)?) {
                match outcome {
                    Ok(error) if error <= TOLERANCE => row.push(format!("{error:.1e}")),
                    Ok(error) => {
                        failures += 1;
                        row.push(format!("FAILED {error:.1e}"));
                    }
                    Err(cause) => {
                        failures += 1;
                        notice(format!("{} ({backend}): {cause}", check.name));
                        row.push("FAILED".into());
                    }
                }
            }
            rows.push(row);
        }
        print_line(table(rows, |column| column > 0))?;
        let total = checks.len() * backends.len();
        ensure!(failures == 0, "{failures} of {total} checks failed to run or have a relative error above {TOLERANCE}");
        print_line(format!("All checks passed: no relative error is above {TOLERANCE}."))
    }
}
