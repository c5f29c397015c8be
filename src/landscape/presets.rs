//! Races that each show something.

use super::{Objective, Point, Race, Regression};
use crate::error::{Result, refuse};

/// A ready-made race.
pub struct Preset {
    /// What the command calls it.
    pub name: &'static str,
    /// What can be learned from it.
    pub shows: &'static str,
    /// None for the regression.
    function: Option<&'static str>,
    start: &'static [f64],
    runs: &'static [(&'static str, usize)],
    minima: &'static [Point],
}

impl Preset {
    /// Fails with the names that there are.
    pub fn named(name: &str) -> Result<&'static Self> {
        match PRESETS.iter().find(|preset| preset.name.eq_ignore_ascii_case(name)) {
            Some(preset) => Ok(preset),
            None => {
                let names: Vec<&str> = PRESETS.iter().map(|preset| preset.name).collect();
                refuse!("there is no preset `{name}`; there are {}", names.join(", "))
            }
        }
    }

    /// Its function, its start and its optimizers.
    pub fn race(&self) -> Result<Race> {
        let (objective, minima) = match self.function {
            Some(text) => (Objective::Function(Box::new(text.parse()?)), self.minima.to_vec()),
            None => {
                let regression = Regression::new(0, 1);
                let minima = vec![regression.best];
                (Objective::Regression(regression), minima)
            }
        };
        let runs = self
            .runs
            .iter()
            .map(|&(spec, steps)| Ok((spec.parse()?, steps)))
            .collect::<Result<_>>()?;
        Ok(Race { title: self.name.into(), objective, start: self.start.to_vec(), runs, minima })
    }
}

const BEALE: &str = "(1.5-x+x*y)^2+(2.25-x+x*y^2)^2+(2.625-x+x*y^3)^2";
const BEALE_MINIMA: &[Point] = &[[3.0, 0.5]];
const CAMEL: &str = "(4-2.1*x^2+x^4/3)*x^2+x*y+(-4+4*y^2)*y^2";
const CAMEL_MINIMA: &[Point] = &[
    [0.089_842_013_100_318, -0.712_656_403_020_740],
    [-0.089_842_013_100_318, 0.712_656_403_020_740],
];

