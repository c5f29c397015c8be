//! What a set of images is like, and whether other images are like them.

use super::class_means::{ClassMeans, Sketch};
use super::images::spread;
use super::measures::{extremes, reach, roughness};
use super::{Form, Images, Normalization, Silhouette, Turn, border, chance_accuracy, quantile};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Something about an image that training images agree on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Measure {
    /// The logarithm of the number of shades from the darkest pixel to the lightest.
    Contrast,
    /// The border's shade, from 0 to 255.
    Ground,
    /// The mean shade.
    Brightness,
    Roughness,
    /// As in [`Form`].
    Extent,
    /// The same with the faintest pixels, which noise may widen but nothing narrows.
    Reach,
    /// How far the centre of mass is from the form's, as a share of the side.
    OffCentre,
    /// The correlation with the nearest class's sketch.
    Likeness,
}

/// How far past the training images a measure may go.
#[derive(Clone, Copy, PartialEq)]
enum Leeway {
    /// As far as more images from the same source would.
    Slight,
    /// Until it is nothing like them.
    Wide,
}

impl Measure {
    /// The room below and above the training images' values. `shades` is their usual contrast.
    fn room(self, leeway: Leeway, shades: f32) -> [f32; 2] {
        let any = f32::INFINITY;
        match (self, leeway) {
            (Self::Contrast, Leeway::Slight) => [0.4, 0.4],
            (Self::Contrast, Leeway::Wide) => [1.0, 1.0],
            (Self::Ground, Leeway::Slight) => [shades / 32.0; 2],
            (Self::Ground | Self::Brightness, _) => [shades / 6.0; 2],
            (Self::Roughness, _) => [any, 0.25],
            (Self::Extent, Leeway::Slight) => [0.25, 0.02],
            (Self::Extent, Leeway::Wide) => [any, 0.16],
            (Self::Reach, _) => [0.12, any],
            (Self::OffCentre, Leeway::Slight) => [any, 0.01],
            (Self::OffCentre, Leeway::Wide) => [any, 0.1],
            (Self::Likeness, _) => [0.15, any],
        }
    }

    fn complaint(self, value: f32, [low, high]: [f32; 2]) -> String {
        let against = |what: &str, shown: &dyn Fn(f32) -> f32, unit: &str| {
            let [value, low, high] = [value, low, high].map(|value| shown(value).round() + 0.0);
            let usual = if low == high { format!("{low}") } else { format!("{low} to {high}") };
            format!("{what} {value}{unit}, against {usual}{unit} in training")
        };
        match self {
            Self::Contrast if value == 0.0 => "there is only one shade, so it is blank".into(),
            Self::Contrast => against("the shades span", &|value| value.exp() - 1.0, ""),
            Self::Ground => against("the background's shade is", &|value| value, ""),
            Self::Brightness => against("the mean shade is", &|value| value, ""),
            Self::Roughness => "the pixels are noise, or out of order".into(),
            Self::Extent | Self::Reach => {
                against("what is shown spans", &|value| 100.0 * value, "%")
            }
            Self::OffCentre => "what is shown is off centre".into(),
            Self::Likeness => "what is shown resembles no class".into(),
        }
    }
}

/// What training images are like, from a sample of them. It holds no single image.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    /// How things stand in the images, if they are things on a plain ground.
    pub form: Option<Form>,
    /// The usual number of shades from an image's darkest pixel to its lightest.
    pub shades: u8,
    /// The images in the sample.
    count: usize,
    /// For each measure, the values that 98% of the sample lie between.
    spans: BTreeMap<Measure, [f32; 2]>,
    sketches: ClassMeans,
    /// The share of the sample that is nearest to the sketch of its own class.
    sketch_accuracy: f32,
}

impl Profile {
    /// The images that are looked at, however many there are.
    pub const SAMPLE: usize = 400;

