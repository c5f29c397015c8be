//! `gradrace landscape`

use super::options::{rated, spec_help};
use super::output::{note, note_diverted, say, say_json};
use gradrace::compare::Vary;
use gradrace::landscape::{Function, Objective, PRESETS, Path, Preset, Race, Regression, View};
use gradrace::optim::Spec;
use gradrace::report::{Table, significant, write_race};
use gradrace::{Error, Result, store};
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Args)]
#[command(after_help = spec_help("  gradrace landscape beale
  gradrace landscape beale --optim adam --vary lr=0.01,0.1,1
  gradrace landscape --function \"(1-x)^2 + 100*(y-x^2)^2\" --start -1.5,2"))]
pub struct Args {
    /// A ready-made example. To list them, run `gradrace landscape` alone
    preset: Option<String>,
    /// Your own function of x, or of x and y
    #[arg(long, value_name = "EXPR", allow_hyphen_values = true)]
    function: Option<String>,
    /// Where the optimizers start, as in -1.5,2
    #[arg(long, value_name = "X[,Y]", value_delimiter = ',', allow_hyphen_values = true, action = clap::ArgAction::Set)]
    start: Vec<f64>,
    /// An optimizer (see below). Give this flag once for each
    #[arg(long, value_name = "SPEC")]
    optim: Vec<Spec>,
    /// The learning rate, for each optimizer that you did not give one
    #[arg(long, value_name = "X", allow_hyphen_values = true)]
    lr: Option<f64>,
    /// Run each optimizer at each of these values of a setting, as in lr=0.01,0.1
    #[arg(long, value_name = "KEY=A,B,...")]
    vary: Vec<Vary>,
    /// Steps for each optimizer [default: the preset's, or 1000]
    #[arg(long, value_name = "N")]
    steps: Option<usize>,
    /// The part of the landscape that the pictures show [default: fitted to the paths]
    #[arg(long, value_name = "XMIN,XMAX[,YMIN,YMAX]", allow_hyphen_values = true)]
    range: Option<View>,
    /// For regression: samples in each step, from 1 (stochastic) to 1000 (batch descent) [default: 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    batch_size: Option<u16>,
    /// For regression: the seed of the samples and their order [default: 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Where to write [default: a new folder under landscapes/]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print the folder and the end of each path as one JSON object
    #[arg(long)]
    json: bool,
}

/// A path's last step with a finite value.
#[derive(serde::Serialize)]
struct Ending {
    optim: String,
    steps: usize,
    x: f64,
    y: Option<f64>,
    loss: f64,
    diverged_at: Option<usize>,
}

impl Ending {
    fn of(race: &Race, path: &Path) -> Self {
        let (steps, [x, y]) = (path.points.len() - 1, path.end());
        Self {
            optim: path.optim.label(),
            steps,
            x,
            y: (!race.is_curve()).then_some(y),
            loss: path.losses[steps],
            diverged_at: path.diverged_at,
        }
    }
}

pub fn run(args: Args) -> Result<ExitCode> {
    let preset = args.preset.as_deref().map(Preset::named).transpose();
    let preset = preset.map_err(|error| {
        Error::Usage(format!("{error}. Your own function goes after --function"))
    })?;
    let mut race = match (preset, &args.function) {
        (None, None) if std::env::args_os().len() <= 2 => {
            let rows = PRESETS
                .iter()
                .map(|preset| vec![preset.name.into(), preset.shows.into()])
                .collect();
            let header = vec!["name".into(), "what it shows".into()];
            say!("{}", Table { caption: String::new(), header, rows }.terminal());
            note!(
                "\nRun one with `gradrace landscape NAME`.\nFor your own function, give --function and --start."
            );
            return Ok(ExitCode::SUCCESS);
        }
        (None, None) => {
            return Err(Error::Usage(
                "name a preset or give --function; `gradrace landscape` lists the presets".into(),
            ));
        }
        (Some(preset), None) => preset.race()?,
        (_, Some(text)) => {
            let own = Race::over(text.parse::<Function>()?)?;
            preset.map(Preset::race).transpose()?.map_or(own.clone(), |preset| Race {
                start: preset.start,
                runs: preset.runs,
                ..own
            })
        }
    };
    override_with(&args, &mut race)?;

    let paths = race.run()?;
    let fitted = View::fit(&race, &paths);
    let view = args.range.map_or(fitted, |range| View { x: range.x, y: range.y.or(fitted.y) });
    if !args.json {
        say!("{}", endings(&race, &paths).terminal());
    }
    let folder = args.out.map_or_else(
        || {
            store::fresh_folder(
                "landscapes".as_ref(),
                preset.map_or("function", |preset| preset.name),
            )
        },
        Ok,
    )?;
    note_diverted(write_race(&race, &paths, view, &folder)?);
    if args.json {
        let endings: Vec<_> = paths.iter().map(|path| Ending::of(&race, path)).collect();
        let folder = folder.to_string_lossy();
        say_json(&serde_json::json!({ "folder": folder, "title": race.title, "endings": endings }));
    }
    note!("paths.csv, the plots and race.gif are in {}", folder.display());
    Ok(ExitCode::SUCCESS)
}

