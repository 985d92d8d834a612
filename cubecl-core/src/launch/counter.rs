//! Numbers that move on at each replay of a recording.

use core::fmt;
use core::hash::{Hash, Hasher};

use cubecl_ir::DType;
use cubecl_runtime::launch;

use crate::launch::Launch;
use crate::lower::cube_type::Shaped;
use crate::lower::{Flow, Kind, Lowerer, Value};
use crate::{Argument, CubeType, cube};

/// A 64-bit number on the host that moves on as work is queued, such as a random generator's offset
/// or the number of a training step.
///
/// A recording keeps its scalars fixed, but not a [`Reading`]. Inside one, [`Counter::advance`]
/// leaves the counter as it is, and each replay advances it and passes the new reading.
#[derive(Clone)]
pub struct Counter(launch::Counter);

impl Counter {
    /// A counter at this value. One that is made inside a recording starts there at each replay.
    pub fn new(value: u64) -> Self {
        Self(launch::Counter::new(value))
    }

    /// The value. Inside a recording, it is what a replay that began now would see at this point.
    pub fn get(&self) -> u64 {
        self.0.get()
    }

    /// Adds `steps`, wrapping at 2^64, and gives the value from before as a launch argument.
    pub fn advance(&mut self, steps: u64) -> Reading {
        let [value, shift, unseen_by] = self.0.advance(steps).to_bits().map(split);
        Reading { value, origin: [shift, unseen_by] }
    }
}

impl PartialEq for Counter {
    fn eq(&self, other: &Self) -> bool {
        self.get() == other.get()
    }
}

impl Eq for Counter {}

impl Hash for Counter {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.get().hash(state);
    }
}

impl fmt::Debug for Counter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.get().fmt(f)
    }
}

/// The value of a [`Counter`], as a launch argument or a field of one. One from inside a recording
/// has the value of the latest replay, for as long as that recording lives.
#[cube]
#[derive(Clone, Copy, Debug)]
pub struct Reading {
    value: [u32; 2],
    /// Which recording moves it. Only the host looks at this.
    origin: [[u32; 2]; 2],
}

#[cube(builtin)]
impl Reading {
    /// The low and the high word, since not every device has `u64`.
    pub fn words(self) -> [u32; 2] {
        intrinsic!(
            |cx, args| Ok(cx.peel(args[0].clone())?.parts()[0].clone()),
            split(self.on_host().get().expect("the recording of this reading has been dropped"))
        )
    }
}

impl Reading {
    fn on_host(self) -> launch::Reading {
        let join = |[low, high]: [u32; 2]| u64::from(high) << 32 | u64::from(low);
        launch::Reading::from_bits([self.value, self.origin[0], self.origin[1]].map(join))
    }
}

fn split(value: u64) -> [u32; 2] {
    [value as u32, (value >> 32) as u32]
}

impl<M> Argument<Self, M> for Reading {
    fn bind<'a>(&'a self, name: &'static str, launch: &mut Launch<'a>) {
        launch.inner.reading(name, self.on_host());
    }

    fn declare(&self, name: &'static str, cx: &mut Lowerer) -> Flow {
        let words = [name; 2].map(|name| {
            let word = cx.ir.param(name, DType::U32);
            cx.ir.name(word, name);
            word.into()
        });
        let fields = vec![Value::node(Kind::Array, words.into()), [[0u32; 2]; 2].to_kernel(cx)?];
        Ok(Value::construct(Self::SHAPE, 0, fields))
    }
}