    /// Of the first `count` of labelled `images`.
    ///
    /// # Panics
    /// If there are fewer labels than that.
    pub fn of(images: &Images, count: usize) -> Self {
        let mut classes = vec![Vec::new(); 256];
        for (row, &label) in images.labels[..count].iter().enumerate() {
            classes[usize::from(label)].push(row);
        }
        classes.retain(|rows| !rows.is_empty());
        let each = (Self::SAMPLE / classes.len().max(1)).max(16);
        let sample = images
            .select(classes.iter().flat_map(|rows| spread(rows.len(), each).map(|at| rows[at])));
        let pixels = || sample.pixels.chunks_exact(sample.area());

        let (sketches, nearest) = ClassMeans::of(&sample);
        let right = nearest.iter().zip(&sample.labels).filter(|(found, own)| found.label == **own);
        let mut profile = Self {
            form: Form::of(&sample),
            shades: quantile(pixels().map(extremes).map(|[low, high]| high - low), 0.9),
            count: sample.count(),
            spans: BTreeMap::new(),
            sketches: ClassMeans::default(),
            sketch_accuracy: right.count() as f32 / sample.count().max(1) as f32,
        };
        let mut values: BTreeMap<Measure, Vec<f32>> = BTreeMap::new();
        let measured = pixels().flat_map(|image| profile.measures(image, sample.size));
        for (measure, value) in
            measured.chain(nearest.iter().map(|own| (Measure::Likeness, own.likeness)))
        {
            values.entry(measure).or_default().push(value);
        }
        // Rounded, so that the last bit of a logarithm does not reach the model's file.
        let span = |values: &[f32]| {
            [0.01, 0.99].map(|share| (quantile(values.to_vec(), share) * 1e3).round() / 1e3)
        };
        profile.spans = values.iter().map(|(&measure, values)| (measure, span(values))).collect();
        Self { sketches, ..profile }
    }

    /// What little the pixels' mean and deviation tell.
    pub fn implied_by(normalization: Normalization) -> Self {
        let form = Form::implied_by(normalization);
        let [mean, std] = [normalization.mean, normalization.std].map(|share| 255.0 * share as f32);
        let shades = form.map_or(255, |form| form.levels.contrast());
        let contrast = (1.0 + f32::from(shades)).ln();
        let spans = match form {
            Some(form) => vec![
                (Measure::Ground, [form.levels.ground.into(); 2]),
                (Measure::Contrast, [contrast - 0.3, contrast]),
            ],
            None => vec![(Measure::Brightness, [mean - std / 2.0, mean + std / 2.0])],
        };
        let (spans, sketches) = (spans.into_iter().collect(), ClassMeans::default());
        Self { form, shades, count: Self::SAMPLE, spans, sketches, sketch_accuracy: 0.0 }
    }

    /// Whether a stored profile makes sense for images of this size.
    pub(crate) fn is_sound(&self, size: [usize; 2]) -> bool {
        self.sketches.fit(size) && self.form.is_none_or(|form| form.is_sound())
    }

    /// Whether it knows the size and the place that things have in the images.
    pub(crate) fn knows_framing(&self) -> bool {
        self.spans.contains_key(&Measure::Extent)
    }

    fn measures(&self, image: &[u8], size: [usize; 2]) -> Vec<(Measure, f32)> {
        let [darkest, lightest] = extremes(image);
        // What stands on a plain ground may cover most of the border.
        let share = self
            .form
            .map_or(0.5, |form| if form.levels.ink > form.levels.ground { 0.15 } else { 0.85 });
        let sum: u64 = image.iter().map(|&pixel| u64::from(pixel)).sum();
        let mut values = vec![
            (Measure::Contrast, f32::from(lightest - darkest).ln_1p()),
            (Measure::Ground, quantile(border(image, size), share).into()),
            (Measure::Brightness, sum as f32 / image.len() as f32),
            (Measure::Roughness, roughness(image, size[1])),
        ];
        if let Some(form) = self.form {
            let shape = Silhouette::of(image, size, form.levels);
            let off = |axis: usize| {
                ((shape.centre[axis] + 0.5) / size[axis] as f32 - form.centre[axis]).abs()
            };
            let share = |pixels: usize| pixels as f32 / size[0].min(size[1]) as f32;
            values.push((Measure::Extent, share(shape.long_side())));
            values.push((Measure::Reach, share(reach(image, size[1], form.levels))));
            values.push((Measure::OffCentre, off(0).max(off(1))));
        }
        if self.sketches.count() > 0 {
            let nearest = self.sketches.nearest(&Sketch::of(image, size));
            values.extend(nearest.map(|nearest| (Measure::Likeness, nearest.likeness)));
        }
        values
    }

    /// The first of `values` that is past its span by more than its room and `spans` times the span.
    fn outlier(
        &self,
        values: &[(Measure, f32)],
        leeway: Leeway,
        spans: f32,
    ) -> Option<(Measure, String)> {
        // A small sample has seen less of what there is.
        let doubt = (100.0 / self.count.max(1) as f32).sqrt().max(1.0);
        values.iter().find_map(|&(measure, value)| {
            let [low, high] = *self.spans.get(&measure)?;
            let [below, above] = measure
                .room(leeway, self.shades.into())
                .map(|room| doubt * (room + spans * (high - low)));
            let is_out = value < low - below || value > high + above;
            is_out.then(|| (measure, measure.complaint(value, [low, high])))
        })
    }

