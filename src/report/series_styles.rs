//! Which line is whose, alike in all of a comparison's pictures.

use super::chart::Series;
use super::pivot::distinct;
use super::style::Style;
use crate::compare::{Group, Results, Role};
use crate::optim::Spec;

/// Above this many optimizers, bands and untuned lines would hide the rest.
const FEW: usize = 6;

pub struct SeriesStyles {
    /// Each optimizer's name and style. Its untuned spec has the same colour, dashed.
    entrants: Vec<(String, Style)>,
}

impl SeriesStyles {
    pub fn of(results: &Results) -> Self {
        let all: Vec<_> =
            results.groups.iter().map(|group| (group.name.clone(), &group.spec)).collect();
        let names = distinct(all.iter().map(|(name, _)| name.clone()));
        let spec = |name: &String| all.iter().find(|(own, _)| own == name).map(|(_, spec)| *spec);
        let specs: Vec<&Spec> = names.iter().filter_map(spec).collect();
        Self { entrants: names.into_iter().zip(Style::apart(&specs, specs.len() > FEW)).collect() }
    }

    pub fn is_crowded(&self) -> bool {
        self.entrants.len() > FEW
    }

    pub fn has(&self, name: &str) -> bool {
        self.entrants.iter().any(|(own, _)| own == name)
    }

    /// A line for the optimizer called `name`.
    pub fn line(&self, name: &str, points: Vec<[f64; 2]>) -> Series {
        let place = self.entrants.iter().position(|(own, _)| own == name);
        let style = place.map_or(Style::PLAIN, |place| self.entrants[place].1);
        Series { key: 2 * place.unwrap_or(self.entrants.len()), ..Series::new(name, style, points) }
    }

    /// A line for `group`.
    pub fn line_of(&self, group: &Group, points: Vec<[f64; 2]>) -> Series {
        let (name, line) = (&group.name, self.line(&group.name, points));
        let is_untuned = group.role == Role::Default;
        Series {
            label: match group.role {
                Role::Tuned | Role::DefaultAndTuned => Role::Tuned.describe(name),
                role => role.describe(name),
            },
            style: if is_untuned { Style::new(line.style.colour, 1) } else { line.style },
            key: line.key + usize::from(is_untuned),
            ..line
        }
    }

    /// The groups of `problem` that get a line.
    pub fn shown<'a>(
        &self,
        results: &'a Results,
        problem: &str,
    ) -> impl Iterator<Item = &'a Group> {
        results.groups_of(problem).filter(|group| group.role != Role::Default || !self.is_crowded())
    }
}
