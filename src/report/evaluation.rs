//! Where a model goes wrong, and what it has learnt to look for.

use super::svg;
use super::table::Table;
use crate::classify::{Classifier, Evaluation};
use crate::data::Images;
use crate::error::{At, Result};
use crate::model::{Layer, ParameterRole};
use crate::store::{Diverted, draw};
use crate::text::{percent, significant};
use data_encoding::BASE64;
use image::{DynamicImage, ImageFormat, ImageResult, Rgb, RgbImage};
use std::io::Cursor;
use std::path::Path;

const MOST_MISTAKES: usize = 40;
const MOST_PAIRS: usize = 20;
const MOST_UNITS: usize = 100;
const MOST_LETTERS: usize = 11;
const TILES_ACROSS: usize = 10;
const TILE: f64 = 84.0;
const BLUE: [f64; 3] = [0.0, 114.0, 178.0];
const RED: [f64; 3] = [213.0, 94.0, 0.0];

/// The confusion matrix, with each class's accuracy at the end of its row.
pub fn confusion_table(evaluation: &Evaluation) -> Table {
    let labels = evaluation.titles().into_iter();
    let row = |(label, (counts, accuracy)): (String, (&Vec<usize>, &Option<f64>))| {
        let counts =
            counts.iter().map(|&count| if count == 0 { ".".into() } else { count.to_string() });
        [label].into_iter().chain(counts).chain([accuracy.map_or("-".into(), percent)]).collect()
    };
    Table {
        caption: "Rows are true labels, and columns predicted ones.".into(),
        header: [String::new()]
            .into_iter()
            .chain(labels.clone())
            .chain(["accuracy".into()])
            .collect(),
        rows: labels
            .zip(evaluation.confusion.iter().zip(&evaluation.accuracy_by_class))
            .map(row)
            .collect(),
    }
}

/// Writes `weights.svg`, and `confusion.svg` and `mistakes.svg`, or for an autoencoder
/// `reconstructions.svg`. Gives their names too.
pub fn write_evaluation(
    model: &Classifier,
    images: &Images,
    evaluation: &Evaluation,
    folder: &Path,
) -> Result<(Vec<&'static str>, Vec<Diverted>)> {
    let mut drawings = match evaluation.accuracy {
        Some(accuracy) => vec![
            ("confusion.svg", confusion(evaluation, accuracy)),
            ("mistakes.svg", mistakes(model, images, evaluation).at(folder)?),
        ],
        None => vec![("reconstructions.svg", reconstructions(model, images, evaluation, folder)?)],
    };
    drawings.push(("weights.svg", weights(model, images.size).at(folder)?));
    let names = drawings.iter().map(|(name, _)| *name).collect();
    let drawings = drawings.into_iter().map(|(name, svg)| (name.into(), svg.into()));
    Ok((names, draw(folder, "evaluation", drawings.collect())?))
}

fn reconstructions(
    model: &Classifier,
    images: &Images,
    evaluation: &Evaluation,
    folder: &Path,
) -> Result<String> {
    let loss = |index: usize| evaluation.predictions[index].loss;
    let first = MOST_PAIRS.min(images.count());
    let mut worst = Vec::from_iter(first..images.count());
    worst.sort_by(|&a, &b| loss(b).total_cmp(&loss(a)));
    worst.truncate(MOST_PAIRS / 2);
    let rows = Vec::from_iter((0..first).chain(worst));
    let rebuilt = model.reconstruct(&images.select(rows.iter().copied()))?;
    let pair = |(place, &index): (usize, &usize)| {
        [
            (images.picture(index).into(), vec![format!("row {}", index + 1)]),
            (
                rebuilt.picture(place).into(),
                vec![format!("loss {}", significant(loss(index).into(), 3))],
            ),
        ]
    };
    let title = format!(
        "Each image beside its reconstruction: the first {first}, and then the {} with the highest loss",
        rows.len() - first
    );
    sheet(&title, rows.iter().enumerate().flat_map(pair).collect()).at(folder)
}

