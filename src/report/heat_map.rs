//! Numbers in rows and columns, each on a shade that says how good it is.

use super::figure::Picture;
use super::prose::wrapped;
use super::style::INK;
use super::svg::{self, LINE, TEXT_SIZE};

/// From the worst to the best.
const SHADES: [[f64; 3]; 2] = [[240.0, 246.0, 252.0], [8.0, 72.0, 140.0]];
const LEAST_COLUMN: f64 = 50.0;

pub struct HeatMap {
    /// What the rows and the columns stand for.
    pub keys: [String; 2],
    pub rows: Vec<String>,
    pub columns: Vec<String>,
    /// Row by row.
    pub tiles: Vec<Option<Tile>>,
}

pub struct Tile {
    pub lines: Vec<String>,
    /// From 0 for the worst to 1 for the best.
    pub merit: f64,
    pub is_framed: bool,
}

impl HeatMap {
    pub fn draw(&self, width: f64) -> Picture {
        let labels = self.rows.iter().chain([&self.keys[0]]);
        let left =
            labels.map(|label| svg::width_of(label)).fold(0.0, f64::max).min(0.3 * width) + 14.0;
        let count = self.columns.len() as f64;
        let pitch = ((width - left - 6.0) / count).clamp(LEAST_COLUMN, 150.0);
        // Whole words, in a smaller font if need be.
        let broken = |text: &String, room: f64| {
            wrapped(text, ((room / svg::width_of("x")) as usize).max(16))
        };
        let headings = Vec::from_iter(self.columns.iter().map(|own| {
            if svg::width_of(own) < pitch {
                vec![own.clone()]
            } else {
                broken(&own.replace('=', "= "), 0.0)
            }
        }));
        let first = if self.keys[1].is_empty() { 36.0 } else { 56.0 };
        let top = first + 6.0 + LINE * headings.iter().map(Vec::len).max().unwrap_or(1) as f64;
        let mut body = svg::text([left + pitch * count / 2.0, 49.0], "middle", "", &self.keys[1]);
        body += &svg::text(
            [left - 8.0, top - 9.0],
            "end",
            &svg::shrunk(&self.keys[..1], TEXT_SIZE, left - 12.0),
            &self.keys[0],
        );
        let font = svg::shrunk(&headings.concat(), TEXT_SIZE, pitch - 3.0);
        for (index, lines) in headings.iter().enumerate() {
            let middle =
                [left + pitch * (index as f64 + 0.5), top - 6.0 - LINE * lines.len() as f64 / 2.0];
            body += &svg::lines(middle, "middle", &font, lines);
        }
        let (mut y, tiles) = (top, self.tiles.iter().flatten());
        let font = svg::shrunk(
            &Vec::from_iter(tiles.clone().flat_map(|tile| &tile.lines)),
            TEXT_SIZE,
            pitch - 7.0,
        );
        let least = tiles.map(|tile| tile.lines.len()).max().unwrap_or(1);
        for (name, tiles) in self.rows.iter().zip(self.tiles.chunks(self.columns.len())) {
            let name = broken(name, left);
            let height = (LINE * name.len().max(least) as f64 + 8.0).max(34.0);
            body += &svg::lines(
                [left - 8.0, y + height / 2.0],
                "end",
                &svg::shrunk(&name, TEXT_SIZE, left - 12.0),
                &name,
            );
            for (index, tile) in tiles.iter().enumerate() {
                body.extend(
                    tile.as_ref().map(|own| {
                        own.draw([left + pitch * index as f64, y], [pitch, height], &font)
                    }),
                );
            }
            y += height;
        }
        Picture { size: [width.max(left + pitch * count + 6.0), y + 10.0], body }
    }
}

impl Tile {
    fn draw(&self, [x, y]: [f64; 2], [width, height]: [f64; 2], font: &str) -> String {
        let merit = self.merit.clamp(0.0, 1.0);
        let [red, green, blue] = [0, 1, 2]
            .map(|part| (SHADES[0][part] + merit * (SHADES[1][part] - SHADES[0][part])) as u8);
        let frame = if self.is_framed { r##" stroke="#e69f00" stroke-width="3""## } else { "" };
        let ink = format!(r#"fill="{}" {font}"#, if merit > 0.6 { "white" } else { INK });
        svg::rect(
            [x + 1.5, y + 1.5],
            [width - 3.0, height - 3.0],
            &format!(r#"fill="rgb({red},{green},{blue})"{frame}"#),
        ) + &svg::lines([x + width / 2.0, y + height / 2.0], "middle", &ink, &self.lines)
    }
}
