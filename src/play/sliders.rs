//! The controls of each optimizer, and the mistakes in the rule that is being edited.

use super::scene::{OWN_RULE, Optimizers};
use crate::error::Result;
use crate::optim::{self, Scale, Spec};
use crate::report::colours;
use serde_json::{Value, json};

pub fn of_scene(scene: &Optimizers) -> Result<Value> {
    let specs = scene.specs()?;
    let mut colours = colours(&Vec::from_iter(specs.iter().flatten())).into_iter();
    let card = |(text, spec): (&String, &optim::Result<Spec>)| {
        // The ends of a slider come from the defaults, so that they stay still while it moves.
        let bare = scene.spec(text.split(':').next().unwrap_or_default());
        let colour = spec.as_ref().ok().and_then(|_| colours.next());
        json!({ "keys": bare.as_ref().map(keys).unwrap_or_default(), "colour": colour, "error": spec.as_ref().err().map(ToString::to_string) })
    };
    let mistake = scene.spec(OWN_RULE).err().map(|error| {
        let line = if let optim::Error::RuleFile { line, .. } = &error { *line } else { None };
        json!({ "message": error.to_string(), "line": line })
    });
    Ok(
        json!({ "cards": Vec::from_iter(scene.optims.iter().zip(&specs).map(card)), "mistake": mistake }),
    )
}

/// The rate first.
fn keys(spec: &Spec) -> Vec<Value> {
    let (mut settings, ranges) = (Vec::from_iter(spec.settings()), spec.ranges());
    settings.sort_by_key(|(key, _)| (key != "lr", ranges.iter().all(|range| range.key != *key)));
    let key = |(key, value): (String, Value)| {
        let range = ranges.iter().find(|range| range.key == key);
        let takes = |text: &str| spec.with(&key, text).is_ok();
        let slider = value.as_f64().filter(|own| *own >= 0.0 && takes("0.5")).map(|own| {
            let is_share = !takes("1.5")
                || range.map_or((0.5..1.0).contains(&own), |range| range.scale == Scale::Share);
            match own {
                _ if key == "lr" => json!({ "low": 1e-5, "high": 10 }),
                _ if is_share => json!({ "share": true, "low": 1, "high": 1e-4 }),
                0.0 => json!({ "zero": true, "low": 1e-5, "high": 10 }),
                _ => json!({ "low": own / 1e3, "high": (own * 1e3).max(1.0) }),
            }
        });
        json!({ "name": key, "default": value, "slider": slider })
    };
    settings.into_iter().map(key).collect()
}
