//! An axis: its range, its ticks, and how its numbers are written.

use crate::text::{percent, significant};

#[derive(Clone, Copy, PartialEq)]
pub enum AxisScale {
    Linear,
    Log,
    /// Linear, in whole numbers.
    Count,
    /// Linear, with fractions shown as percentages.
    Percent,
}

#[derive(Clone)]
pub struct Axis {
    pub label: String,
    pub scale: AxisScale,
    pub range: [f64; 2],
    /// Rising ticks with their labels, in place of round values.
    pub marks: Vec<(f64, String)>,
}

impl Axis {
    /// Spans the values that it can show, and `padding` of that span more at each end.
    pub fn around(
        label: &str,
        scale: AxisScale,
        values: impl IntoIterator<Item = f64>,
        padding: f64,
    ) -> Self {
        let mut axis = Self { label: label.into(), scale, range: [0.0; 2], marks: Vec::new() };
        let warped =
            values.into_iter().map(|value| axis.warp(value)).filter(|value| value.abs() < 1e300);
        let [low, high] = warped
            .map(|value| [value; 2])
            .reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])])
            .unwrap_or([0.0, 1.0]);
        let least_span = (1e-9 * high.abs()).max(1e-100);
        let margin = match scale {
            _ if high - low > least_span => padding * (high - low),
            AxisScale::Percent => 0.005,
            _ => (1e-3 * high.abs()).max(0.5),
        };
        axis.range = [low - margin, high + margin].map(|end| {
            if scale == AxisScale::Log { 10f64.powf(end.clamp(-307.0, 308.0)) } else { end }
        });
        axis
    }

    fn warp(&self, value: f64) -> f64 {
        if self.scale == AxisScale::Log { value.log10() } else { value }
    }

    /// 0 at the axis's start and 1 at its end.
    pub fn fraction(&self, value: f64) -> f64 {
        let [low, high] = self.range.map(|end| self.warp(end));
        let value = if self.scale == AxisScale::Log && value < 0.0 { 0.0 } else { value };
        (self.warp(value) - low) / (high - low)
    }

    /// At most about `most` round values, with their labels.
    pub fn ticks(&self, most: usize) -> Vec<(f64, String)> {
        let ([low, high], most) = (self.range, most.max(2));
        if !self.marks.is_empty() {
            return self.marks.iter().step_by(self.marks.len().div_ceil(most)).cloned().collect();
        }
        if self.scale == AxisScale::Log && high / low > 4.0 {
            let decades = high.log10() - low.log10();
            let multiples: &[f64] = if decades * 3.0 <= most as f64 {
                &[1.0, 2.0, 5.0]
            } else if decades * 2.0 <= most as f64 {
                &[1.0, 3.0]
            } else {
                &[1.0]
            };
            let stride = (decades / most as f64).ceil() as i32;
            let powers = (low.log10().floor() as i32..=high.log10().ceil() as i32)
                .filter(|power| power % stride == 0);
            let ticks = powers.flat_map(|power| {
                multiples.iter().map(move |multiple| multiple * 10f64.powi(power))
            });
            return ticks
                .filter(|tick| (low..=high).contains(tick))
                .map(|tick| (tick, significant(tick, 1)))
                .collect();
        }
        let least = ((high - low) / most as f64).max(if self.scale == AxisScale::Count {
            1.0
        } else {
            0.0
        });
        let power = 10f64.powf(least.log10().floor());
        let step = [1.0, 2.0, 5.0]
            .map(|multiple| multiple * power)
            .into_iter()
            .find(|&step| step >= least)
            .unwrap_or(10.0 * power);
        let decimals = |step: f64| (-(step * 1.001).log10().floor()).max(0.0) as usize;
        let label = |tick: f64| match self.scale {
            AxisScale::Percent => format!("{:.*}%", decimals(100.0 * step), 100.0 * tick),
            _ if tick != 0.0 && !(1e-5..1e6).contains(&step) => {
                format!("{tick:.*e}", decimals(step / tick.abs()))
            }
            _ => format!("{tick:.*}", decimals(step).min(5)),
        };
        let ticks = ((low / step).ceil() as i64..=(high / step).floor() as i64)
            .map(|index| index as f64 * step);
        ticks
            .filter(|&tick| self.scale != AxisScale::Percent || tick < 1.0 + 1e-9)
            .map(|tick| (tick, label(tick)))
            .collect()
    }

    pub fn format(&self, value: f64) -> String {
        if let Some((_, label)) = self.marks.iter().find(|(mark, _)| *mark == value) {
            return label.clone();
        }
        match self.scale {
            AxisScale::Percent => percent(value),
            AxisScale::Count => format!("{value}"),
            AxisScale::Linear | AxisScale::Log => significant(value, 3),
        }
    }
}
