//! Buffers and shared memory of every type, at every width and offset.

use cubecl_ir::DType::{self, F16, F32, U16, U32};
use cubecl_ir::{Atomic, Binary, Builder, Constant, Feature, Op, Position, Space, Sync, validate};
use cubecl_runtime::Error;
use cubecl_runtime::backend::{Backend, Cubes};
use cubecl_wgpu::Profile;

use crate::harness::*;

const UNITS: usize = 24;

fn types(device: &dyn Backend) -> impl Iterator<Item = DType> {
    let has_wide = device.info().supports(Feature::Float64);
    DType::ALL.iter().copied().filter(move |ty| ty.size() < 8 || has_wide)
}

/// Any bits, NaNs and subnormal numbers among them.
fn elements(ty: DType, count: usize, seed: u64) -> Vec<Constant> {
    let mut bits = random(seed);
    let shift = if ty == DType::Bool { 63 } else { 0 };
    (0..count).map(|_| Constant::from_bits(ty, bits() >> shift)).collect()
}

/// Each unit moves a line to shared memory, and then its mirror unit's line to the output, with
/// accesses of these widths.
fn mirror(ty: DType, line: usize, [load, share, fetch, store]: [usize; 4]) -> Builder {
    let mut b = builder(UNITS as u32);
    let (input, output) = (buffer(&mut b, ty, false), buffer(&mut b, ty, true));
    let shared = memory(&mut b, ty, Space::Shared { len: (UNITS * line) as u32, align: 16 }, false);
    let unit = b.position(Position::Unit);
    let other = b.binary(Binary::Sub, (UNITS as u32 - 1).into(), unit);
    let index = |b: &mut Builder, unit, width: usize, part: usize| {
        let first = b.binary(Binary::Mul, unit, ((line / width) as u32).into());
        b.binary(Binary::Add, first, (part as u32).into())
    };
    for (from, source, read, to, write) in
        [(input, unit, load, shared, share), (shared, other, fetch, output, store)]
    {
        let mut values = Vec::new();
        for part in 0..line / read {
            let index = index(&mut b, source, read, part);
            values.extend(b.load(from, index, read));
        }
        for (part, values) in values.chunks(write).enumerate() {
            let index = index(&mut b, unit, write, part);
            b.store(to, index, values);
        }
        b.emit(Op::Sync(Sync::Cube), &[], &[]);
    }
    b
}

#[test]
fn accesses_of_any_width_move_their_own_bits_and_no_others() {
    let cases = [
        (1, [1; 4]),
        (16, [16, 16, 2, 16]),
        (6, [3, 2, 6, 3]),
        (8, [2, 1, 8, 4]),
        (4, [4, 4, 1, 2]),
    ];
    for device in devices() {
        let mut rig = Rig::new(device);
        for (ty, (line, widths)) in types(device).flat_map(|ty| cases.map(|case| (ty, case))) {
            let module = rig.load(mirror(ty, line, widths).finish()).unwrap();
            // The input and output lie in one buffer, as close to its start as they may.
            let alignment = |width: usize| (1 << (width * ty.size()).trailing_zeros()).min(16);
            let bytes = UNITS * line * ty.size();
            let from = alignment(widths[0]);
            let to = (from + bytes).next_multiple_of(alignment(widths[3]));
            let mut expected = to_bytes(&elements(ty, (to + bytes + 32) / ty.size(), line as u64));
            let memory = rig.upload(&expected);
            let spans = [span(&*memory, from, bytes), span(&*memory, to, bytes)];
            rig.launch(&*module, Cubes::Direct([1; 3]), &spans, &[]);
            let mirrored: Vec<_> =
                expected[from..][..bytes].rchunks(line * ty.size()).flatten().copied().collect();
            expected[to..][..bytes].copy_from_slice(&mirrored);
            assert!(rig.download(&*memory, expected.len()) == expected, "{ty} at {widths:?}");
        }
    }
}

#[test]
fn packed_lines_move_sixteen_bytes_without_atomics() {
    for profile in [cubecl_wgpu::Profile::Baseline, cubecl_wgpu::Profile::Desktop] {
        let target = cubecl_wgpu::target(profile);
        for ty in [DType::U8, DType::Bool, DType::BF16, DType::F16] {
            let width = 16 / ty.size();
            let kernel =
                cubecl_ir::validate(mirror(ty, width, [width; 4]).finish(), target.info().features);
            let source = target.source(&kernel.unwrap()).unwrap();
            assert_eq!(source.matches("array<vec4<u32>").count(), 3, "{source}");
            assert!(!source.contains("atomic"), "{source}");
        }
    }
}

#[test]
fn scalars_arrive_whether_or_not_they_fit_the_immediates() {
    for (device, count) in devices().flat_map(|device| [(device, 1), (device, 9)]) {
        let mut rig = Rig::new(device);
        let mut b = builder(1);
        let outputs: Vec<_> =
            types(device).take(7).map(|ty| (ty, buffer(&mut b, ty, true))).collect();
        let launch = b.param("launch", U32);
        let mut scalars = vec![0];
        for &(ty, output) in &outputs {
            let values: Vec<_> = (0..count).map(|_| b.param("x", ty)).collect();
            b.store(output, launch, &values);
            // Bits beyond the type mean nothing.
            let junk = u64::MAX.checked_shl(ty.bits()).unwrap_or(0);
            scalars.extend(elements(ty, count, 3).iter().map(|x| x.bits() | junk));
        }
        let module = rig.load(b.finish()).unwrap();
        // Enough launches to fill the uniform buffer more than once.
        let launches = 1200;
        let memories: Vec<_> =
            outputs.iter().map(|_| rig.upload(&vec![0; 8 * count * launches])).collect();
        let spans: Vec<_> =
            memories.iter().map(|memory| span(&**memory, 0, 8 * count * launches)).collect();
        for launch in 0..launches {
            scalars[0] = launch as u64;
            rig.launch(&*module, Cubes::Direct([1; 3]), &spans, &scalars);
        }
        for ((ty, _), memory) in outputs.iter().zip(&memories) {
            let expected = to_bytes(&elements(*ty, count, 3)).repeat(launches);
            assert!(rig.download(&**memory, expected.len()) == expected, "{ty}");
        }
    }
}

