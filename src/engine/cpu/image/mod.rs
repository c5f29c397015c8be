//! The layers that come before the first dense one, an image at a time.
//!
//! Each has its forward and its backward in one file. They gain their speed from two things:
//!
//! - Behind pooling, ReLU and dropout most deltas are zero, and the backward products visit the rest.
//! - Places that see only background all have the same values, so one of them stands for all.

mod convolution;
mod dropout;
mod flatten;
mod lists;
mod map;
mod padding;
mod pooling;
mod product;
mod winograd;

pub use flatten::FeatureBlock;

use super::batch::Batch;
use super::math;
use super::matrix::Matrix;
use super::threads::each;
use crate::model::{Activation, Architecture, FittedLayer, Layer};
use convolution::{Convolution, ConvolutionKind};
use dropout::DropOut;
use fearless_simd::{Level, dispatch, prelude::*};
use flatten::{Features, Flatten};
use gradrace_optim::flex::Floats;
use map::{Buffer, FeatureMap, Grid};
use padding::Padding;
use pooling::Pooling;

/// The filters' gradients are summed for this many images, and then those sums in order. So the
/// result does not depend on which thread takes which images.
pub const GROUP: usize = 4;

/// What a layer is told about one image.
struct Pass<'a> {
    level: Level,
    /// The step's key for dropout. `None` when only scoring.
    key: Option<u32>,
    /// The image's place in its batch.
    image: usize,
    scratch: &'a mut convolution::Scratch,
}

trait ImageLayer: Send + Sync {
    fn forward(&self, pass: &mut Pass, input: &FeatureMap, output: &mut FeatureMap);

    /// Turns the `deltas` at its output into those at its input, and adds to its `gradient`.
    fn backward(
        &self,
        pass: &mut Pass,
        maps: &[FeatureMap; 2],
        deltas: &mut Deltas,
        gradient: &mut [f32],
    );

    /// Whether `backward` reads the values of its input, and of its output.
    fn reads(&self) -> [bool; 2] {
        [false; 2]
    }

    fn as_convolution(&mut self) -> Option<&mut Convolution> {
        None
    }

    /// The floats that it sums its gradient in.
    fn gradient_len(&self) -> usize {
        0
    }
}

/// The loss's gradient at one feature map.
#[derive(Default)]
struct Deltas {
    values: Buffer,
    spare: Buffer,
}

impl Deltas {
    /// Takes them back through the `activation` that gave `output`.
    fn through_activation(
        &mut self,
        level: Level,
        output: &FeatureMap,
        activation: Option<Activation>,
    ) {
        if let Some(activation) = activation {
            math::through_activation(
                level,
                self.values.as_rows(),
                &output.values.rows,
                activation,
                1.0,
            );
        }
    }

    /// Gives the present ones, and `len` zeros that take their place.
    fn replace(&mut self, len: usize) -> (&[f32], &mut [f32]) {
        std::mem::swap(&mut self.values, &mut self.spare);
        (&self.spare, self.values.zeroed(len))
    }
}

/// A model's layers up to and with the product of its first dense one.
pub struct ImageLayers {
    pixels: Grid,
    layers: Vec<Box<dyn ImageLayer>>,
    /// For the pixels and then each layer's output, whether the backward pass needs its values.
    is_kept: Vec<bool>,
    pub flatten: Flatten,
}

impl ImageLayers {
    /// `None` if the model starts with a dense layer.
    pub fn new(architecture: &Architecture, level: Level) -> Option<Self> {
        let (own, dense) = architecture.image_and_dense_layers();
        let lanes = dispatch!(level, simd => lanes_of(simd));
        let [height, width] = own.first()?.input.size?;
        // A convolution reads single floats, and the other layers whole vectors.
        let pitch = if matches!(own[0].layer, Layer::Conv { .. }) { 1 } else { lanes };
        let pixels = Grid { height, width, channels: 1, pitch };
        let (mut grid, mut layers) = (pixels, Vec::<Box<dyn ImageLayer>>::new());
        let (mut is_first, mut waiting) = (true, None);
        let mut rest = own.iter().peekable();
        while let Some(&FittedLayer { layer, mask, .. }) = rest.next() {
            match layer {
                Layer::Conv { channels, kernel, same } => {
                    if same {
                        layers.push(Box::new(Padding::new(&mut grid, kernel)));
                    }
                    let pools = rest.next_if(|next| next.layer == Layer::Pool(2)).is_some();
                    // An activation keeps the order of its inputs, so it waits until pooling has left fewer.
                    let waits =
                        rest.peek().is_some_and(|next| matches!(next.layer, Layer::Pool(_)));
                    waiting = waits.then_some(architecture.activation);
                    let kind = ConvolutionKind {
                        channels,
                        kernel,
                        pools,
                        activation: (!waits).then_some(architecture.activation),
                        is_first: std::mem::take(&mut is_first),
                    };
                    layers.push(Box::new(Convolution::new(&mut grid, kind, lanes)));
                }
                Layer::Pool(window) => {
                    layers.push(Box::new(Pooling::new(&mut grid, window, waiting.take())))
                }
                Layer::Dropout(rate) => layers.push(Box::new(DropOut::new(grid, rate, mask))),
                Layer::Dense(_) => unreachable!("they end before the first dense layer"),
            }
        }
        let mut is_kept = vec![false; layers.len() + 1];
        for (index, [input, output]) in layers.iter().map(|layer| layer.reads()).enumerate() {
            is_kept[index] |= input;
            is_kept[index + 1] |= output;
        }
        // Where ReLU gives zero its slope is zero too. Another activation's is not.
        let skips_zeros = is_first || architecture.activation == Activation::Relu;
        let flatten = Flatten::new(grid, dense[0].output.channels, lanes, skips_zeros);
        Some(Self { pixels, layers, is_kept, flatten })
    }

