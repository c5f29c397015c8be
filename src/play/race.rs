//! A race over a landscape, with all that the page draws of it.

use super::scene::{Optimizers, command};
use crate::error::{Result, refuse};
use crate::landscape::{Function, Objective, Path, Preset, Race, View};
use crate::report::{backdrop, colours, loss_picture};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const MAX_STEPS: usize = 20_000;

#[derive(Deserialize)]
pub struct Scene {
    #[serde(flatten)]
    optimizers: Optimizers,
    /// It gives the minima and the title, unless the function is another.
    preset: String,
    function: String,
    start: Vec<f64>,
    steps: usize,
    /// As `--range` takes it. If it is empty, it is fitted to the paths.
    range: String,
    /// In pixels.
    width: f64,
    /// Whether the page lacks the surface.
    surface: bool,
}

/// With its own type for the states, which are most of an answer and half as long in `f32`.
#[derive(Serialize)]
struct Run {
    #[serde(flatten)]
    rest: Value,
    states: Vec<f32>,
}

#[derive(Serialize)]
pub struct Answer {
    #[serde(flatten)]
    rest: Value,
    runs: Vec<Run>,
}

pub fn race(scene: &Scene) -> Result<Answer> {
    if !(1..=MAX_STEPS).contains(&scene.steps) {
        refuse!(steps: "must be from 1 to {MAX_STEPS} here");
    }
    let is_unchanged = |race: &Race| match &race.objective {
        Objective::Function(own) => own.text() == scene.function,
        Objective::Regression(_) => scene.function.is_empty(),
    };
    let (mut race, mut words) =
        match Preset::named(&scene.preset).and_then(Preset::race).ok().filter(is_unchanged) {
            Some(race) => (race, vec![scene.preset.clone()]),
            None => (
                Race::over(scene.function.parse::<Function>()?)?,
                vec![format!("--function={}", scene.function)],
            ),
        };
    race.start.clone_from(&scene.start);
    race.runs.clear();
    race.check_start()?;
    // One optimizer's mistake leaves the others in the race.
    let specs = scene.optimizers.specs()?;
    let mut colours = colours(&Vec::from_iter(specs.iter().flatten())).into_iter();
    let (mut paths, mut runs) = (Vec::new(), Vec::new());
    for spec in specs {
        let colour = spec.as_ref().ok().and_then(|_| colours.next());
        match spec.map_err(Into::into).and_then(|spec| race.follow(&spec, scene.steps, true)) {
            Ok(mut path) => {
                runs.push(Run {
                    rest: run(&race, &path, colour),
                    states: std::mem::take(&mut path.states),
                });
                paths.push(path);
            }
            Err(error) => {
                runs.push(Run { rest: json!({ "error": error.to_string() }), states: Vec::new() })
            }
        }
    }
    let view = if scene.range.is_empty() {
        View::fit(&race, &paths).rounded()
    } else {
        scene.range.parse()?
    };
    let start = Vec::from_iter(race.start.iter().map(f64::to_string)).join(",");
    words.insert(0, "landscape".into());
    words.extend([
        format!("--start={start}"),
        format!("--steps={}", scene.steps),
        format!("--range={view}"),
    ]);
    let width = scene.width.clamp(280.0, 1000.0);
    let rest = json!({
            "variables": race.objective.variables()[..race.start.len()],
            "range": view.to_string(),
            "surface": scene.surface.then(|| backdrop(&race, view, [width, (0.7 * width).max(330.0)])),
            "losses": (!paths.is_empty()).then(|| loss_picture(&race, &paths, [width, 230.0])),
            "command": command(words, paths.iter().map(|path| &path.optim)),
    });
    Ok(Answer { rest, runs })
}

fn run(race: &Race, path: &Path, colour: Option<&str>) -> Value {
    let states = path.optim.optimizer().state_names();
    json!({
        "label": path.optim.label(),
        "colour": colour,
        "points": Vec::from_iter(path.points.iter().flat_map(|point| &point[..race.start.len()])),
        "losses": path.losses,
        "names": ([vec!["gradient".into()], states].concat()),

        "diverged": path.diverged_at,
    })
}