    /// Whether `image` could be one more training image, as it stands.
    pub fn is_usual(&self, image: &[u8], size: [usize; 2]) -> bool {
        let is_written = self.form.is_some_and(|form| form.strokes.is_some());
        let leeway = if is_written { Leeway::Slight } else { Leeway::Wide };
        self.outlier(&self.measures(image, size), leeway, 0.6).is_none()
    }

    /// Why `image`, of the training images' size, is nothing like them.
    pub fn misfit(&self, image: &[u8], size: [usize; 2]) -> Option<String> {
        self.outlier(&self.measures(image, size), Leeway::Wide, 0.6).map(|(_, cause)| cause)
    }

    /// Why `images`, of the training images' size, are as a whole nothing like them. Many images
    /// show what one cannot, and their labels, if they have any, show more.
    pub fn misfit_of_set(&self, images: &Images) -> Option<String> {
        let sample = images.sample(Self::SAMPLE);
        let (count, pixels) = (sample.count(), || sample.pixels.chunks_exact(sample.area()));
        let each: Vec<_> = pixels().map(|image| self.measures(image, sample.size)).collect();
        let medians: Vec<(Measure, f32)> = (each.first()?.iter().enumerate())
            .map(|(at, &(measure, _))| (measure, quantile(each.iter().map(|own| own[at].1), 0.5)))
            .collect();
        let outlier = self.outlier(&medians, Leeway::Wide, if count < 8 { 0.6 } else { 0.0 });
        let sketches: Vec<Sketch> = pixels().map(|image| Sketch::of(image, sample.size)).collect();
        let told_apart = self.told_apart(&sketches, &sample.labels);
        match outlier {
            Some((Measure::Contrast | Measure::Ground | Measure::Brightness, cause)) => Some(cause),
            // Noisy or shifted images that still show their classes are a fair test.
            _ if told_apart.is_some_and(|share| share > 0.6) => None,
            _ => outlier
                .map(|(_, cause)| cause)
                .or_else(|| self.turn(&sketches, sample.size))
                .or_else(|| {
                    let cause = "they do not resemble the training images that have their labels";
                    told_apart.is_some_and(|share| share < 0.2).then(|| cause.into())
                }),
        }
    }

    /// How well the sketches tell the classes of these images: 0 is chance, and 1 is as well as in
    /// training. `None` if that says nothing.
    fn told_apart(&self, images: &[Sketch], labels: &[u8]) -> Option<f32> {
        let mut tallies: BTreeMap<u8, [f32; 2]> = BTreeMap::new();
        for (sketch, &label) in images.iter().zip(labels) {
            let [right, all] = tallies.entry(label).or_default();
            (*right, *all) =
                (*right + f32::from(self.sketches.nearest(sketch)?.label == label), *all + 1.0);
        }
        // Each class counts the same, as in the sample.
        let accuracy =
            tallies.values().map(|[right, all]| right / all).sum::<f32>() / tallies.len() as f32;
        let chance = 1.0 / self.sketches.count() as f32;
        let own_lead = self.sketch_accuracy - chance;
        // Four standard errors of either accuracy, with the labels as uneven as they are.
        let effective = 1.0
            / tallies
                .values()
                .map(|[_, all]| (all * (tallies.len() as f32).powi(2)).recip())
                .sum::<f32>();
        let luck = 4.0 * (0.25 / effective.min(self.count as f32)).sqrt();
        let is_varied = tallies.len() * 2 > self.sketches.count()
            && chance_accuracy(labels.iter().copied()) < 1.0;
        (is_varied && own_lead > luck.max(0.25)).then(|| (accuracy - chance) / own_lead)
    }

    /// Says so if the images would be much more like the training images turned or mirrored.
    fn turn(&self, images: &[Sketch], size: [usize; 2]) -> Option<String> {
        if size[0] != size[1] || images.len() < 8 || self.count < 50 {
            return None;
        }
        let images: Vec<&Sketch> = spread(images.len(), 64).map(|index| &images[index]).collect();
        let likeness = |sketch: &Sketch| self.sketches.nearest(sketch).unwrap_or_default().likeness;
        // What three images in four gain.
        let gain = |turn: Turn| {
            quantile(images.iter().map(|own| likeness(&own.turned(turn)) - likeness(own)), 0.25)
        };
        let gains = Turn::all().map(|turn| (turn, gain(turn)));
        let (turn, gain) = gains.max_by(|a, b| a.1.total_cmp(&b.1))?;
        (gain > 0.03).then(|| format!("they would fit better {turn}"))
    }
}
