//! A run's identity: all that decides its numbers, and nothing else.

use crate::data::Data;
use crate::error::Result;
use crate::settings::{Effect, Setting, Settings};
use serde::{Deserialize, Serialize};
use serde_json::json;
use xxhash_rust::xxh3::xxh3_128;

/// Resolved settings, with the contents of their files pinned. The files are then free to move.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Experiment {
    /// What the run is asked to do.
    #[serde(flatten)]
    pub settings: Settings,
    /// Of the images and labels.
    pub data_hash: String,
    /// Of the weights that it starts from, if they are from a file.
    pub init_hash: Option<String>,
    /// The name of the user's function, if that trains in place of a built-in model. `data_hash` then
    /// stands for the function, and of the settings only the optimizer, the seed and the most epochs count.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub function: Option<String>,
}

/// A setting on which two runs disagree.
#[derive(Clone, Debug)]
pub struct Difference {
    /// The field of [`Settings`], or `data` or `init` for the contents of those files.
    pub name: String,
    /// Its value in each run.
    pub values: [String; 2],
}

impl Experiment {
    /// Fails if the settings make no sense for `data`, or their `init` file cannot be read.
    pub fn new(settings: &Settings, data: &Data) -> Result<Self> {
        let settings = settings.resolve(data)?;
        let hash_of_init = |_| {
            let values: Vec<f32> = settings.initial_weights(data)?.values().collect();
            Result::<_>::Ok(format!("{:032x}", xxh3_128(bytemuck::cast_slice(&values))))
        };
        let init_hash = settings.init.as_ref().map(hash_of_init).transpose()?;
        Ok(Self { settings, data_hash: data.hash().into(), init_hash, function: None })
    }

    /// Every part of the identity by name, written for people.
    pub fn values(&self) -> impl Iterator<Item = (String, String)> {
        let short = |hash: &String| Some(format!("#{hash:.12}"));
        let counts = |own: &&Setting| {
            self.function.is_none() || ["epochs", "seed", "data"].contains(&own.name)
        };
        let values = Settings::TABLE.iter().filter(counts).filter_map(move |setting| match setting
            .name
        {
            "data" => Some(("data", short(&self.data_hash))),
            "init" => Some(("init", self.init_hash.as_ref().and_then(short))),
            name => (setting.effect != Effect::Other).then(|| (name, setting.get(&self.settings))),
        });
        let values =
            std::iter::once(("optim", Some(self.settings.optim.canonical()))).chain(values);
        values.map(|(name, value)| (name.into(), value.unwrap_or("none".into())))
    }

    /// What is trained, in a few words.
    pub(crate) fn description(&self, epochs: usize) -> String {
        let Settings { model, activation, task, source, epoch_size, batch_size, .. } =
            &self.settings;
        let epochs = format!("{epochs} epoch{}", if epochs == 1 { "" } else { "s" });
        if let Some(name) = &self.function {
            return format!("your function {name}, for {epochs}");
        }
        let data = source
            .data
            .as_ref()
            .map_or("MNIST".into(), |path| path.file_name().unwrap_or_default().to_string_lossy());
        let kind = if task.has_accuracy() { "a classifier" } else { "an autoencoder" };
        let layers = match model.to_string().as_str() {
            "none" => "no hidden layer".into(),
            _ => format!("the layers {model} ({})", activation.unwrap_or(model.usual_activation())),
        };
        let size = epoch_size.map_or(String::new(), |size| format!(" of {size} images"));
        format!("{kind} with {layers} on {data}, for {epochs}{size} at batch size {batch_size}")
    }

    /// Equal for two experiments if they have no [`differences`](Self::differences). It is not for
    /// storing, since a new setting changes it.
    pub(crate) fn key(&self) -> u128 {
        let values = Vec::from_iter(self.values().skip(1));
        let whole = json!([self.settings.optim.meaning(), values, self.data_hash, self.init_hash]);
        xxh3_128(whole.to_string().as_bytes())
    }

    /// The settings on which it and `other` disagree.
    pub fn differences(&self, other: &Self) -> impl Iterator<Item = Difference> {
        let is_same_optim = self.settings.optim == other.settings.optim;
        self.values().zip(other.values()).filter_map(move |((name, ours), (_, theirs))| {
            let is_same = if name == "optim" { is_same_optim } else { ours == theirs };
            (!is_same).then_some(Difference { name, values: [ours, theirs] })
        })
    }
}
