//! The plans that a row's words stand for.

use cubecl::matmul::Plan;

use crate::harness::Result;

/// Each plan with its row's name. `None` is the default.
pub fn named(
    product: &str,
    offered: &[Plan],
    words: &[&str],
) -> Result<Vec<(String, Option<Plan>)>> {
    let named = |plan: Plan| (format!("{product} / {plan}"), Some(plan));
    let mut plans = Vec::new();
    for &word in if words.is_empty() { &["default"] } else { words } {
        match word.split_once(':') {
            None if word == "default" => plans.push((product.into(), None)),
            None if word == "all" => plans.extend(offered.iter().copied().map(named)),
            None => match offered.iter().find(|plan| plan.kernel() == word) {
                Some(&plan) => plans.push((format!("{product} / {word}"), Some(plan))),
                None => eprintln!("{product} / {word}: skipped: it is not offered"),
            },
            Some((kernel, settings)) => {
                let texts = settings.split_terminator(',').fold(
                    vec![format!("{kernel}:")],
                    |texts, setting| {
                        let (key, values) = setting.split_once('=').unwrap_or((setting, ""));
                        let each = |text| {
                            values.split('|').map(move |value| format!("{text}{key}={value},"))
                        };
                        texts.into_iter().flat_map(each).collect()
                    },
                );
                for text in texts {
                    plans.push(named(text.parse()?));
                }
            }
        }
    }
    Ok(plans)
}