/// Every preset.
pub const PRESETS: &[Preset] = &[
    Preset {
        name: "cosine",
        shows: "All reach π, but Adadelta takes 25 steps, Adagrad hundreds and Adam at 0.001 thousands",
        function: Some("cos(x)"),
        start: &[1.0],
        runs: &[
            ("adagrad:lr=0.1,initial_accumulator_value=0.001", 1000),
            ("adadelta:rho=0.1,eps=0.001", 100),
            ("adam:lr=0.001", 10000),
        ],
        minima: &[[std::f64::consts::PI, 0.0]],
    },
    Preset {
        name: "cubic",
        shows: "SGD, RMSprop and Adam at one rate find the local minimum; Adam is last to settle",
        function: Some("x^3-3*x^2"),
        start: &[0.5],
        runs: &[("sgd:lr=0.01", 1000), ("rmsprop:lr=0.01", 1000), ("adam:lr=0.01", 1000)],
        minima: &[[2.0, 0.0]],
    },
    Preset {
        name: "beale",
        shows: "Adam gets near first and settles; Adadelta follows, then oscillates; Adagrad becomes too slow",
        function: Some(BEALE),
        start: &[0.0, 0.0],
        runs: &[
            ("adagrad:lr=0.1,initial_accumulator_value=1", 400),
            ("adadelta:rho=0.4,eps=0.0001", 400),
            ("adam:lr=0.1,beta2=0.99", 400),
        ],
        minima: BEALE_MINIMA,
    },
    Preset {
        name: "beale-steep",
        shows: "Huge first gradients leave Adagrad stuck on the steep side; Adadelta gets near first, and oscillates",
        function: Some(BEALE),
        start: &[4.0, 3.5],
        runs: &[
            ("adagrad:lr=0.1,initial_accumulator_value=1", 1000),
            ("adadelta:rho=0.4,eps=0.0001", 1000),
            ("adam:lr=0.1,beta2=0.99", 1000),
        ],
        minima: BEALE_MINIMA,
    },
    Preset {
        name: "beale-smooth",
        shows: "With rho=0.95 Adadelta goes smoothly to the minimum, and only then starts to oscillate",
        function: Some(BEALE),
        start: &[4.0, 3.5],
        runs: &[
            ("adagrad:lr=0.1,initial_accumulator_value=1", 1000),
            ("adadelta:rho=0.95,eps=0.0001", 1000),
            ("adam:lr=0.05,beta2=0.99", 1000),
        ],
        minima: BEALE_MINIMA,
    },
    Preset {
        name: "beale-long",
        shows: "With rho=0.98 and more steps, Adadelta and Adam both end close; Adagrad is still on the steep side",
        function: Some(BEALE),
        start: &[4.0, 3.5],
        runs: &[
            ("adagrad:lr=0.1,initial_accumulator_value=1", 1500),
            ("adadelta:rho=0.98,eps=0.0001", 1000),
            ("adam:lr=0.05,beta2=0.99", 1500),
        ],
        minima: BEALE_MINIMA,
    },
    Preset {
        name: "camel",
        shows: "All three find the same global minimum; Adagrad settles, Adam circles it, Adadelta oscillates",
        function: Some(CAMEL),
        start: &[-0.5, -0.25],
        runs: &[
            ("adagrad:lr=0.1,initial_accumulator_value=1", 100),
            ("adadelta:rho=0.5,eps=0.0001", 120),
            ("adam:lr=0.1,beta2=0.99", 100),
        ],
        minima: CAMEL_MINIMA,
    },
    Preset {
        name: "camel-trap",
        shows: "Adagrad and Adam end in a local minimum; with eps=1e-8 Adadelta hardly moves",
        function: Some(CAMEL),
        start: &[1.5, -0.8],
        runs: &[
            ("adagrad:lr=0.3,initial_accumulator_value=1", 100),
            ("adadelta:rho=0.5,eps=1e-08", 120),
            ("adam:lr=0.3,beta2=0.99", 100),
        ],
        minima: CAMEL_MINIMA,
    },
    Preset {
        name: "camel-escape",
        shows: "At lr=1.2 Adam is thrown out of the local minimum and finds a global one; the others stay",
        function: Some(CAMEL),
        start: &[1.5, -0.8],
        runs: &[
            ("adagrad:lr=0.3,initial_accumulator_value=1", 100),
            ("adadelta:rho=0.5,eps=0.01", 120),
            ("adam:lr=1.2,beta2=0.99", 100),
        ],
        minima: CAMEL_MINIMA,
    },
    Preset {
        name: "bukin",
        shows: "All fall into the sharp valley and bounce across it; none follows it to the minimum",
        function: Some("100*sqrt(abs(y-0.01*x^2))+0.01*abs(x+10)"),
        start: &[-4.0, -4.0],
        runs: &[
            ("adagrad:lr=0.1,initial_accumulator_value=1", 500),
            ("adadelta:rho=0.5,eps=0.0001", 500),
            ("adam:lr=0.1,beta2=0.99", 500),
        ],
        minima: &[[-10.0, 1.0]],
    },
    Preset {
        name: "rosenbrock",
        shows: "All move slowly along the curved valley, and in 2,000 steps only Adam reaches its end",
        function: Some("(1-x)^2+100*(y-x^2)^2"),
        start: &[-1.5, 2.0],
        runs: &[
            ("sgd:lr=0.0002,momentum=0.9", 2000),
            ("adagrad:lr=0.5", 2000),
            ("rmsprop:lr=0.01", 2000),
            ("adam:lr=0.05", 2000),
        ],
        minima: &[[1.0, 1.0]],
    },
    Preset {
        name: "saddle",
        shows: "Plain SGD stops at the saddle, momentum leaves late, and the adaptive rules go round it",
        function: Some("x^2-y^2+y^4/8"),
        start: &[-2.0, 0.0001],
        runs: &[
            ("sgd:lr=0.01", 400),
            ("sgd:lr=0.01,momentum=0.9", 400),
            ("adadelta:eps=0.0001", 400),
            ("rmsprop:lr=0.02", 400),
            ("adam:lr=0.05", 400),
        ],
        minima: &[[0.0, 2.0], [0.0, -2.0]],
    },
    Preset {
        name: "regression",
        shows: "A line is fitted, one sample at a time. Adam ends near the best fit, and the others far from it",
        function: None,
        start: &[13.0, -15.0],
        runs: &[
            ("adagrad:lr=1,initial_accumulator_value=1e4", 1000),
            ("adadelta:rho=0.5,eps=1e-6", 11000),
            ("adam:lr=0.1,beta2=0.99", 1000),
        ],
        minima: &[],
    },
];
