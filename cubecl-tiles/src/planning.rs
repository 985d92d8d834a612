//! What the planners of our kernel crates share. It is not API.

use cubecl_runtime::{DeviceInfo, Error, Result};

/// Why a plan cannot run, as a clause: "the device has no planes".
pub type Decline = &'static str;

/// Declines unless `holds`.
pub fn require(holds: bool, otherwise: Decline) -> Result<(), Decline> {
    if holds { Ok(()) } else { Err(otherwise) }
}

/// Declines a cube that is too large for the device.
pub fn require_room(device: &DeviceInfo, units: usize, shared: usize) -> Result<(), Decline> {
    let limits = &device.limits;
    require(units <= limits.max_units_per_cube as usize, "its cubes have too many units")?;
    require(shared as u64 <= limits.max_shared_bytes, "it needs too much shared memory")
}

/// About how many cubes run side by side at full speed.
pub fn multiprocessors(device: &DeviceInfo) -> usize {
    device.limits.multiprocessors.unwrap_or(if device.is_gpu { 64 } else { 4 }) as usize
}

/// A plan as users write it: a kernel's name and then, after a colon, any of its numbers: `tiled:m=64,n=64`.
#[derive(Clone, Copy, Debug)]
pub struct PlanText<'a> {
    text: &'a str,
    name: &'a str,
    settings: &'a str,
}

impl<'a> PlanText<'a> {
    /// Splits the text. Its faults are found by the other methods, as errors of the argument `plan`.
    pub fn new(text: &'a str) -> Self {
        let (name, settings) = text.split_once(':').unwrap_or((text, ""));
        Self { text, name, settings }
    }

    /// Which of these kernels it names.
    pub fn kernel(&self, names: &[&str]) -> Result<usize> {
        names.iter().position(|name| *name == self.name.trim()).ok_or_else(|| {
            self.refuse(format!("`{}` is none of the kernels: {}", self.name, names.join(", ")))
        })
    }

    /// Sets those of the kernel's numbers that it gives, each from 0 to 65535.
    pub fn read_numbers(&self, mut numbers: Vec<(&str, &mut usize)>) -> Result<()> {
        for setting in self.settings.split(',').filter(|setting| !setting.trim().is_empty()) {
            let (key, value) = setting.split_once('=').unwrap_or((setting, ""));
            let Some(index) = numbers.iter().position(|(name, _)| *name == key.trim()) else {
                let names = Vec::from_iter(numbers.iter().map(|(name, _)| *name)).join(", ");
                return Err(self.refuse(format!("`{key}` is none of the numbers: {names}")));
            };
            let refusal = |_| self.refuse(format!("`{key}` needs a value from 0 to 65535"));
            *numbers[index].1 = value.trim().parse::<u16>().map_err(refusal)?.into();
        }
        Ok(())
    }

    fn refuse(&self, why: String) -> Error {
        Error::invalid_argument("plan", format!("in `{}`, {why}", self.text))
    }
}