fn override_with(args: &Args, race: &mut Race) -> Result<()> {
    if !args.start.is_empty() {
        race.start.clone_from(&args.start);
    }
    if !args.optim.is_empty() {
        let steps = race.runs.iter().map(|(_, steps)| *steps).max().unwrap_or_default();
        race.runs = args.optim.iter().map(|spec| (spec.clone(), steps)).collect();
    }
    race.runs.iter_mut().for_each(|(_, steps)| *steps = args.steps.unwrap_or(*steps));
    if args.lr.is_some() && args.vary.iter().any(|axis| axis.key == "lr") {
        return Err(Error::Usage("--lr and --vary both set the rate; give only one".into()));
    }
    for (spec, _) in &mut race.runs {
        match args.lr {
            Some(lr) if args.optim.is_empty() => *spec = spec.with_lr(lr)?,
            lr => *spec = rated(spec.clone(), lr)?,
        }
    }
    args.vary.iter().try_for_each(|axis| vary(race, axis, !args.optim.is_empty()))?;
    if args.batch_size.is_some() || args.seed.is_some() {
        let Objective::Regression(_) = race.objective else {
            return Err(Error::Usage(
                "--batch-size and --seed are for the regression preset; a function has no samples"
                    .into(),
            ));
        };
        let regression =
            Regression::new(args.seed.unwrap_or(0), args.batch_size.map_or(1, usize::from));
        (race.minima, race.objective) = (vec![regression.best], Objective::Regression(regression));
    }
    Ok(())
}

/// Each optimizer that has the key runs at each value. A value that the user `typed` stays.
fn vary(race: &mut Race, Vary { key, values }: &Vary, typed: bool) -> Result<()> {
    let is_open = |spec: &Spec| {
        spec.settings().contains_key(key) && !(typed && spec.typed_keys().contains(key))
    };
    if values.is_empty() || !race.runs.iter().any(|(spec, _)| is_open(spec)) {
        return Err(Error::Usage(format!(
            "--vary {key} would change nothing: it needs values, and an optimizer that has this setting and was not given a value for it"
        )));
    }
    let mut runs = Vec::new();
    for (spec, steps) in &race.runs {
        runs.extend((!is_open(spec)).then(|| (spec.clone(), *steps)));
        for value in values.iter().filter(|_| is_open(spec)) {
            let mut own = spec.with(key, value)?;
            if own.label() != own.to_string() {
                own = own.with("name", &format!("{} {key}={value}", spec.label()))?;
            }
            runs.push((own, *steps));
        }
    }
    race.runs = runs;
    race.check_size()
}

fn endings(race: &Race, paths: &[Path]) -> Table {
    let place = |point: [f64; 2], loss: f64| {
        point[..race.start.len()]
            .iter()
            .chain([&loss])
            .map(|&number| significant(number, 6))
            .collect::<Vec<_>>()
    };
    let ending = |path: &Path| {
        let steps = path
            .diverged_at
            .map_or((path.points.len() - 1).to_string(), |step| format!("diverged at step {step}"));
        [vec![path.optim.label(), steps], place(path.end(), path.losses[path.losses.len() - 1])]
            .concat()
    };
    let minima = race.minima.iter().map(|&point| {
        [vec!["(minimum)".into(), String::new()], place(point, race.objective.value(point))]
            .concat()
    });
    Table {
        caption: format!(
            "{}, from {}",
            race.title,
            race.start.iter().map(f64::to_string).collect::<Vec<_>>().join(",")
        ),
        header: [
            &["optimizer", "steps"],
            &race.objective.variables()[..race.start.len()],
            &["loss"],
        ]
        .concat()
        .into_iter()
        .map(Into::into)
        .collect(),
        rows: paths.iter().map(ending).chain(minima).collect(),
    }
}
