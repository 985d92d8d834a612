//! Which weights are dropped.

use cubecl::DType::{BF16, F16, F32};
use cubecl::attention::Attention;
use cubecl::random::Generator;
use cubecl::{ComputeClient, Result, TensorHandle};
use cubecl_std::testing::{download_f64, upload_f64};

use crate::case::{Case, Side};
use crate::check::on_each_client;

#[test]
fn both_passes_follow_the_definition() {
    let case = Case { dropout: Some(0.3), ..Case::new(F16, [35, 70, 16]).causal() };
    Case { sequences: 2, ..case.clone().heads(2, 1) }.sample();
    Case { dropout: Some(1.0), ..case.clone() }.sample();
    Case { dtype: F32, dropout: Some(0.9), ..case }.sample();
}

#[test]
fn packed_queries_count_from_their_own_start() {
    let case = Case::ragged(BF16, Side::packed(&[3, 21, 9], 1), Side::packed(&[5, 37, 18], 0), 16);
    Case { dropout: Some(0.5), ..case.heads(2, 2) }.sample();
}

/// Two heads of 20 queries that weigh 32 keys equally, and values that make the weights the output.
fn transparent(client: &ComputeClient) -> Result<[TensorHandle; 3]> {
    let identity = Vec::from_iter((0..32 * 32).map(|index| f64::from(index % 33 == 0)));
    Ok([
        TensorHandle::zeros(client, F16, &[1, 2, 20, 8])?,
        TensorHandle::zeros(client, F16, &[1, 1, 32, 8])?,
        upload_f64(client, F16, &identity, &[1, 1, 32, 32])?,
    ])
}

/// For each query, a bit for each key that it kept.
fn kept(client: &ComputeClient, output: &TensorHandle) -> Result<Vec<u32>> {
    let bits = |row: &[f64]| row.iter().rfold(0, |bits, &it| bits << 1 | u32::from(it != 0.0));
    Ok(download_f64(client, output)?.chunks(32).map(bits).collect())
}

#[test]
fn stored_seeds_keep_their_meaning() {
    on_each_client(|client| {
        let [query, key, value] = &transparent(client)?;
        let generator = &mut Generator::new(42).with_offset(7);
        let output = Attention::new(query, key, value).dropout(0.5, generator).run(client)?;
        let kept = kept(client, &output)?;
        for (row, bits) in [
            (0, 0x0183_0445),
            (1, 0xdd7c_ce9a),
            (8, 0x5980_98a4),
            (19, 0xa2a6_59cd),
            (20, 0x482b_a547),
            (35, 0x2936_6ba0),
        ] {
            assert_eq!(kept[row], bits, "in row {row}");
        }
        assert_eq!(generator.offset(), 7 + 40);
        Ok(())
    });
}

#[test]
fn the_kept_rate_and_the_mean_are_right() {
    on_each_client(|client| {
        let ([query, key, value], mut generator) = (&transparent(client)?, Generator::new(1));
        for probability in [0.1, 0.75] {
            let mut weights = Vec::new();
            for _ in 0..2 {
                let call = Attention::new(query, key, value).dropout(probability, &mut generator);
                weights.extend(download_f64(client, &call.run(client)?)?);
            }
            let count = weights.len() as f64;
            weights.retain(|&weight| weight != 0.0);
            let deviation = (probability * (1.0 - probability) / count).sqrt();
            let rate = weights.len() as f64 / count;
            assert!((rate - (1.0 - probability)).abs() < 4.0 * deviation, "{rate} are kept");
            assert!(weights.iter().all(|it| (it * 32.0 * (1.0 - probability) - 1.0).abs() < 1e-3));
        }
        Ok(())
    });
}

#[test]
fn no_probability_takes_no_blocks() -> Result<()> {
    let [query, key, value] = &transparent(&cubecl::client("cpu-check")?)?;
    let mut generator = Generator::new(1);
    for probability in [0.0, -0.5, 1.5, f64::NAN] {
        _ = Attention::new(query, key, value).dropout(probability, &mut generator);
        assert_eq!(generator.offset(), 0);
    }
    Ok(())
}

#[test]
fn each_replay_drops_what_the_next_call_would() {
    on_each_client(|client| {
        let [query, key, value] = &transparent(client)?;
        let (mut generator, mut twin) = (Generator::new(3), Generator::new(3));
        let mut output = TensorHandle::zeros(client, F16, &[1, 2, 20, 32])?;
        let plain = || Attention::new(query, key, value);
        let recording = client
            .record(|client| plain().dropout(0.5, &mut generator).run_into(client, &mut output))?;
        let mut earlier = Vec::new();
        for _ in 0..3 {
            recording.replay()?;
            let replayed = kept(client, &output)?;
            assert_eq!(replayed, kept(client, &plain().dropout(0.5, &mut twin).run(client)?)?);
            assert_ne!(replayed, earlier);
            assert_eq!(generator, twin);
            earlier = replayed;
        }
        Ok(())
    });
}
