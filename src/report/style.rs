//! How an optimizer's line looks, in every picture.

use crate::optim::Spec;

/// The first six are Okabe and Ito's, which colour-blind readers can tell apart.
const COLOURS: [(&str, &str); 20] = [
    ("adam", "#0072b2"),
    ("adadelta", "#d55e00"),
    ("adagrad", "#009e73"),
    ("sgd", "#e69f00"),
    ("rmsprop", "#cc79a7"),
    ("adamw", "#56b4e9"),
    ("nadam", "#332288"),
    ("radam", "#882255"),
    ("adamax", "#999933"),
    ("lion", "#8c510a"),
    ("ademamix", "#e7298a"),
    ("schedulefree", "#00c2c7"),
    ("prodigy", "#8a4fff"),
    ("muon", "#111111"),
    ("soap", "#e41a1c"),
    ("shampoo", "#66c21e"),
    ("normuon", "#44617b"),
    ("adafactor", "#f781bf"),
    ("", "#1b5e20"),
    ("", "#999999"),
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
    pub const PLAIN: Self = Self { colour: INK, dash: DASHES[0] };

    pub fn nth_colour(index: usize) -> &'static str {
        COLOURS[index % COLOURS.len()].1
    }

    pub fn new(colour: &'static str, variant: usize) -> Self {
        Self { colour, dash: DASHES[variant % DASHES.len()] }
    }

    /// A colour for each, which is its rule's if that is free. `dashed` lines differ by that too.
    pub fn apart(specs: &[&Spec], dashed: bool) -> Vec<Self> {
        let own = |index: usize| {
            let name = specs[index].name();
            let is_first = specs[..index].iter().all(|other| other.name() != name);
            COLOURS.iter().position(|(rule, _)| is_first && *rule == name)
        };
        let owned: Vec<Option<usize>> = (0..specs.len()).map(own).collect();
        let mut free = (0..).filter(|place| !owned.contains(&Some(*place)));
        let style = |place: usize| {
            let variant = place % 3 + place / COLOURS.len();
            Self::new(Self::nth_colour(place), if dashed { variant } else { 0 })
        };
        owned.iter().filter_map(|own| own.or_else(|| free.next())).map(style).collect()
    }

    pub fn stroke(self, width: f64) -> String {
        let Self { colour, dash } = self;
        format!(
            r#"fill="none" stroke="{colour}" stroke-width="{width}" stroke-dasharray="{dash}" stroke-linejoin="round""#
        )
    }
}

/// The colour that each of `specs` has in a picture of them all.
pub(crate) fn colours(specs: &[&Spec]) -> Vec<&'static str> {
    Style::apart(specs, false).iter().map(|style| style.colour).collect()
}
