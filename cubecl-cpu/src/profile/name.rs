//! A profile as a device's name.

use core::fmt;
use core::str::FromStr;

use cubecl_ir::Feature;
use cubecl_runtime::{Error, Result};

use super::{Preset, Profile};

const OPTIONS: &str = "webgpu, ampere, hopper, plane=none|4|8|16|32|64, units=N, shared=BYTES, \
                       cubes=N|XxYxZ, buffers=N, usize=32|64, +FEATURE, -FEATURE, finite";

impl Profile {
    fn with_option(self, option: &str) -> Option<Self> {
        if let Some(name) = option.strip_prefix(['+', '-']) {
            let named = |feature: &&Feature| format!("{feature:?}").eq_ignore_ascii_case(name);
            return Some(self.feature(*Feature::ALL.iter().find(named)?, option.starts_with('+')));
        }
        let (key, value) = option.split_once('=').unwrap_or((option, ""));
        Some(match (key.trim(), value.trim()) {
            ("0", "") => self,
            ("finite", "") => self.finite(),
            ("plane", "none") => self.plane_size(None),
            ("plane", size) => self.plane_size(Some(size.parse().ok()?)),
            ("units", units) => self.max_units_per_cube(units.parse().ok()?),
            ("shared", bytes) => self.max_shared_bytes(bytes.parse().ok()?),
            ("buffers", count) => self.max_buffers(count.parse().ok()?),
            ("usize", bits) => self.usize_bits(bits.parse().ok()?),
            ("cubes", counts) => {
                let counts = counts.split('x').map(|count| count.parse().ok());
                match counts.collect::<Option<Vec<u32>>>()?[..] {
                    [count] => self.max_cube_count([count; 3]),
                    [x, y, z] => self.max_cube_count([x, y, z]),
                    _ => return None,
                }
            }
            _ => return None,
        })
    }
}

/// Reads a device name. Letter case and spaces around its parts do not matter.
impl FromStr for Profile {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let lowercase = name.trim().to_lowercase();
        let (device, options) = lowercase.split_once(':').unwrap_or((&lowercase, "0"));
        let mut options: Vec<_> = options.split(',').map(str::trim).collect();
        let mut profile = Self::default();
        for preset in [Preset::WebGpu, Preset::Ampere, Preset::Hopper] {
            let at = options.iter().position(|&option| option == preset.name());
            if let Some(at) = at.filter(|_| profile.preset == Preset::Host) {
                options.remove(at);
                profile = preset.profile();
            }
        }
        profile.checked = device.trim() == "cpu-check";
        let is_index = matches!(options[..], [index] if index.parse::<u64>().is_ok_and(|n| n > 0));
        if is_index || !profile.checked && device.trim() != "cpu" {
            let available = vec!["cpu".into(), "cpu-check".into()];
            return Err(Error::UnknownDevice { name: name.trim().into(), available });
        }
        for option in options {
            profile = profile.with_option(option).ok_or_else(|| {
                let message = format!(
                    "cannot apply the option `{option}`; use at most one preset, and choose from: \
                     {OPTIONS}; the features are {:?}",
                    Feature::ALL
                );
                Error::invalid_argument(name.trim(), message)
            })?;
        }
        profile.validate().map(|()| profile)
    }
}

/// Writes the shortest device name that gives this profile.
impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let options = |profile: &Self| {
            let [x, y, z] = profile.cube_count;
            let plane = profile.plane_size.map_or("none".into(), |size| size.to_string());
            let mut options = vec![
                format!("plane={plane}"),
                format!("units={}", profile.units),
                format!("shared={}", profile.shared_bytes),
                format!("cubes={x}x{y}x{z}"),
                format!("buffers={}", profile.buffers),
                format!("usize={}", profile.usize_bits),
            ];
            options.extend(Feature::ALL.iter().map(|&feature| {
                format!("{}{feature:?}", if profile.features.contains(feature) { '+' } else { '-' })
            }));
            options
        };
        let (mut changes, defaults) = (options(self), options(&self.preset.profile()));
        changes.retain(|option| !defaults.contains(option));
        let preset = (self.preset != Preset::Host).then(|| self.preset.name().into());
        let finite = self.finite.then(|| "finite".into());
        f.write_str(if self.checked { "cpu-check" } else { "cpu" })?;
        for (index, option) in preset.into_iter().chain(changes).chain(finite).enumerate() {
            write!(f, "{}{option}", if index == 0 { ':' } else { ',' })?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_profiles_correspond() {
        let custom = Profile::ampere().max_cube_count([7, 8, 9]).feature(Feature::Float64, false);
        for (profile, name) in [
            (Profile::default(), "cpu"),
            (Profile::default().checked(), "cpu-check"),
            (Profile::hopper().finite(), "cpu-check:hopper,finite"),
            (Profile::default().plane_size(None).usize_bits(32), "cpu:plane=none,usize=32"),
            (custom, "cpu:ampere,cubes=7x8x9,-Float64"),
        ] {
            assert_eq!(profile.to_string(), name);
            assert_eq!(name.parse(), Ok(profile));
        }
        assert_eq!(" CPU:0 ".parse(), Ok(Profile::default()));
        assert_eq!("cpu:units=64, WebGPU".parse(), Ok(Profile::webgpu().max_units_per_cube(64)));
    }

    #[test]
    fn a_bad_name_says_what_is_wrong() {
        for (name, reason) in [
            ("cpu:1", "there is no device `cpu:1`"),
            ("cpus", "there is no device `cpus`"),
            ("cpu:plane=3", "4, 8, 16, 32 or 64"),
            ("cpu:units=2000", "1 to 1024"),
            ("cpu:volta", "`volta`"),
            ("cpu:ampere,hopper", "at most one preset"),
            ("cpu:+Warp", "Float64Math"),
            ("cpu:-int64", "usize=32"),
        ] {
            let message = name.parse::<Profile>().unwrap_err().to_string();
            assert!(message.contains(reason), "{name}: {message}");
        }
    }
}
