//! Which tensors of a file are linear layers and convolutions, and in what order they are applied.

use super::tensor_file::Tensors;
use std::cmp::Ordering;
use std::collections::BTreeSet;

/// Chains tried before the search gives up and asks.
const MAX_STEPS: usize = 20_000;
const ONLY_LINEAR: &str = "gradrace runs only linear layers and 2-D convolutions, with an activation and pooling between them";

/// How to order a file's layers.
#[derive(Clone, Copy, Debug, Default)]
pub enum Order<'a> {
    /// In the one way that their shapes and the numbers in their names leave.
    #[default]
    Certain,
    /// These layers, from the input on.
    Given(&'a [String]),
    /// By the last number in their names, as runs with the first [`Reading`](crate::data::Reading) did.
    LastNumber,
}

/// Why a file's tensors make no network.
#[derive(Debug)]
pub enum OrderError {
    Bad(String),
    /// An [`Order::Given`] would settle it.
    NoOrder(String),
}

#[derive(Clone, Copy)]
pub struct StoredLayer<'a> {
    name: &'a str,
    /// Units, or for a convolution channels.
    pub inputs: usize,
    pub outputs: usize,
    /// [outputs, inputs], and for a convolution then the kernel's height and width.
    pub shape: &'a [usize],
    pub weight: &'a [f32],
    pub bias: Option<&'a [f32]>,
}

impl StoredLayer<'_> {
    fn can_follow(&self, before: &Self) -> bool {
        match (before.shape.len(), self.shape.len()) {
            (2, 4) => false,
            // It takes every place of each channel.
            (4, 2) => self.inputs.is_multiple_of(before.outputs),
            _ => self.inputs == before.outputs,
        }
    }
}

/// The layers from the input on.
pub fn layers<'a>(tensors: &'a Tensors, order: Order) -> Result<Vec<StoredLayer<'a>>, OrderError> {
    let mut all = stored_layers(tensors).map_err(OrderError::Bad)?;
    let describe =
        |layer: &StoredLayer| format!("{} ({} → {})", layer.name, layer.inputs, layer.outputs);
    let list = all.iter().map(describe).collect::<Vec<_>>().join(", ");
    let ask = |problem: &str| OrderError::NoOrder(format!("its layers are {list}, and {problem}"));
    match order {
        Order::Certain => {
            // Numbers that the shapes rule out are no places, but widths or the like.
            let mut found = OrderSearch::orders(&all, true);
            if found.as_ref().is_some_and(Vec::is_empty) {
                found = OrderSearch::orders(&all, false);
            }
            let names = |order: &[StoredLayer]| {
                order.iter().map(|layer| layer.name).collect::<Vec<_>>().join(",")
            };
            all = match found.as_deref() {
                Some([only]) => only.clone(),
                Some([]) => return Err(ask("no order of them all fits their shapes")),
                Some([one, other, ..]) => {
                    return Err(ask(&format!(
                        "more than one order fits, such as {} and {}",
                        names(one),
                        names(other)
                    )));
                }
                None => return Err(ask("there are too many orders to try")),
            };
        }
        Order::Given(names) => {
            let find = |name: &String| {
                all.iter()
                    .find(|layer| layer.name == name.trim())
                    .copied()
                    .ok_or_else(|| ask(&format!("`{name}` is not one")))
            };
            all = names.iter().map(find).collect::<Result<_, _>>()?;
        }
        Order::LastNumber => all.sort_by_key(|layer| {
            let mut runs = layer.name.rsplit(|c: char| !c.is_ascii_digit());
            runs.find_map(|digits| digits.parse().ok()).unwrap_or(u64::MAX)
        }),
    }
    match all.windows(2).find(|pair| !pair[1].can_follow(&pair[0])) {
        Some(pair) => Err(ask(&format!("{} cannot follow {}", pair[1].name, pair[0].name))),
        None if all.is_empty() => Err(OrderError::Bad("it holds no layers".into())),
        None if all[all.len() - 1].shape.len() > 2 => Err(OrderError::Bad(
            "it ends in a convolution; gradrace's models end in a linear layer".into(),
        )),
        None if all[0].shape.len() > 2 && all[0].inputs > 1 => Err(OrderError::Bad(format!(
            "`{}` takes {} channels, and gradrace has grey images with one",
            all[0].name, all[0].inputs
        ))),
        None => Ok(all),
    }
}

