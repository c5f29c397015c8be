//! SVG's elements as text. Everything that is not a number goes through [`escape`].

use super::style::INK;
use data_encoding::BASE64;
use resvg::usvg::{self, Options, Tree};

/// Embedded in every picture, so that text shows on a machine with no fonts.
pub const FONT: &[u8] = include_bytes!("assets/DejaVuSans-subset.ttf");
pub const TEXT_SIZE: f64 = 13.0;

pub type Pixel = [f64; 2];

pub fn escape(text: &str) -> String {
    // XML has no way at all to write most control characters.
    minijinja::HtmlEscape(&text.replace(char::is_control, " ")).to_string()
}

/// About how wide the text is drawn.
pub fn width_of(text: &str) -> f64 {
    0.6 * TEXT_SIZE * text.chars().count() as f64
}

/// `text`, cut short if it would be wider than `room`.
pub fn fitted(text: &str, room: f64) -> String {
    let most = (room / width_of("x")) as usize;
    if text.chars().count() <= most {
        text.into()
    } else {
        text.chars().take(most.saturating_sub(1)).chain(['…']).collect()
    }
}

pub fn text([x, y]: Pixel, anchor: &str, attributes: &str, text: &str) -> String {
    format!(
        r#"<text x="{x:.1}" y="{y:.1}" text-anchor="{anchor}" {attributes}>{}</text>"#,
        escape(text)
    )
}

pub fn heading(at: Pixel, heading: &str) -> String {
    text(at, "start", r#"font-size="15""#, heading)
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
            data +=
                &format!("{}{x:.1} {y:.1}", if last.replace(point).is_some() { 'L' } else { 'M' });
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
