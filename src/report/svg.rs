//! SVG's elements as text. Everything that is not a number goes through [`escape`].

use super::prose::wrapped;
use super::style::INK;
use data_encoding::BASE64;
use resvg::usvg::{self, Options, Tree};
use std::sync::LazyLock;
use ttf_parser::Face;

/// Embedded in every picture, so that text shows on a machine with no fonts.
pub const FONT: &[u8] = include_bytes!("assets/DejaVuSans-subset.ttf");
/// A PDF cannot fall back on the reader's fonts, so this one has Latin, Greek and Cyrillic whole.
pub const PRINT_FONT: &[u8] = include_bytes!("assets/DejaVuSans-print.ttf");
const HEADING_SIZE: f64 = 15.0;
pub const TEXT_SIZE: f64 = 13.0;

/// From one line of text to the next.
pub const LINE: f64 = 15.0;

pub type Pixel = [f64; 2];

pub fn escape(text: &str) -> String {
    // XML has no way at all to write most control characters.
    minijinja::HtmlEscape(&text.replace(char::is_control, " ")).to_string()
}

/// How wide the text is drawn. A letter that the font lacks counts as a square.
pub fn width_of(text: &str) -> f64 {
    static FACE: LazyLock<Face> =
        LazyLock::new(|| Face::parse(PRINT_FONT, 0).expect("it is a font"));
    let advance = |own| FACE.glyph_index(own).and_then(|glyph| FACE.glyph_hor_advance(glyph));
    let units = text.chars().map(|own| f64::from(advance(own).unwrap_or(FACE.units_per_em())));
    TEXT_SIZE * units.sum::<f64>() / f64::from(FACE.units_per_em())
}

/// `text`, cut short if it would be wider than `room`.
pub fn fitted(text: &str, room: f64) -> String {
    let mut left = room - width_of("…");
    let fits = |own: &char| {
        left -= width_of(&own.to_string());
        left >= 0.0
    };
    if width_of(text) <= room {
        text.into()
    } else {
        text.chars().take_while(fits).chain(['…']).collect()
    }
}

/// The attribute for the largest font, up to `size`, in which all `lines` fit `room`.
pub fn shrunk<S: AsRef<str>>(lines: &[S], size: f64, room: f64) -> String {
    let widest = lines.iter().map(|line| width_of(line.as_ref())).fold(1.0, f64::max);
    format!(r#"font-size="{}""#, (10.0 * size.min(TEXT_SIZE * room / widest)).floor() / 10.0)
}

/// `lines` one under the other, with their middle at `[x, y]`.
pub fn lines([x, y]: Pixel, anchor: &str, attributes: &str, lines: &[String]) -> String {
    let first = y + 4.5 - LINE * (lines.len() as f64 - 1.0) / 2.0;
    let line = |(row, line): (usize, &String)| {
        text([x, first + LINE * row as f64], anchor, attributes, line)
    };
    lines.iter().enumerate().map(line).collect()
}

/// A whole title above a plot: in two lines if it is long, and as small as it needs to be.
pub fn title(left: f64, title: &str, room: f64) -> String {
    let mut widths = title.chars().count() / 2..;
    let parts = match width_of(title) <= room {
        true => vec![title.into()],
        false => widths
            .find_map(|most| Some(wrapped(title, most.max(24))).filter(|own| own.len() <= 2))
            .unwrap_or_default(),
    };
    lines(
        [left, 18.0],
        "start",
        &shrunk(&parts, if parts.len() > 1 { TEXT_SIZE } else { HEADING_SIZE }, room),
        &parts,
    )
}

pub fn text([x, y]: Pixel, anchor: &str, attributes: &str, text: &str) -> String {
    format!(
        r#"<text x="{x:.1}" y="{y:.1}" text-anchor="{anchor}" {attributes}>{}</text>"#,
        escape(text)
    )
}

pub fn heading(at: Pixel, heading: &str) -> String {
    text(at, "start", &format!(r#"font-size="{HEADING_SIZE}""#), heading)
}

pub fn rect([x, y]: Pixel, [width, height]: Pixel, attributes: &str) -> String {
    format!(r#"<rect x="{x:.1}" y="{y:.1}" width="{width:.1}" height="{height:.1}" {attributes}/>"#)
}

pub fn dot([x, y]: Pixel, radius: f64, colour: &str) -> String {
    format!(r#"<circle cx="{x:.1}" cy="{y:.1}" r="{radius}" fill="{colour}" stroke="white"/>"#)
}

pub fn cross([x, y]: Pixel, colour: &str) -> String {
    let stroke = format!(r#"stroke="{colour}" stroke-width="2""#);
    [-4.0, 4.0].map(|rise| line([[x - 4.0, y - rise], [x + 4.0, y + rise]], &stroke)).concat()
}

pub fn moved([x, y]: Pixel, body: &str) -> String {
    format!(r#"<g transform="translate({x} {y})">{body}</g>"#)
}

/// Path data through `points`, less those too near the one before to see. A point that is not
/// finite breaks the line.
pub fn outline(points: impl IntoIterator<Item = Pixel>) -> String {
    let (mut data, mut last) = (String::new(), None::<Pixel>);
    for point @ [x, y] in points {
        if !(x.is_finite() && y.is_finite()) {
            last = None;
        } else if last.is_none_or(|last| (last[0] - x).hypot(last[1] - y) > 0.4) {
            // Rounding first is several times as fast as `{:.1}`.
            let [x, y] = [x, y].map(|own| (10.0 * own).round() as f32 / 10.0);
            data += &format!("{}{x} {y}", if last.replace(point).is_some() { 'L' } else { 'M' });
        }
    }
    data
}

pub fn line(points: impl IntoIterator<Item = Pixel>, attributes: &str) -> String {
    format!(r#"<path d="{}" {attributes}/>"#, outline(points))
}

/// An `<svg>` for a page, or for drawing over another.
pub fn element([width, height]: Pixel, body: &str) -> String {
    format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" font-family="DejaVu Sans, Verdana, sans-serif" font-size="{TEXT_SIZE}" fill="{INK}">{body}</svg>"#
    )
}

pub fn font_face() -> String {
    format!(
        r#"@font-face{{font-family:"DejaVu Sans";src:url(data:font/ttf;base64,{})}}"#,
        BASE64.encode(FONT)
    )
}

/// Reads pictures back, with all their text in `font`.
pub fn parser(font: &[u8]) -> impl Fn(&str) -> Result<Tree, usvg::Error> + use<> {
    let mut options = Options::default();
    options.fontdb_mut().load_font_data(font.to_vec());
    move |text| Tree::from_str(text, &options)
}

/// A file of its own, on white.
pub fn document(size: Pixel, body: &str) -> String {
    element(
        size,
        &format!("<style>{}</style>{}{body}", font_face(), rect([0.0; 2], size, r#"fill="white""#)),
    ) + "\n"
}
