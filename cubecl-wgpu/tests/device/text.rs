//! Names and constants that WGSL would not take as they are.

use cubecl_ir::DType::{self, U32};
use cubecl_ir::{Binary, Constant, Feature, Location, Op, Position, Space, Unary, validate};
use cubecl_wgpu::Profile;

use crate::harness::*;

#[test]
fn no_name_clashes_with_wgsl_or_the_library() {
    // Every word of a shader that uses much of the language is tried as a name in that shader.
    let shader = |profile, names: &[&str]| {
        let target = cubecl_wgpu::target(profile);
        let mut b = builder(8);
        b.location = Location { file: "dir/a\n}\u{2028}é*/.rs", line: 1 };
        let has = |ty: &&DType| ty.size() < 8 || profile == Profile::Desktop;
        let ids: Vec<_> =
            DType::ALL.iter().filter(has).map(|&ty| buffer(&mut b, ty, true)).collect();
        let unit = b.position(Position::Unit);
        for name in names {
            let id = memory(&mut b, U32, Space::Shared { len: 1, align: 4 }, false);
            b.rename(id, name.to_string());
            let value = b.param(*name, U32);
            b.store(id, 0.into(), &[value]);
        }
        for id in ids {
            let [x, y] = b.load(id, unit, 2)[..] else { unreachable!() };
            let (ty, ok) = (b.type_of(x), b.cast(x, DType::Bool));
            let mut result = b.select(ok, x, y);
            b.check(ok, Vec::new(), &[y]);
            b.print(Vec::new(), &[x]);
            for op in [Unary::Erfc, Unary::Tan, Unary::Cbrt, Unary::ReverseBits] {
                if op.result(ty).is_some() {
                    result = b.unary(op, result);
                }
            }
            if target.info().supports(Feature::Planes) {
                let shuffle = Op::Plane(cubecl_ir::Plane::ShuffleXor);
                result = b.emit(shuffle, &[result, 1.into()], &[ty])[0].into();
            }
            b.store(id, unit, &[result]);
        }
        b.emit(Op::Sync(cubecl_ir::Sync::Storage), &[], &[]);
        target.source(&validate(b.finish(), target.info().features).unwrap()).unwrap()
    };
    for profile in [Profile::Baseline, Profile::Desktop] {
        let plain = shader(profile, &[]);
        let mut words: Vec<_> = plain.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
        words.sort_unstable();
        words.dedup();
        assert!(shader(profile, &words).contains("var<workgroup> guess:"));
    }
}

#[test]
fn constants_that_naga_rejects_may_stand_in_code_that_never_runs() {
    for device in devices() {
        let mut b = builder(1);
        let data = buffer(&mut b, U32, true);
        let local = memory(&mut b, U32, Space::Local { len: 2, uninit: false }, false);
        let x = get(&mut b, data, 0);
        let is_reached = b.cast(x, DType::Bool);
        let dead = |b: &mut cubecl_ir::Builder| {
            let cases = [(Binary::Div, x, 0), (Binary::Rem, 1.into(), 0), (Binary::Shl, x, 32)];
            for (op, left, right) in cases {
                let result = b.emit(Op::Binary(op), &[left, right.into()], &[U32])[0];
                b.store(local, u32::MAX.into(), &[result.into()]);
            }
            let value = get(b, local, 2);
            b.store(data, u32::MAX.into(), &[value]);
        };
        b.if_else(is_reached, dead, |b| b.store(data, 0.into(), &[5.into()]));
        assert_eq!(words(&Rig::new(device).run(b, 1, &[&[0; 4]])[0]), [5]);
    }
}

#[test]
fn extreme_constants_keep_their_bits_as_literals_and_in_tables() {
    for device in devices() {
        let has = |ty: &&DType| ty.size() < 8 || device.info().supports(Feature::Float64);
        for &ty in DType::ALL.iter().filter(has) {
            let mut values = vec![Constant::min(ty), Constant::max(ty), Constant::from_bits(ty, 1)];
            values.extend(
                [-0.0, 0.1, f64::INFINITY, -f64::INFINITY, f64::NAN]
                    .map(|x| Constant::from_float(ty, x)),
            );
            let mut b = builder(8);
            let outputs = [(); 3].map(|()| buffer(&mut b, ty, true));
            let unit = b.position(Position::Unit);
            b.store(outputs[0], 0.into(), &Vec::from_iter(values.iter().map(|&x| x.into())));
            let finite = values[..4].repeat(2);
            for (output, table) in [(outputs[1], &values), (outputs[2], &finite)] {
                let table = memory(&mut b, ty, Space::Constant(table.clone()), false);
                let entry = get(&mut b, table, unit);
                b.store(output, unit, &[entry]);
            }
            let zeros = vec![0; 8 * ty.size()];
            let after = Rig::new(device).run(b, 1, &[&zeros[..]; 3]);
            let after: Vec<_> = after.iter().map(|bytes| from_bytes(ty, bytes)).collect();
            assert_eq!(after, [values.clone(), values, finite]);
        }
    }
}