/// A class's name, cut to what fits under a tile.
fn shortened(name: &str) -> String {
    if name.chars().count() <= MOST_LETTERS {
        name.into()
    } else {
        name.chars().take(MOST_LETTERS - 1).chain(['…']).collect()
    }
}

/// `colour` at `strength` from 0 to 1 on white.
fn tint(colour: [f64; 3], strength: f64) -> [u8; 3] {
    colour.map(|channel| (255.0 + (channel - 255.0) * strength) as u8)
}

fn confusion(evaluation: &Evaluation, accuracy: f64) -> String {
    let (matrix, classes) = (&evaluation.confusion, evaluation.labels.len());
    let cell = if classes <= 12 { 46.0 } else { 34.0 };
    let titles: Vec<String> = evaluation.titles().iter().map(|title| shortened(title)).collect();
    // Titles that are too long for a cell stand on end, and need room.
    let longest = titles.iter().map(|title| title.chars().count()).max().unwrap_or(0);
    let room = if longest > 3 { 8.0 * (longest - 2) as f64 } else { 0.0 };
    let ([left, top], side) = ([64.0 + room, 84.0 + room], cell * classes as f64);
    let cells = || {
        matrix.iter().enumerate().flat_map(|(row, counts)| {
            counts.iter().enumerate().map(move |(column, &count)| (row, column, count))
        })
    };
    let most = |right: bool| {
        cells()
            .filter(|&(row, column, _)| (row == column) == right)
            .map(|(.., count)| count)
            .max()
            .unwrap_or(0)
            .max(1)
    };
    let (most_right, most_wrong) = (most(true), most(false));

    let mut body = svg::heading(
        [16.0, 26.0],
        &format!("Confusion matrix: {} of {} right", percent(accuracy), evaluation.count),
    );
    body += &svg::text([left + side / 2.0, 54.0], "middle", "", "predicted label");
    body +=
        &svg::text([-top - side / 2.0, 26.0], "middle", r#"transform="rotate(-90)""#, "true label");
    for (index, title) in titles.iter().enumerate() {
        let middle = cell * (index as f64 + 0.5);
        body += &if room > 0.0 {
            svg::text(
                [8.0 - top, left + middle + 4.5],
                "start",
                r#"transform="rotate(-90)""#,
                title,
            )
        } else {
            svg::text([left + middle, top - 8.0], "middle", "", title)
        };
        body += &svg::text([left - 8.0, top + middle + 4.5], "end", "", title);
    }
    for (row, column, count) in cells() {
        // Mistakes have a scale of their own, or they would all look white.
        let (colour, most) = if row == column { (BLUE, most_right) } else { (RED, most_wrong) };
        let [red, green, blue] = tint(colour, 0.6 * count as f64 / most as f64);
        let [x, y] = [left + cell * column as f64, top + cell * row as f64];
        body += &svg::rect(
            [x, y],
            [cell; 2],
            &format!(r##"fill="rgb({red},{green},{blue})" stroke="#dddddd""##),
        );
        if count > 0 {
            body += &svg::text(
                [x + cell / 2.0, y + cell / 2.0 + 4.5],
                "middle",
                "",
                &count.to_string(),
            );
        }
    }
    svg::document([(left + side + 20.0).max(420.0), top + side + 20.0], &body)
}

fn mistakes(model: &Classifier, images: &Images, evaluation: &Evaluation) -> ImageResult<String> {
    let predictions = &evaluation.predictions;
    let mut wrong: Vec<usize> = (0..images.count())
        .filter(|&index| predictions[index].label != images.labels[index])
        .collect();
    wrong.sort_by(|&a, &b| predictions[b].probability.total_cmp(&predictions[a].probability));
    let tile = |&index: &usize| {
        let prediction = predictions[index];
        let [own, answer] = [images.labels[index], prediction.label]
            .map(|label| shortened(&model.description.title(label)));
        // Names are too long to share a line.
        let labels = if evaluation.names.is_empty() {
            vec![format!("{own} → {answer}")]
        } else {
            vec![own, format!("→ {answer}")]
        };
        (
            images.picture(index).into(),
            [labels, vec![percent(prediction.probability.into()), format!("row {}", index + 1)]]
                .concat(),
        )
    };
    let title = format!(
        "The {} most confident of {} mistakes: true → predicted",
        wrong.len().min(MOST_MISTAKES),
        wrong.len()
    );
    sheet(&title, wrong.iter().take(MOST_MISTAKES).map(tile).collect())
}

fn weights(model: &Classifier, size: [usize; 2]) -> ImageResult<String> {
    let (first, values) = (&model.weights.parameters[0], &model.weights.matrices[0]);
    let ([inputs, units], is_convolution) = (first.matrix(), first.shape.len() > 2);
    // Pooling may come before the first weights.
    let layers = model.description.layers.iter().take_while(|own| !matches!(own, Layer::Dense(_)));
    let shrunk = layers.fold(size, |size, layer| match layer {
        Layer::Pool(window) => size.map(|side| side / window),
        _ => size,
    });
    let [height, width] =
        if is_convolution { [inputs.isqrt(); 2] } else { shrunk }.map(|side| side as u32);
    let kind = if is_convolution { "filter" } else { "unit" };
    let tile = |unit: usize| {
        let weight = |pixel: u32| f64::from(values[pixel as usize * units + unit]);
        let largest =
            (0..width * height).map(|pixel| weight(pixel).abs()).fold(f64::MIN_POSITIVE, f64::max);
        let picture = RgbImage::from_fn(width, height, |x, y| {
            let share = weight(y * width + x) / largest;
            Rgb(tint(if share > 0.0 { RED } else { BLUE }, share.abs()))
        });
        let is_output =
            first.role == ParameterRole::OutputWeight && model.description.task.has_accuracy();
        let name = if is_output {
            let label = model.description.classes.first + unit as u8;
            model.description.name(label).map_or_else(|| format!("label {label}"), shortened)
        } else {
            format!("{kind} {unit}")
        };
        (picture.into(), vec![name])
    };
    let title = format!(
        "First-layer weights of {} of {units} {kind}s: red is positive, blue negative",
        units.min(MOST_UNITS)
    );
    sheet(&title, (0..units.min(MOST_UNITS)).map(tile).collect())
}

/// Pictures in rows, each over its lines of text.
fn sheet(title: &str, tiles: Vec<(DynamicImage, Vec<String>)>) -> ImageResult<String> {
    let pitch =
        [TILE + 8.0, TILE + 12.0 + 16.0 * tiles.first().map_or(0, |(_, lines)| lines.len()) as f64];
    let mut body = svg::heading([16.0, 26.0], title);
    for (index, (picture, lines)) in tiles.iter().enumerate() {
        let [x, y] = [
            16.0 + pitch[0] * (index % TILES_ACROSS) as f64,
            42.0 + pitch[1] * (index / TILES_ACROSS) as f64,
        ];
        let mut png = Cursor::new(Vec::new());
        picture.write_to(&mut png, ImageFormat::Png)?;
        let data = BASE64.encode(png.get_ref());
        body += &format!(
            r#"<image x="{x}" y="{y}" width="{TILE}" height="{TILE}" style="image-rendering:pixelated" href="data:image/png;base64,{data}"/>"#
        );
        for (line, text) in lines.iter().enumerate() {
            body += &svg::text(
                [x + TILE / 2.0, y + TILE + 16.0 * (line + 1) as f64],
                "middle",
                "",
                text,
            );
        }
    }
    Ok(svg::document(
        [
            24.0 + pitch[0] * TILES_ACROSS as f64,
            48.0 + pitch[1] * tiles.len().div_ceil(TILES_ACROSS) as f64,
        ],
        &body,
    ))
}
