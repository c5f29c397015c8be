//! The options of training, which `train` and `compare` share.

use super::model::{ArrangementOptions, note_calibration};
use clap::builder::{PossibleValuesParser, ValueParser};
use clap::{Arg, ArgAction, ArgMatches, Command, ValueHint};
use gradrace::classify::{Assumptions, Orientation};
use gradrace::compare::Vary;
use gradrace::optim::Spec;
use gradrace::train::{Setting, Settings};
use gradrace::{Error, Result};

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Training")]
pub struct Training {
    /// The learning rate, for each optimizer that you did not give one
    #[arg(long, value_name = "X", allow_hyphen_values = true)]
    pub lr: Option<f64>,
    #[command(flatten)]
    typed: Typed,
    #[command(flatten)]
    arrangement: ArrangementOptions,
}

/// The settings that were typed, with their values. No flag has a default of clap's, so that a
/// stored run can supply the rest.
#[derive(Clone)]
struct Typed(Vec<(&'static Setting, String)>);

fn argument(setting: &'static Setting) -> Arg {
    let argument = Arg::new(setting.name).long(setting.flag()).help_heading(setting.heading);
    let checked =
        |text: &str| setting.set(&mut Settings::default(), text).map(|()| text.to_owned());
    let with_value =
        |parser: ValueParser| argument.clone().value_name(setting.value_name).value_parser(parser);
    match setting.value_name {
        "" => argument.action(ArgAction::SetTrue),
        "PATH" | "FILE" => with_value(checked.into()).value_hint(ValueHint::AnyPath),
        names if names.starts_with(char::is_lowercase) => {
            with_value(PossibleValuesParser::new(names.split('|')).into()).value_name("NAME")
        }
        _ => with_value(checked.into()).allow_negative_numbers(true),
    }
    .help(setting.help)
}

impl clap::Args for Typed {
    fn augment_args(command: Command) -> Command {
        command
            .args(Setting::all().map(argument))
            .mut_arg("hidden", |own| own.conflicts_with("model"))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for Typed {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let text = |setting: &Setting| match setting.is_switch() {
            true => matches
                .get_flag(setting.name)
                .then(|| (!setting.flag().starts_with("no-")).to_string()),
            false => matches.get_one(setting.name).cloned(),
        };
        Ok(Self(Setting::all().filter_map(|setting| Some((setting, text(setting)?))).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|typed| *self = typed)
    }
}

impl Typed {
    fn over(&self, mut base: Settings) -> Result<Settings> {
        self.0
            .iter()
            .try_for_each(|(setting, text)| setting.set(&mut base, text))
            .map_err(Error::Usage)?;
        Ok(base)
    }
}

impl Training {
    /// `base`, with what was typed in place of its own values. Work that has `begun` goes on reading
    /// its files as it did, and keeps what it took from the file of `--init` then.
    pub fn over(&self, base: Settings, begun: Option<&Settings>) -> Result<Settings> {
        let mut settings = self.typed.over(base)?;
        settings.source.reading = begun.map(|begun| begun.source.reading).unwrap_or_default();
        let Settings { model, activation, mean, std, .. } = self.typed.over(Settings::default())?;
        let model = Some(model).filter(|layers| !layers.is_dense());
        let assume = self.arrangement.over(Assumptions {
            model,
            activation,
            mean,
            std,
            ..Assumptions::default()
        });
        match (settings.init.clone(), begun.filter(|begun| begun.init.is_some()).cloned()) {
            (None, _) if assume.layers.is_some() || assume.orientation.is_some() => {
                Err(Error::Usage(
                    "--layers and --orientation need --init, because they say how to read its file"
                        .into(),
                ))
            }
            (None, _) => Ok(settings),
            (_, Some(Settings { model, task, activation, mean, std, mut arrangement, .. })) => {
                arrangement.layers = assume.layers.or(arrangement.layers);
                arrangement.sideways = assume
                    .orientation
                    .map_or(arrangement.sideways, |own| own == Orientation::Sideways);
                self.typed.over(Settings {
                    model,
                    task,
                    activation,
                    mean,
                    std,
                    arrangement,
                    ..settings
                })
            }
            (Some(path), None) => {
                let (settings, calibration) = settings.starting_from(&path, &assume)?;
                calibration.inspect(|calibration| note_calibration(&path, calibration));
                self.typed.over(settings)
            }
        }
    }

    /// If there are `problems`, what they could override is taken out, as axes of one value.
    pub fn parted(&self, problems: bool) -> (Self, Vec<Vary>) {
        let is_axis = |(setting, _): &(&Setting, String)| problems && setting.is_set_by_problems();
        let (axes, rest): (Vec<_>, _) = self.typed.0.iter().cloned().partition(is_axis);
        let axis = |(setting, text): (&Setting, String)| {
            let text = if setting.name == "hidden" { text.replace(',', "x") } else { text };
            Vary { key: setting.flag(), values: vec![text] }
        };
        (Self { typed: Typed(rest), ..self.clone() }, axes.into_iter().map(axis).collect())
    }
}

/// `spec` at the rate of `--lr`, if that was given.
pub fn rated(spec: Spec, lr: Option<f64>) -> Result<Spec> {
    match lr {
        Some(lr) if lr != spec.lr() && spec.names_lr() => {
            Err(Error::Usage(format!("--lr {lr} conflicts with the rate in {spec}; give only one")))
        }
        Some(lr) if lr != spec.lr() => Ok(spec.with_lr(lr)?),
        _ => Ok(spec),
    }
}

/// The end of the help of a command that takes optimizers.
pub fn spec_help(examples: &str) -> String {
    format!(
        "A SPEC is an optimizer with its settings, as in adam:lr=0.01,beta2=0.99.
These are the optimizers, with their default settings:
{}
A SPEC can also be a rule file, as in mine.rule:lr=0.01. That is an optimizer
of your own, in a few lines of text. docs/rules.md explains how to write one.

Examples:
{examples}",
        Spec::help()
    )
}
