//! The kinds of layer: how each is written, its shapes, and its forward pass in burn's operations.

use super::Activation;
use crate::error::{Error, Result, refuse};
use burn::tensor::Tensor;
use burn::tensor::module::{conv2d, linear, max_pool2d};
use burn::tensor::ops::{ConvOptions, MaxPoolOptions};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::fmt;

const MAX_LAYERS: usize = 100;
const MAX_UNITS: usize = 1_000_000;
const MAX_CHANNELS: usize = 10_000;
const MAX_WINDOW: usize = 100;

/// One layer of a model, as `--model` names it.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Layer {
    /// `conv32x3`, or `conv32x5same`: a convolution with a stride of 1.
    Conv {
        /// The number of filters.
        channels: usize,
        /// The side of each filter.
        kernel: usize,
        /// Whether it pads with zeros, so that the image keeps its size.
        same: bool,
    },
    /// `pool2`: the maximum of each square with this side. The squares do not overlap.
    Pool(usize),
    /// `drop0.25`: in training, each value is set to zero with this probability.
    Dropout(f64),
    /// `128`: a fully connected layer with this many units.
    Dense(usize),
}

/// The values that a layer gets or gives for one image. They lie channel by channel, as in PyTorch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shape {
    pub channels: usize,
    /// Height and width. `None` after a dense layer.
    pub size: Option<[usize; 2]>,
}

impl Shape {
    pub fn len(self) -> usize {
        self.size.into_iter().flatten().fold(self.channels, usize::saturating_mul)
    }

    fn unflatten(self, x: Tensor<2>) -> Tensor<4> {
        let ([batch, _], [height, width]) = (x.dims(), self.size.unwrap_or([1, 1]));
        x.reshape([batch, self.channels, height, width])
    }
}

impl Layer {
    /// Fails with the reason if the layer cannot take `input`.
    pub(super) fn output(self, input: Shape) -> Result<Shape, String> {
        let size_for = |window: usize| match input.size {
            None => Err("it needs an image, so it cannot come after a dense layer".into()),
            Some([height, width]) if height.min(width) < window => Err(format!(
                "it needs at least {window}×{window} pixels, but its input is {width}×{height}"
            )),
            Some(size) => Ok(size),
        };
        let (channels, size) = match self {
            Self::Conv { channels, same: true, .. } => (channels, Some(size_for(1)?)),
            Self::Conv { channels, kernel, .. } => {
                (channels, Some(size_for(kernel)?.map(|side| side + 1 - kernel)))
            }
            Self::Pool(window) => {
                (input.channels, Some(size_for(window)?.map(|side| side / window)))
            }
            Self::Dropout(_) => (input.channels, input.size),
            Self::Dense(units) => (units, None),
        };
        Ok(Shape { channels, size })
    }

    /// As PyTorch has it, if the layer has a weight and a bias.
    pub(super) fn weight_shape(self, input: Shape) -> Option<Vec<usize>> {
        match self {
            Self::Conv { channels, kernel, .. } => {
                Some(vec![channels, input.channels, kernel, kernel])
            }
            Self::Dense(units) => Some(vec![units, input.len()]),
            Self::Pool(_) | Self::Dropout(_) => None,
        }
    }

    /// From `[batch, inputs]` to `[batch, outputs]`. `parameter` gives the weight as
    /// `[inputs, outputs]` and then the bias as `[1, outputs]`. The model applies dropout's masks.
    pub(super) fn forward(
        self,
        input: Shape,
        x: Tensor<2>,
        mut parameter: impl FnMut() -> Tensor<2>,
    ) -> Tensor<2> {
        match self {
            Self::Conv { channels, kernel, same } => {
                let filters =
                    parameter().transpose().reshape([channels, input.channels, kernel, kernel]);
                // PyTorch puts an even kernel's extra zero at the end.
                let padding = if same { ((kernel - 1) / 2, kernel / 2) } else { (0, 0) };
                let options = ConvOptions::new_with_padding([1; 2], [padding; 2], [1; 2], 1);
                let bias = parameter().squeeze_dim(0);
                conv2d(input.unflatten(x), filters, Some(bias), options).flatten(1, 3)
            }
            Self::Pool(window) => {
                let options = MaxPoolOptions::new([window; 2]).with_stride([window; 2]);
                max_pool2d(input.unflatten(x), options).flatten(1, 3)
            }
            Self::Dropout(_) => x,
            Self::Dense(_) => linear(x, parameter(), Some(parameter().squeeze_dim(0))),
        }
    }
}

