//! Fills in the WGSL templates.

use super::context::GpuContext;
use super::memory::Map;
use super::tiling::{MAX_THREADS, Tiling};
use crate::engine::TrainConfig;
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior};
use serde_json::{Value, json};
use std::sync::LazyLock;

/// What passing over one quad of parameters is taken to cost, in multiply-adds. It is bound by memory.
const QUAD_COST: usize = 512;

static TEMPLATES: LazyLock<Environment> = LazyLock::new(|| {
    macro_rules! files {
        ($($name:literal)*) => { [$((concat!($name, ".wgsl"), include_str!(concat!("wgsl/", $name, ".wgsl")))),*] };
    }
    let mut templates = Environment::new();
    templates.set_undefined_behavior(UndefinedBehavior::Strict);
    for (name, text) in files!("common" "pixels" "activation" "product" "formula" "pieces"
        "forward" "head" "reconstruct" "backward" "gradient" "orthogonal" "stage" "trace" "settle")
    {
        templates.add_template(name, text).unwrap_or_else(|error| panic!("{error:#}"));
    }
    templates
});

#[derive(Clone, Copy)]
pub struct Kernel {
    /// Its place among the sources.
    pub index: usize,
    /// For each run.
    pub groups: usize,
    /// The multiply-adds of a workgroup, at most.
    pub cost: usize,
    /// If workgroups are for some images each: how many images, and how many workgroups share them.
    pub by_images: Option<[usize; 2]>,
}

/// The sources of a cohort's kernels, each once.
pub struct Kernels {
    pub sources: Vec<String>,
    shared: Value,
    pieces: usize,
    slot: usize,
}

impl Kernels {
    pub fn new(context: &GpuContext, config: &TrainConfig, map: &Map) -> Self {
        let shared = json!({ "map": map, "pixels": context.sharding, "brief": context.bounds.brief, "task": config.task, "activation": config.architecture.activation, "dropout": config.mlp().dropout > 0.0 });
        Self { sources: Vec::new(), shared, pieces: map.pieces, slot: map.slot }
    }

    /// The function `entry` of a template that is a product, or several side by side.
    pub fn products(
        &mut self,
        file: &str,
        entry: &str,
        tilings: &[Tiling],
        mut more: Value,
    ) -> Kernel {
        let most = |of: fn(&Tiling) -> usize| tilings.iter().map(of).max().unwrap_or(1);
        more["tilings"] = json!(tilings);
        more["memory"] = json!(most(|tiling| tiling.memory));
        let index = self.add(file, entry, most(|tiling| tiling.threads), more);
        let cost = most(|tiling| tiling.multiply_adds() + QUAD_COST * tiling.results());
        Kernel {
            index,
            groups: tilings.iter().map(|tiling| tiling.groups).sum(),
            cost,
            by_images: None,
        }
    }

    /// A product whose rows are images.
    pub fn on_images(&mut self, file: &str, tiling: &Tiling, more: Value) -> Kernel {
        let kernel = self.products(file, file, std::slice::from_ref(tiling), more);
        Kernel { by_images: Some([tiling.rows, tiling.tiles_across]), ..kernel }
    }

    /// The function `entry` of a template that passes over the parameters.
    pub fn pass(&mut self, file: &str, entry: &str, more: Value) -> Kernel {
        let index = self.add(file, entry, MAX_THREADS, more);
        Kernel {
            index,
            groups: self.pieces,
            cost: QUAD_COST * self.slot.div_ceil(self.pieces),
            by_images: None,
        }
    }

    fn add(&mut self, file: &str, entry: &str, threads: usize, more: Value) -> usize {
        let mut context = self.shared.clone();
        context["entry"] = json!(entry);
        context["threads"] = json!(threads);
        for (name, value) in more.as_object().into_iter().flatten() {
            context[name] = value.clone();
        }
        let context = minijinja::Value::from(Serde(context));
        let filled = |file: &str| {
            let template = TEMPLATES.get_template(&format!("{file}.wgsl"));
            template
                .and_then(|template| template.render(context.clone()))
                .unwrap_or_else(|error| panic!("{error:#}"))
        };
        let source = filled("common") + &filled(file);
        self.sources.iter().position(|known| *known == source).unwrap_or_else(|| {
            self.sources.push(source);
            self.sources.len() - 1
        })
    }
}
