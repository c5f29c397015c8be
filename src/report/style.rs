//! How an optimizer's line looks, in every picture.

use crate::optim::Spec;

/// Okabe and Ito's palette, which colour-blind readers can tell apart.
const COLOURS: [(&str, &str); 6] = [
    ("adam", "#0072b2"),
    ("adadelta", "#d55e00"),
    ("adagrad", "#009e73"),
    ("sgd", "#e69f00"),
    ("rmsprop", "#cc79a7"),
    ("adamw", "#56b4e9"),
];
const DASHES: [&str; 6] = ["none", "7 4", "1.5 4", "10 4 1.5 4", "14 6", "7 4 1.5 4 1.5 4"];
pub const INK: &str = "#222222";
pub const GREY: &str = "#777777";

#[derive(Clone, Copy, serde::Serialize)]
pub struct Style {
    pub colour: &'static str,
    pub dash: &'static str,
}

impl Style {
    pub fn new(colour: &'static str, variant: usize) -> Self {
        Self { colour, dash: DASHES[variant % DASHES.len()] }
    }

    pub fn colour_of(spec: &Spec) -> &'static str {
        COLOURS.iter().find(|(name, _)| *name == spec.name()).map_or(INK, |(_, colour)| colour)
    }

    /// The rule gives the colour. Further specs of one rule differ by their dashes.
    pub fn of_each(specs: &[&Spec]) -> Vec<Self> {
        let earlier = |index: usize| {
            specs[..index].iter().filter(|other| other.name() == specs[index].name()).count()
        };
        (0..specs.len())
            .map(|index| Self::new(Self::colour_of(specs[index]), earlier(index)))
            .collect()
    }

    pub fn stroke(self, width: f64) -> String {
        let Self { colour, dash } = self;
        format!(
            r#"fill="none" stroke="{colour}" stroke-width="{width}" stroke-dasharray="{dash}" stroke-linejoin="round""#
        )
    }
}