impl std::str::FromStr for Layer {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let number = |digits: &str, what: &str, most: usize| match digits.parse() {
            Ok(number) if (1..=most).contains(&number) => Ok(number),
            _ => refuse!("in the layer `{text}`, {what} must be from 1 to {most}"),
        };
        if let Some((channels, kernel)) = text.strip_prefix("conv").and_then(|n| n.split_once('x'))
        {
            let side = kernel.strip_suffix("same");
            Ok(Self::Conv {
                channels: number(channels, "the number of channels", MAX_CHANNELS)?,
                kernel: number(side.unwrap_or(kernel), "the kernel's side", MAX_WINDOW)?,
                same: side.is_some(),
            })
        } else if let Some(window) = text.strip_prefix("pool") {
            number(window, "the window's side", MAX_WINDOW).map(Self::Pool)
        } else if let Some(rate) = text.strip_prefix("drop") {
            match rate.parse() {
                Ok(rate @ 0.0..1.0) => Ok(Self::Dropout(rate)),
                _ => refuse!("in the layer `{text}`, the rate must be at least 0 and below 1"),
            }
        } else if !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit()) {
            number(text, "the width", MAX_UNITS).map(Self::Dense)
        } else {
            refuse!(
                "`{text}` is not a layer; join layers with -, as in conv32x3-conv64x5same-pool2-drop0.25-128"
            )
        }
    }
}

impl fmt::Display for Layer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Conv { channels, kernel, same } => {
                write!(f, "conv{channels}x{kernel}{}", if same { "same" } else { "" })
            }
            Self::Pool(window) => write!(f, "pool{window}"),
            Self::Dropout(rate) => write!(f, "drop{rate}"),
            Self::Dense(units) => write!(f, "{units}"),
        }
    }
}

/// A model's layers before the last, which is added to fit the data. It is parsed from text such as
/// `conv32x3-pool2-128`, `500-300`, or `none` for logistic regression.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Layers(Vec<Layer>);

impl Layers {
    /// Dense layers of these widths. Fails if there are too many, or a width is 0 or too large.
    pub fn dense(widths: &[usize]) -> Result<Self> {
        Self(widths.iter().copied().map(Layer::Dense).collect()).to_string().parse()
    }

    /// Whether it has neither convolutions nor pooling.
    pub fn is_dense(&self) -> bool {
        self.iter().all(|layer| matches!(layer, Layer::Dense(_) | Layer::Dropout(_)))
    }

    pub(crate) fn usual_activation(&self) -> Activation {
        let has_convolution = self.iter().any(|layer| matches!(layer, Layer::Conv { .. }));
        if has_convolution { Activation::Relu } else { Activation::Tanh }
    }

    /// The same without its dropout layers, which have no effect on a trained model.
    pub(crate) fn without_dropout(&self) -> Self {
        Self(self.iter().copied().filter(|layer| !matches!(layer, Layer::Dropout(_))).collect())
    }
}

impl std::ops::Deref for Layers {
    type Target = [Layer];

    fn deref(&self) -> &[Layer] {
        &self.0
    }
}

impl std::str::FromStr for Layers {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim().to_lowercase().replace('×', "x");
        let words = text.split('-').filter(|_| text != "none");
        if words.clone().count() > MAX_LAYERS {
            refuse!("a model can have up to {MAX_LAYERS} layers");
        }
        words.map(|word| word.trim().parse()).collect::<Result<_>>().map(Self)
    }
}

impl fmt::Display for Layers {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let words = Vec::from_iter(self.iter().map(Layer::to_string));
        if words.is_empty() { f.write_str("none") } else { f.write_str(&words.join("-")) }
    }
}

impl Serialize for Layers {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Layers {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Stored {
            Text(String),
            /// In formats 1 and 2.
            Widths(Vec<usize>),
        }
        let layers = match Stored::deserialize(deserializer)? {
            Stored::Text(text) => text.parse(),
            Stored::Widths(widths) => Self::dense(&widths),
        };
        layers.map_err(serde::de::Error::custom)
    }
}
