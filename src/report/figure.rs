//! A picture that stands by itself: its panels, one legend for them all, and a caption.

use super::chart::{Chart, Frame, Legend};
use super::prose::wrapped;
use super::svg::{self, Pixel};

/// More would be too small to read, or too slow to open.
const MAX_PANELS: usize = 96;
const CAPTION_SIZE: f64 = 11.5;
const CAPTION_ROW: f64 = 16.0;
const MARGIN: f64 = 16.0;
/// The width of a file with one panel.
pub const WIDE: f64 = 720.0;
/// Small enough that text is still legible at a phone's width.
pub const NARROW: f64 = 420.0;

/// A PDF's width. At half a column of 5.5 inches its text has 7 points.
const PRINT: f64 = 360.0;
/// The room for a panel's title, which a PDF leaves out.
const TITLE_ROOM: f64 = 28.0;

pub struct Figure {
    /// Its files' name, with no ending.
    pub name: &'static str,
    pub caption: String,
    pub panels: Vec<Panel>,
}

pub enum Panel {
    Chart(Chart),
    /// Laid out for the widths [`WIDE`], [`NARROW`] and [`PRINT`], with room for the title above.
    /// In a PDF, `label` says below it what the numbers are.
    Drawn {
        title: String,
        label: String,
        pictures: Box<[Picture; 3]>,
    },
}

pub struct Picture {
    pub size: Pixel,
    pub body: String,
}

impl Panel {
    pub fn drawn(title: &str, label: &str, draw: impl Fn(f64) -> Picture) -> Self {
        Self::Drawn {
            title: title.into(),
            label: label.into(),
            pictures: [WIDE, NARROW, PRINT].map(draw).into(),
        }
    }

    pub fn picture(&self, is_alone: bool) -> Picture {
        match self {
            Self::Chart(chart) => {
                let size = if is_alone { [WIDE, 400.0] } else { [NARROW, 310.0] };
                Picture { size, body: Frame::new(chart, size, 0.0).draw() }
            }
            Self::Drawn { title, pictures, .. } => {
                let Picture { size, body } = &pictures[usize::from(!is_alone)];
                Picture { size: *size, body: svg::title(10.0, title, size[0] - 20.0) + body }
            }
        }
    }

    /// For a paper, which has captions of its own: with no title, and with its own legend.
    fn for_print(&self) -> String {
        let Picture { size: [width, height], body } = match self {
            Self::Chart(chart) => {
                let mut chart = chart.clone();
                let title = std::mem::take(&mut chart.title);
                if chart.y.label.is_empty() {
                    chart.y.label = title.to_lowercase();
                }
                let frame = Frame::with_legend(&chart, [PRINT, 310.0], 0.0);
                Picture { size: frame.size, body: frame.draw() }
            }
            Self::Drawn { label, pictures, .. } => {
                let Picture { size: [width, height], body } = &pictures[2];
                let font = svg::shrunk(&[label], svg::TEXT_SIZE, width - 8.0);
                let label = svg::text([width / 2.0, height + 10.0], "middle", &font, label);
                Picture { size: [*width, height + 18.0], body: label + body }
            }
        };
        svg::element([width, height - TITLE_ROOM], &svg::moved([0.0, -TITLE_ROOM], &body))
    }
}

impl Figure {
    /// The pages of its PDF: one for each panel.
    pub fn pages(&self) -> Vec<String> {
        self.panels.iter().map(Panel::for_print).collect()
    }

    /// With no caption.
    pub fn of(name: &'static str, charts: impl IntoIterator<Item = Chart>) -> Self {
        Self {
            name,
            caption: String::new(),
            panels: charts.into_iter().map(Panel::Chart).collect(),
        }
    }

    /// `None` if no chart has anything to show.
    pub fn of_charts(
        name: &'static str,
        caption: &str,
        charts: impl IntoIterator<Item = Chart>,
    ) -> Option<Self> {
        let shown =
            charts.into_iter().filter(|chart| chart.series.iter().any(|series| !series.is_empty()));
        Self::new(name, caption, shown.map(Panel::Chart))
    }

    /// `None` if there are no panels.
    pub fn new(
        name: &'static str,
        caption: &str,
        panels: impl IntoIterator<Item = Panel>,
    ) -> Option<Self> {
        let (mut panels, mut caption) =
            (Vec::from_iter(panels.into_iter().take(MAX_PANELS + 1)), caption.to_owned());
        if panels.len() > MAX_PANELS {
            panels.truncate(MAX_PANELS);
            caption += &format!(" Only the first {MAX_PANELS} panels are drawn.");
        }
        (!panels.is_empty()).then_some(Self { name, caption, panels })
    }

    pub fn charts(&self) -> impl Iterator<Item = &Chart> {
        self.panels
            .iter()
            .filter_map(|panel| if let Panel::Chart(chart) = panel { Some(chart) } else { None })
    }

    pub fn svg(&self) -> String {
        let count = self.panels.len();
        let pictures: Vec<Picture> =
            self.panels.iter().map(|panel| panel.picture(count == 1)).collect();
        let columns = if count == 4 { 2 } else { count.min(if count > 12 { 4 } else { 3 }) };
        let pitch = pictures.iter().map(|picture| picture.size[0]).fold(0.0, f64::max);
        let (mut body, width, mut top) = (String::new(), pitch * columns as f64, 0.0);
        for row in pictures.chunks(columns) {
            for (column, picture) in row.iter().enumerate() {
                body += &svg::moved([pitch * column as f64, top], &picture.body);
            }
            top += row.iter().map(|picture| picture.size[1]).fold(0.0, f64::max);
        }
        let legend =
            Legend::new(self.charts().flat_map(|chart| &chart.series), [MARGIN, top + 8.0], width);
        body += &legend.draw();
        top = legend.bottom;
        let style = format!(r##"font-size="{CAPTION_SIZE}" fill="#555555""##);
        for line in
            wrapped(&self.caption, ((width - 2.0 * MARGIN) / (0.54 * CAPTION_SIZE)) as usize)
        {
            body += &svg::text([MARGIN, top + 4.0], "start", &style, &line);
            top += CAPTION_ROW;
        }
        svg::document([width, top], &body)
    }
}