#[test]
fn float_atomics_add_in_buffers_and_shared_memory() {
    for device in devices() {
        let mut b = builder(64);
        let total = memory(&mut b, F32, Space::Buffer { writable: true }, true);
        let shared = memory(&mut b, F32, Space::Shared { len: 1, align: 4 }, true);
        let float = |x| Constant::from_float(F32, x).into();
        b.emit(Op::Atomic(Atomic::Store, shared), &[0.into(), float(0.0)], &[]);
        b.emit(Op::Sync(Sync::Cube), &[], &[]);
        b.emit(Op::Atomic(Atomic::Add, shared), &[0.into(), float(0.5)], &[F32]);
        b.emit(Op::Sync(Sync::Cube), &[], &[]);
        let sum = b.emit(Op::Atomic(Atomic::Load, shared), &[0.into()], &[F32])[0];
        b.emit(Op::Atomic(Atomic::Add, total), &[0.into(), sum.into()], &[F32]);
        let after = Rig::new(device).run(b, 10, &[&[0; 4]]).remove(0);
        assert_eq!(after, (32f32 * 640.0).to_le_bytes());
    }
}

#[test]
fn an_argument_may_lie_beyond_the_largest_binding() {
    // The baseline's limit is small enough to go past.
    for device in devices().skip(1) {
        let mut rig = Rig::new(device);
        let limit = device.info().limits.max_binding_bytes as usize;
        let mut b = builder(1);
        let output = buffer(&mut b, U32, true);
        b.store(output, 0.into(), &[42.into()]);
        let module = rig.load(b.finish()).unwrap();
        let (large, small) = (device.allocate(limit as u64 + 1024).unwrap(), rig.upload(&[0; 4]));
        let word = span(&*large, limit + 260, 4);
        rig.launch(&*module, Cubes::Direct([1; 3]), &[word], &[]);
        rig.launch(&*module, Cubes::Direct([1; 3]), &[span(&*small, 256, 0)], &[]);
        rig.stream.copy(word, span(&*small, 0, 4)).unwrap();
        assert_eq!(words(&rig.download(&*small, 4)), [42]);
    }
}

#[test]
fn the_stated_shared_memory_is_there_for_a_kernel_that_can_panic() {
    for device in devices() {
        let kernel = |bytes: u64| {
            let mut b = builder(2);
            let shared =
                memory(&mut b, U32, Space::Shared { len: bytes as u32 / 4, align: 4 }, false);
            let unit = b.position(Position::Unit);
            b.store(shared, unit, &[unit]);
            let value = get(&mut b, shared, unit);
            let ok = b.cast(value, DType::Bool);
            b.check(ok, Vec::new(), &[]);
            b.emit(Op::Sync(Sync::Cube), &[], &[]);
            Rig::new(device).load(b.finish())
        };
        let limit = device.info().limits.max_shared_bytes;
        assert!(kernel(limit).is_ok());
        assert!(matches!(kernel(limit + 4), Err(Error::LimitExceeded { .. })));
    }
}

/// Loads a line of `f16`, and stores it turned by one place: as it is, as words, and by way of words.
fn turn_halves(width: usize) -> Builder {
    let mut b = builder(UNITS as u32);
    let input = buffer(&mut b, F16, false);
    let outputs = [F16, U32, F16].map(|ty| buffer(&mut b, ty, true));
    let unit = b.position(Position::Unit);
    let mut halves = b.load(input, unit, width).to_vec();
    halves.rotate_left(1);
    b.store(outputs[0], unit, &halves);
    let words = Vec::from_iter(halves.as_chunks::<2>().0.iter().map(|pair| {
        let [low, high] = pair.map(|half| {
            let bits = b.bitcast(half, U16);
            b.cast(bits, U32)
        });
        let high = b.binary(Binary::Shl, high, 16.into());
        b.binary(Binary::Or, low, high)
    }));
    b.store(outputs[1], unit, &words);
    let halves = Vec::from_iter((0..width).map(|index| {
        let bits = b.binary(Binary::Shr, words[index / 2], (index as u32 % 2 * 16).into());
        let bits = b.cast(bits, U16);
        b.bitcast(bits, F16)
    }));
    b.store(outputs[2], unit, &halves);
    b
}

#[test]
fn halves_keep_their_bits_in_any_place_of_a_word() {
    for (device, width) in devices().flat_map(|device| [2, 4, 8].map(|width| (device, width))) {
        let mut halves = elements(F16, UNITS * width, 1);
        let (input, zeros) = (to_bytes(&halves), vec![0; 2 * halves.len()]);
        let after = Rig::new(device).run(turn_halves(width), 1, &[&input, &zeros, &zeros, &zeros]);
        halves.chunks_mut(width).for_each(|line| line.rotate_left(1));
        assert_eq!(after[1..], vec![to_bytes(&halves); 3], "in lines of {width}");
    }
}

#[test]
fn halves_that_only_move_are_not_converted() {
    let target = cubecl_wgpu::target(Profile::Desktop);
    for width in [2, 4, 8] {
        let kernel = validate(turn_halves(width).finish(), target.info().features).unwrap();
        let source = target.source(&kernel).unwrap();
        assert!(!source.contains("f16_to_bits_"), "{source}");
    }
}
