//! From a tiled matrix product to attention on Hopper, one technique a step. `docs/ladder.md` is
//! the guide. With a step's number as its argument, the program runs that step alone.

mod attention;
mod problem;
mod product;
mod softmax;
mod step1_shared_tiles;
mod step2_register_tiles;
mod step3_mma;
mod step4_async_copies;
mod step5_wgmma;
mod step6_specialization;
mod step7_attention;
mod step8_overlap;
mod store;

use std::error::Error;

use cubecl::Feature::{self, AsyncCopy, Barriers, Mma, TensorMaps, Wgmma};
use cubecl::prelude::*;

use crate::attention::Attention;
use crate::problem::run;
use crate::product::Product;

struct Step {
    name: &'static str,
    needs: &'static [Feature],
    /// Checks the step's kernel, and on a GPU gives its TFLOP/s.
    run: fn(&ComputeClient) -> cubecl::Result<Option<f64>>,
}

const HOPPER: &[Feature] = &[Barriers, TensorMaps, Wgmma];

const STEPS: [Step; 8] = [
    Step {
        name: "tiles in shared memory",
        needs: &[],
        run: |client| {
            run(client, Product::new(client, step1_shared_tiles::TILE)?, step1_shared_tiles::launch)
        },
    },
    Step {
        name: "tiles in registers",
        needs: &[],
        run: |client| {
            run(
                client,
                Product::new(client, step2_register_tiles::TILE)?,
                step2_register_tiles::launch,
            )
        },
    },
    Step {
        name: "matrix units",
        needs: &[Mma],
        run: |client| run(client, Product::new(client, step3_mma::TILE)?, step3_mma::launch),
    },
    Step {
        name: "asynchronous copies",
        needs: &[Mma, AsyncCopy],
        run: |client| {
            run(client, Product::new(client, step3_mma::TILE)?, step4_async_copies::launch)
        },
    },
    Step {
        name: "tensor maps and warpgroups",
        needs: HOPPER,
        run: |client| run(client, Product::new(client, step5_wgmma::TILE)?, step5_wgmma::launch),
    },
    Step {
        name: "a producer and consumers",
        needs: HOPPER,
        run: |client| {
            run(
                client,
                Product::new(client, step6_specialization::TILE)?,
                step6_specialization::launch,
            )
        },
    },
    Step {
        name: "attention",
        needs: HOPPER,
        run: |client| run(client, Attention::new(client)?, step7_attention::launch),
    },
    Step {
        name: "overlapping the softmax",
        needs: HOPPER,
        run: |client| run(client, Attention::new(client)?, step8_overlap::launch),
    },
];

fn main() -> Result<(), Box<dyn Error>> {
    let all = 1..=STEPS.len();
    let numbers = match std::env::args().nth(1).map(|argument| argument.parse()) {
        None => all,
        Some(Ok(number)) if all.contains(&number) => number..=number,
        Some(_) => return Err(format!("a step is a number from 1 to {}", STEPS.len()).into()),
    };
    let client = cubecl::default_client()?;
    println!("On {}", client.info());
    for number in numbers {
        let Step { name, needs, run } = STEPS[number - 1];
        let outcome = match needs.iter().find(|&&feature| !client.info().supports(feature)) {
            Some(feature) => format!("skipped: the device lacks `{feature:?}`"),
            None => match run(&client)? {
                Some(speed) => format!("correct, {speed:5.1} TFLOP/s"),
                None => "correct".into(),
            },
        };
        println!("{number}  {name:28}{outcome}");
    }
    Ok(())
}
