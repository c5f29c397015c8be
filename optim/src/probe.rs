//! Whether a rule reaches past one element. Unlike a trace, this compiles to next to nothing.

use crate::formula::{Binary, NewtonSchulz, Over, Unary};
use crate::value::{Value, operators};
use std::cell::Cell;

/// Stands for every value, and sets its cell if the rule reaches.
#[derive(Clone, Copy)]
pub struct Probe<'a>(pub &'a Cell<bool>);

impl Probe<'_> {
    #[inline]
    fn reach(self) -> Self {
        self.0.set(true);
        self
    }
}

impl Value for Probe<'_> {
    fn constant(self, _: f64) -> Self {
        self
    }

    fn unary(self, _: Unary) -> Self {
        self
    }

    fn binary(self, _: Binary, _: Self) -> Self {
        self
    }

    fn select(self, _: Self, _: Self) -> Self {
        self
    }

    fn total(self, _: Over) -> Self {
        self.reach()
    }

    fn in_hidden_matrix(self) -> Self {
        self.reach()
    }

    fn orthogonal(self) -> Self {
        self.reach()
    }

    fn newton_schulz(self, _: NewtonSchulz) -> Self {
        self.reach()
    }

    fn shape(self) -> [Self; 2] {
        [self.reach(); 2]
    }
}

operators!([] Probe<'_>);
