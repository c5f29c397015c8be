//! A picture as PDF, with its lines as lines and its text as text.

use super::svg;
use krilla::configure::{ConfigurationBuilder, PdfVersion};
use krilla::geom::Size;
use krilla::page::PageSettings;
use krilla::{Document, SerializeSettings};
use krilla_svg::{SurfaceExt, SvgSettings};

const POINTS_PER_PIXEL: f32 = 0.75;

/// With a page for each of `pictures`.
pub fn of_svgs(pictures: &[String]) -> Result<Vec<u8>, Box<dyn std::error::Error + Send + Sync>> {
    // The first version with opacity. pdfLaTeX warns of any newer than its own.
    let configuration = ConfigurationBuilder::new().with_version(PdfVersion::Pdf14).finish();
    let configuration = configuration.map_err(|cause| format!("{cause:?}"))?;
    let mut document =
        Document::new_with(SerializeSettings { configuration, ..Default::default() });
    let parse = svg::parser(svg::PRINT_FONT);
    for picture in pictures {
        let tree = parse(picture)?;
        let [width, height] =
            [tree.size().width(), tree.size().height()].map(|side| side * POINTS_PER_PIXEL);
        let size = Size::from_wh(width, height).ok_or("the picture is empty")?;
        let mut page = document.start_page_with(PageSettings::new(size));
        page.surface().draw_svg(&tree, size, SvgSettings::default());
        page.finish();
    }
    Ok(document.finish().map_err(|cause| format!("{cause:?}"))?)
}
