//! The options that choose the hardware.

use super::output::note;

use gradrace::data::{Data, Source};
use gradrace::device::{Arithmetic, Backend, Hardware};
use gradrace::train::{Settings, Trainer};
use gradrace::{Error, Result, store};

#[derive(clap::Args)]
#[command(next_help_heading = "Hardware")]
pub struct Compute {
    /// Where to train. `auto` takes the faster of the CPU and the GPU. With `auto`, resumed work uses the backend that it started on
    #[arg(long, value_name = "NAME", default_value = "auto", value_parser = ["auto", "cpu", "wgpu", "ndarray"])]
    backend: String,
    /// Which GPU, by its number in `gradrace devices`
    #[arg(long, value_name = "N")]
    device: Option<usize>,
    /// Use burn's plain tensor operations in place of the fused kernels
    #[arg(long)]
    reference: bool,
    /// The maximum number of CPU threads; the results are the same for any number [default: all cores]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
}

/// What is to be trained.
pub struct Work<'a> {
    pub settings: &'a Settings,
    pub runs: usize,
    /// Where a stored run or comparison says that its data is.
    pub recorded: Option<&'a Source>,
    /// What the work began on, if it has.
    pub began_on: Option<Arithmetic>,
}

impl Work<'_> {
    pub fn load(&self) -> Result<Data> {
        let source = &self.settings.source;
        let data = self
            .recorded
            .map_or_else(|| source.load(), |recorded| store::reload(source, recorded))?;
        data.notes.iter().for_each(|text| note!("{text}"));
        Ok(data)
    }
}

impl Compute {
    /// The backend, unless `auto` has yet to choose it.
    fn fixed(&self, work: &Work) -> Option<Backend> {
        let implied =
            self.device.map(|_| Backend::Wgpu).or(work.began_on.map(|began| began.backend));
        self.backend.parse().ok().or(implied)
    }

    fn on(&self, backend: Backend, work: &Work) -> Arithmetic {
        let was_reference = work.began_on == Some(Arithmetic { backend, reference: true });
        Arithmetic { backend, reference: self.reference || was_reference }
    }

    /// What the work would be done with. A device is opened only to time it for `auto`.
    pub fn arithmetic(&self, work: &Work, data: &Data) -> Result<Arithmetic> {
        let backend = match self.fixed(work) {
            Some(backend) => backend,
            None => self.fastest(work, data.clone())?.0.hardware.backend,
        };
        Ok(self.on(backend, work))
    }

    /// Calls `train` within the chosen threads, with a trainer and a line that says what it is on.
    pub fn run<T: Send>(
        &self,
        work: &Work,
        train: impl FnOnce(&Trainer, &str) -> Result<T> + Send,
    ) -> Result<T> {
        // More threads than cores would only take turns.
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(self.threads.map_or(cores, |threads| cores.min(threads.into())))
            .build();
        pool.map_err(Error::Threads)?.install(|| {
            let (trainer, why) = self.open(work)?;
            if trainer.hardware.backend == Backend::Wgpu {
                // burn reports some GPU failures by panicking. An error with advice follows this line.
                std::panic::set_hook(Box::new(|panic| {
                    let text = panic
                        .payload_as_str()
                        .and_then(|text| text.lines().next())
                        .unwrap_or_default();
                    note!(
                        "{text} (at {})",
                        panic.location().map(ToString::to_string).unwrap_or_default()
                    );
                }));
            }

            let Hardware { backend, name, .. } = &trainer.hardware;
            let detail = match (backend, trainer.threads(work.settings, work.runs)?) {
                _ if trainer.reference => ", plain tensor operations".into(),
                (Backend::Cpu, 1) => ", 1 thread".into(),
                (Backend::Cpu, threads) => format!(", {threads} threads"),
                _ => String::new(),
            };
            train(&trainer, &format!("backend {backend} ({name}{detail}){why}"))
        })
    }

    fn fastest(&self, work: &Work, data: Data) -> Result<(Trainer, String)> {
        Trainer::fastest(data, work.settings, work.runs, self.reference)
    }

    /// The trainer, and for `auto` the end of a line that says why it is that one.
    fn open(&self, work: &Work) -> Result<(Trainer, String)> {
        if let Some(backend) = self.fixed(work) {
            let (data, hardware) =
                rayon::join(|| work.load(), || Hardware::open(backend, self.device));
            let hardware = hardware?;
            return Ok((
                Trainer::new(data?, hardware, self.on(backend, work).reference)?,
                String::new(),
            ));
        }
        let (trainer, why) = self.fastest(work, work.load()?)?;
        Ok((trainer, format!(": {why}")))
    }

    /// The flags that ask for the same hardware again. `threads` stands in for an absent `--threads`.
    pub fn arguments(&self, arithmetic: Arithmetic, threads: Option<u16>) -> Vec<String> {
        let numbers =
            [("--device", self.device), ("--threads", self.threads.or(threads).map(usize::from))];
        let numbers = numbers
            .into_iter()
            .filter_map(|(flag, number)| Some([flag.into(), number?.to_string()]));
        arithmetic.arguments().into_iter().chain(numbers.flatten()).collect()
    }
}