    /// Lays out the weight and the bias of each convolution for a step.
    pub fn load(&mut self, level: Level, parameters: &[Floats], learn: bool) {
        for (layer, [weight, bias]) in
            self.convolutions().map(|(_, own)| own).zip(parameters.as_chunks().0)
        {
            layer.load(level, weight.values(), bias.values(), learn);
        }
    }

    fn convolutions(&mut self) -> impl Iterator<Item = (usize, &mut Convolution)> {
        self.layers
            .iter_mut()
            .enumerate()
            .filter_map(|(index, own)| Some((index, own.as_convolution()?)))
    }

    /// Adds the `chunks`' gradients to the batch's, which start again if `first`, and writes those out.
    pub fn sum_gradients(
        &mut self,
        level: Level,
        chunks: &[&ImageChunk],
        first: bool,
        gradients: &mut [[Floats; 2]],
    ) {
        let mut tasks = Vec::from_iter(self.convolutions().zip(gradients));
        each(&mut tasks, |((index, layer), [weight, bias])| {
            let groups =
                chunks.iter().flat_map(|chunk| &chunk.gradients[..chunk.count.div_ceil(GROUP)]);
            let parts = Vec::from_iter(groups.map(|group| &group[*index][..]));
            layer.sum_gradients(level, &parts, first, [weight.values_mut(), bias.values_mut()]);
        });
    }
}

#[inline(always)]
fn lanes_of<S: Simd>(_: S) -> usize {
    S::f32s::LEN
}

/// One task's images on their way through the [`ImageLayers`] and back.
#[derive(Default)]
pub struct ImageChunk {
    count: usize,
    /// For each image, the pixels and each layer's output. Values that are not kept are in `passing`.
    maps: Vec<Vec<FeatureMap>>,
    passing: Vec<Buffer>,
    features: Features,
    deltas: Deltas,
    /// [group of images][layer]
    gradients: Vec<Vec<Buffer>>,
    scratch: convolution::Scratch,
}

impl ImageChunk {
    /// Gives the first dense layer's `sums` for `images`, which start at `place` in their batch.
    pub fn forward(
        &mut self,
        batch: &Batch,
        model: &ImageLayers,
        images: &[usize],
        place: usize,
        sums: &mut Matrix,
    ) {
        let learn = batch.key.is_some();
        self.count = images.len();
        let kept = if learn { images.len() } else { 1 };
        self.maps.resize_with(kept.max(self.maps.len()), || {
            vec![FeatureMap::default(); model.is_kept.len()]
        });
        self.passing.resize_with(model.is_kept.len(), Buffer::default);
        self.features.clear();
        for (index, &image) in images.iter().enumerate() {
            let maps = &mut self.maps[index % kept];
            let mut lend = |maps: &mut [FeatureMap]| {
                for ((map, passing), _) in
                    maps.iter_mut().zip(&mut self.passing).zip(&model.is_kept).filter(|own| !own.1)
                {
                    std::mem::swap(&mut map.values, passing);
                }
            };
            lend(maps);
            maps[0].read(batch, image, model.pixels);
            let mut pass = Pass {
                level: batch.level,
                key: batch.key,
                image: place + index,
                scratch: &mut self.scratch,
            };
            for (at, layer) in model.layers.iter().enumerate() {
                let (before, after) = maps.split_at_mut(at + 1);
                layer.forward(&mut pass, &before[at], &mut after[0]);
            }
            self.features.push(batch.level, &model.flatten, &maps[model.layers.len()].values);
            lend(maps);
        }
        model.flatten.forward(batch, &mut self.features, self.count, sums);
    }

    /// From the deltas at those sums.
    pub fn backward(&mut self, batch: &Batch, model: &ImageLayers, place: usize, deltas: &Matrix) {
        self.features.take_deltas(&model.flatten, deltas);
        let Some(first) = model.layers.iter().position(|layer| layer.gradient_len() > 0) else {
            return;
        };
        model.flatten.backward(batch, &mut self.features, self.count);
        let groups = self.count.div_ceil(GROUP).max(self.gradients.len());
        self.gradients.resize(groups, vec![Buffer::default(); model.layers.len()]);
        for (index, maps) in self.maps[..self.count].iter().enumerate() {
            let mut pass = Pass {
                level: batch.level,
                key: batch.key,
                image: place + index,
                scratch: &mut self.scratch,
            };
            self.features.spread_deltas(&model.flatten, index, &mut self.deltas.values);
            let layers = model
                .layers
                .iter()
                .zip(maps.array_windows())
                .zip(&mut self.gradients[index / GROUP]);
            for ((layer, maps), gradient) in layers.skip(first).rev() {
                if index % GROUP == 0 {
                    gradient.zeroed(layer.gradient_len());
                }
                layer.backward(&mut pass, maps, &mut self.deltas, gradient);
            }
        }
    }
}
