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

pub struct Figure {
    /// Its files' name, with no ending.
    pub name: &'static str,
    pub caption: String,
    pub panels: Vec<Panel>,
}

pub enum Panel {
    Chart(Chart),
    /// Laid out for the width [`WIDE`] and for [`NARROW`].
    Drawn {
        title: String,
        pictures: [Picture; 2],
    },
}

pub struct Picture {
    pub size: Pixel,
    pub body: String,
}

impl Panel {
    pub fn drawn(title: &str, draw: impl Fn(f64) -> Picture) -> Self {
        Self::Drawn { title: title.into(), pictures: [WIDE, NARROW].map(draw) }
    }

    fn picture(&self, is_alone: bool) -> Picture {
        match self {
            Self::Chart(chart) => {
                let size = if is_alone { [WIDE, 400.0] } else { [NARROW, 310.0] };
                Picture { size, body: Frame::new(chart, size, 0.0).draw() }
            }
            Self::Drawn { pictures, .. } => {
                let Picture { size, body } = &pictures[usize::from(!is_alone)];
                Picture { size: *size, body: body.clone() }
            }
        }
    }
}

impl Figure {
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
