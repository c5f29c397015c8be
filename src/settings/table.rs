//! The macro that declares the settings, and the table of them that it makes.

use super::Settings;
use crate::data::LabelColumn;
use crate::model::{Activation, Layers};
use crate::optim::{Schedule, Warmup};
use crate::task::Task;
use std::path::PathBuf;

/// One field of [`Settings`], for code that handles them all alike.
pub struct Setting {
    /// The field's name, such as `clip_norm`.
    pub name: &'static str,
    /// What it does.
    pub help: &'static str,
    /// The part of the help that it is in.
    pub heading: &'static str,
    /// What the help calls its value. It is empty for a switch.
    pub value_name: &'static str,
    pub(crate) effect: Effect,
    pub(super) get: fn(&Settings) -> Option<String>,
    pub(super) set: fn(&mut Settings, &str) -> Result<(), String>,
}

/// What a setting is to a run and to a comparison.
#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    /// It decides a run's numbers, and `--vary` can set it.
    Axis,
    /// It decides a run's numbers.
    Identity,
    /// It changes no number, or only through the contents of a file.
    Other,
}

impl Setting {
    /// `--hidden`, another way to write a dense `--model`.
    pub const HIDDEN: Self = Self {
        name: "hidden",
        help: "Widths of dense hidden layers, or `none`; 500,300 is --model 500-300",
        heading: "Training",
        value_name: "WIDTHS",
        effect: Effect::Axis,
        get: |settings| settings.model.spell(),
        set: |settings, text| {
            let widths = text.split([',', 'x']).filter(|_| text != "none");
            let widths: Result<Vec<usize>, _> = widths.map(|width| width.trim().parse()).collect();
            let widths = widths.map_err(|_| "give widths such as 50 or 500,300, or `none`")?;
            settings.model = Layers::dense(&widths).map_err(|error| error.to_string())?;
            Ok(())
        },
    };

    /// Every setting that has a flag. A problem comes first, so that the others override it.
    pub fn all() -> impl Iterator<Item = &'static Self> {
        [&Self::PROBLEM].into_iter().chain(Settings::TABLE).chain([&Self::HIDDEN])
    }

    /// Whether its flag takes no value, and turns the default around.
    pub fn is_switch(&self) -> bool {
        self.value_name.is_empty()
    }

    /// Its flag without the dashes in front, such as `clip-norm` or `no-shuffle`.
    pub fn flag(&self) -> String {
        let is_on = self.get(&Settings::default()).as_deref() == Some("true");
        format!("{}{}", if is_on { "no-" } else { "" }, self.name.replace('_', "-"))
    }

    /// Its value as it is typed. `None` if it has none.
    pub fn get(&self, settings: &Settings) -> Option<String> {
        (self.get)(settings)
    }

    /// Gives it the value that `text` spells. Fails with what is wrong in the text.
    pub fn set(&self, settings: &mut Settings, text: &str) -> Result<(), String> {
        (self.set)(settings, text)
    }
}

/// A setting's value as text.
pub trait Spelled: Sized {
    /// Whether `none` unsets it. For a count or an activation, people would mean something else.
    const TAKES_NONE: bool = false;

    fn spell(&self) -> Option<String>;
    fn read(text: &str) -> Result<Self, String>;
}

macro_rules! spelled_by_display {
    ($($type:ty $(: $takes_none:literal)?),*) => {$(
        impl Spelled for $type {
            $(const TAKES_NONE: bool = $takes_none;)?

            fn spell(&self) -> Option<String> {
                Some(self.to_string())
            }

            fn read(text: &str) -> Result<Self, String> {
                text.parse::<Self>().map_err(|cause| cause.to_string())
            }
        }
    )*};
}
spelled_by_display!(usize, u64, f64: true, bool, Layers, Activation, Task, Schedule, Warmup);

impl Spelled for PathBuf {
    fn spell(&self) -> Option<String> {
        Some(self.display().to_string())
    }

    fn read(text: &str) -> Result<Self, String> {
        Ok(text.into())
    }
}

impl Spelled for LabelColumn {
    fn spell(&self) -> Option<String> {
        Some(self.0.clone())
    }

    fn read(text: &str) -> Result<Self, String> {
        Ok(Self(text.into()))
    }
}

impl<T: Spelled> Spelled for Option<T> {
    fn spell(&self) -> Option<String> {
        self.as_ref()?.spell()
    }

    fn read(text: &str) -> Result<Self, String> {
        if T::TAKES_NONE && text == "none" { Ok(None) } else { T::read(text).map(Some) }
    }
}

/// Declares [`Settings`]. Each line is `name: type = default, value's name, effect`, and for a
/// number its range with what to say of any other value. The doc comment is the help.
macro_rules! settings {
    (
        $($heading:literal {$(
            $(#[doc = $help:literal])+ $(#[serde($($serde:tt)*)])?
            $name:ident: $type:ty = $default:expr, $value_name:literal, $effect:ident
            $(, ($range:expr, $demand:literal))?;
        )*})*
        in source $source_heading:literal {$(
            $(#[doc = $source_help:literal])+
            $source_name:ident: $source_type:ty, $source_value_name:literal, $source_effect:ident;
        )*}
    ) => {
        /// What a run is asked to do. Stored, it has every value spelled out, so a changed default
        /// leaves it as it was.
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        pub struct Settings {
            /// The optimizer.
            #[serde(flatten, serialize_with = "store_spec", deserialize_with = "restore_spec")]
            pub optim: Spec,
            $($($(#[doc = $help])+ $(#[serde($($serde)*)])? pub $name: $type,)*)*
            /// How to read [`init`](Self::init). [`starting_from`](Self::starting_from) sets both.
            #[serde(default)]
            pub arrangement: Arrangement,
            /// Where the images come from.
            #[serde(flatten)]
            pub source: Source,
        }

        impl Default for Settings {
            fn default() -> Self {
                Self {
                    optim: "adadelta".parse().expect("adadelta is a built-in rule"),
                    $($($name: $default,)*)*
                    arrangement: Arrangement::default(),
                    source: Source::default(),
                }
            }
        }

        impl Settings {
            pub(crate) const TABLE: &[Setting] = &[
                $($(settings!(@row $heading, concat!($($help),+), $name, $type, $value_name, $effect,),)*)*
                $(settings!(@row $source_heading, concat!($($source_help),+), $source_name,
                    $source_type, $source_value_name, $source_effect, source),)*
            ];

            pub(crate) fn check_ranges(&self) -> Result<()> {
                $($($(let value = table::Spelled::spell(&self.$name).and_then(|text| text.parse::<f64>().ok());
                if let Some(value) = value
                    && !(std::ops::RangeBounds::contains(&$range, &value) && value.is_finite())
                {
                    refuse!($name: "{}, so it cannot be {value}", $demand);
                })?)*)*
                Ok(())
            }
        }
    };
    (@row $heading:expr, $help:expr, $name:ident, $type:ty, $value_name:expr, $effect:ident, $($part:ident)?) => {
        Setting {
            name: stringify!($name),
            help: $help.trim_ascii(),
            heading: $heading,
            value_name: $value_name,
            effect: Effect::$effect,
            get: |settings| table::Spelled::spell(&settings$(.$part)?.$name),
            set: |settings, text| {
                <$type as table::Spelled>::read(text).map(|value| settings$(.$part)?.$name = value)
            },
        }
    };
}
pub(super) use settings;
