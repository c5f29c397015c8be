//! Text in lines of a given width.

/// The width of what the command prints.
pub const COLUMNS: usize = 80;

fn length(text: &str) -> usize {
    text.trim_end().chars().count()
}

/// `text` in lines of 80 columns. A longer word, such as a path, stays whole, and so does a line
/// that is indented, such as a command.
pub fn paragraph(text: &str) -> String {
    let filled = |line: &str| match line.starts_with(' ') {
        true => line.into(),
        false => packed(line.split_inclusive(' ').map(String::from).collect(), COLUMNS).join("\n"),
    };
    Vec::from_iter(text.lines().map(filled)).join("\n")
}

/// `text` in lines of at most `width` characters. They break at spaces, then after a spec's commas,
/// and within a word only if it is longer than a line.
pub fn wrapped(text: &str, width: usize) -> Vec<String> {
    let text = text.replace(char::is_control, " ");
    let mut pieces: Vec<String> = Vec::new();
    for word in text.split_inclusive(' ') {
        let parts = word.split_inclusive(|own| length(word) > width && ",:/".contains(own));
        for part in parts.map(|part| Vec::from_iter(part.chars())) {
            let most = width.max(1) + usize::from(part.len() == width + 1 && part[width] == ' ');
            pieces.extend(part.chunks(most).map(String::from_iter));
        }
    }
    packed(pieces, width)
}

/// `pieces` joined into lines of at most `width` characters.
pub fn packed(pieces: Vec<String>, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for piece in pieces {
        match lines.last_mut() {
            Some(line) if line.chars().count() + length(&piece) <= width => *line += &piece,
            _ => lines.push(piece),
        }
    }
    lines.iter().map(|line| line.trim_end().into()).collect()
}
