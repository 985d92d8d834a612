//! Plans as users write them.

use cubecl_runtime::{Error, Result};

/// A kernel's name and then, after a colon, any of its numbers: `tiled:m=64,n=64`.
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