fn stored_layers<'a>(tensors: &'a Tensors) -> Result<Vec<StoredLayer<'a>>, String> {
    // A lone `nn.Linear` has no name.
    let parts = |key: &'a String| key.rsplit_once('.').unwrap_or(("", key));
    let own = || tensors.keys().map(parts);
    let get = |layer: &str, part: &str| {
        tensors.get(&if layer.is_empty() { part.into() } else { format!("{layer}.{part}") })
    };
    let layer = |name: &'a str| {
        let Some((shape, weight)) = get(name, "weight") else {
            return Err(format!("it has no `{name}.weight`"));
        };
        let bias = get(name, "bias");
        match shape[..] {
            [_, _, height, width] if height != width => Err(format!(
                "`{name}` has a kernel of {height}×{width}; gradrace runs only square ones"
            )),
            [outputs, inputs, ..]
                if !weight.is_empty() && bias.is_none_or(|(shape, _)| shape[..] == [outputs]) =>
            {
                Ok(StoredLayer {
                    name,
                    inputs,
                    outputs,
                    shape,
                    weight,
                    bias: bias.map(|(_, bias)| &bias[..]),
                })
            }
            _ => Err(format!(
                "`{name}` has a weight of {shape:?} that is not [outputs, inputs], or a bias that is not [outputs]"
            )),
        }
    };
    for (name, part) in own() {
        let kind = match get(name, "weight").map(|(shape, _)| shape.len()) {
            _ if get(name, "running_mean").is_some() => "a BatchNorm layer",
            Some(3 | 5..) => "a 1-D or 3-D convolution",
            Some(1) => "a LayerNorm, BatchNorm or PReLU layer",
            _ if ["weight", "bias"].contains(&part) => continue,
            _ => {
                let key = [name, part].join(".");
                return Err(format!(
                    "`{}` is not a linear layer's weight or bias; {ONLY_LINEAR}",
                    key.trim_start_matches('.')
                ));
            }
        };
        return Err(format!("`{name}` is {kind}; {ONLY_LINEAR}"));
    }
    own().map(|(name, _)| name).collect::<BTreeSet<_>>().into_iter().map(layer).collect()
}

/// Whether the first thing that tells the names apart is a number, and `a` has the lower one.
fn is_numbered_before(a: &str, b: &str) -> bool {
    let runs = |name| str::as_bytes(name).chunk_by(|x, y| x.is_ascii_digit() == y.is_ascii_digit());
    let number = |run| str::from_utf8(run).ok()?.parse::<u64>().ok();
    let order = runs(a)
        .zip(runs(b))
        .find(|(a, b)| a != b)
        .and_then(|(a, b)| Some(number(a)?.cmp(&number(b)?)));
    order == Some(Ordering::Less)
}

struct OrderSearch<'a, 'b> {
    layers: &'b [StoredLayer<'a>],
    /// For each layer, those that must come before it.
    earlier: Vec<Vec<usize>>,
    is_used: Vec<bool>,
    chain: Vec<StoredLayer<'a>>,
    found: Vec<Vec<StoredLayer<'a>>>,
    steps: usize,
}

impl<'a> OrderSearch<'a, '_> {
    /// Up to two orders in which each layer takes what the one before gives. `None` if it gave up.
    fn orders(layers: &[StoredLayer<'a>], by_numbers: bool) -> Option<Vec<Vec<StoredLayer<'a>>>> {
        if layers.len() > 1000 {
            return None;
        }
        let earlier = |layer: &StoredLayer| {
            (0..layers.len())
                .filter(|&other| by_numbers && is_numbered_before(layers[other].name, layer.name))
                .collect()
        };
        let (earlier, is_used) = (layers.iter().map(earlier).collect(), vec![false; layers.len()]);
        let mut search = OrderSearch {
            layers,
            earlier,
            is_used,
            chain: Vec::new(),
            found: Vec::new(),
            steps: 0,
        };
        search.extend();
        (search.steps < MAX_STEPS).then_some(search.found)
    }

    fn extend(&mut self) {
        self.steps += 1;
        if self.chain.len() == self.layers.len() {
            self.found.push(self.chain.clone());
        }
        for (index, &layer) in self.layers.iter().enumerate() {
            if self.found.len() < 2
                && self.steps < MAX_STEPS
                && !self.is_used[index]
                && self.chain.last().is_none_or(|last| layer.can_follow(last))
                && self.earlier[index].iter().all(|&other| self.is_used[other])
            {
                self.is_used[index] = true;
                self.chain.push(layer);
                self.extend();
                self.chain.pop();
                self.is_used[index] = false;
            }
        }
    }
}
