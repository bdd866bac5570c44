//! What the names of a table's columns mean.

use kohort_model::{Result, bail, ensure};

/// Names of coordinates, in letters and digits alone. `@` stands for an axis, and `#` for its
/// number.
pub const POSITIONS: &str = "@ pos@ position@ @pos @position coord@ coordinate@ @coord @coordinate \
                             points# pos# position# r@ @u @m @cm @mm @um @nm @px center@ centre@ \
                             centroid@ @center @centre @centroid location@ point@";
pub const VELOCITIES: &str = "v@ vel@ velocity@ @vel @velocity velocity# vel#";
/// Names of the column that identifies a particle from frame to frame.
pub const IDS: &str =
    "id particle particleid pid atom atomid track trackid trajectory trajectoryid tag index";
/// Names of the third coordinate beside x and y.
const HEIGHTS: &str = "elevation elev altitude alt height depth";
/// Units that may follow a name as a word of their own, as in `time_s`.
const UNITS: &str = "m km cm mm um µm μm micron microns nm ang angstrom ft px pixel pixels s \
                     sec seconds ms us µs μs ns ps fs min";
/// Words that may accompany the name of a counter, as in `frame_number`.
const COUNTER_AFFIXES: [&str; 11] = [
    "", "id", "number", "num", "no", "nr", "index", "idx", "n", "i", "md",
];

/// Column names without their case, punctuation and units: `Pos X [mm]` is `posx`.
pub struct ColumnNames(Vec<ColumnName>);

struct ColumnName {
    original: String,
    /// In lower case, up to a bracket or a slash.
    words: Vec<String>,
    /// How many of `words` come before a unit.
    stem_len: usize,
}

impl ColumnName {
    fn new(original: &str) -> Self {
        let bare = original
            .split(['(', '[', '/'])
            .next()
            .unwrap_or_default()
            .to_lowercase();
        let words = bare
            .split(|letter: char| !letter.is_alphanumeric())
            .filter(|word| !word.is_empty());
        let words: Vec<_> = words.map(String::from).collect();
        let is_unit = |word: &&String| UNITS.split(' ').any(|unit| unit == *word);
        let unit_count = words.iter().skip(1).rev().take_while(is_unit).count();
        Self {
            original: original.into(),
            stem_len: words.len() - unit_count,
            words,
        }
    }

    fn stem(&self) -> String {
        self.words[..self.stem_len].concat()
    }

    /// The unit in brackets or after the stem; empty if there is none.
    fn unit(&self) -> String {
        let bracketed = self
            .original
            .split(['(', '[', ')', ']'])
            .nth(1)
            .map(|unit| unit.trim().to_lowercase());
        bracketed.unwrap_or_else(|| self.words[self.stem_len..].concat())
    }
}

impl ColumnNames {
    pub fn new(names: &[String]) -> Self {
        Self(names.iter().map(|name| ColumnName::new(name)).collect())
    }

    /// The column with the first of these words that is there.
    pub fn find(&self, words: &str) -> Option<usize> {
        let find_by = |spelling: fn(&ColumnName) -> String| {
            let spellings: Vec<_> = self.0.iter().map(spelling).collect();
            words
                .split_whitespace()
                .find_map(|word| spellings.iter().position(|name| name == word))
        };
        find_by(|name| name.words.concat()).or_else(|| find_by(ColumnName::stem))
    }

    /// The column that is named after one of these `counters`, alone or with a word such as
    /// `number`.
    pub fn find_counter(&self, counters: &str) -> Option<usize> {
        let spell = |affix: &str| -> String {
            counters
                .split_whitespace()
                .map(|word| format!("{word}{affix} {affix}{word} "))
                .collect()
        };
        self.find(&COUNTER_AFFIXES.map(spell).concat())
    }

    /// The columns for the first of these patterns that has both x and y.
    pub fn find_vector(&self, patterns: &str) -> [Option<usize>; 3] {
        let find = |patterns: &str, (axis, index)| {
            self.find(&patterns.replace('@', axis).replace('#', index))
        };
        let columns =
            |pattern| [("x", "0"), ("y", "1"), ("z", "2")].map(|axis| find(pattern, axis));
        let detected = patterns
            .split_whitespace()
            .map(columns)
            .find(|columns| !columns[..2].contains(&None));
        detected.map_or([None; 3], |[x, y, z]| {
            [x, y, z.or(find(patterns, ("z", "2")))]
        })
    }

    /// The columns of the coordinates, by the names of the axes or by a surveyor's.
    pub fn find_position(&self) -> [Option<usize>; 3] {
        let mut position = self.find_vector(POSITIONS);
        if let (None, Some(east), Some(north)) = (
            position[0],
            self.find("easting east"),
            self.find("northing north"),
        ) {
            position = [Some(east), Some(north), self.find("z")];
        }
        // Beside a width, a height is the size of an object; beside 2D velocities, it is a field.
        let is_planar = self.find("width").is_some()
            || matches!(self.find_vector(VELOCITIES), [Some(_), _, None]);
        if position[0].is_some() && position[2].is_none() && !is_planar {
            position[2] = self.find(HEIGHTS);
        }
        position
    }

    /// Fails if the names leave doubt that `position` has every coordinate once, in one unit.
    pub fn check_position(&self, position: [Option<usize>; 3]) -> Result<()> {
        let coordinates: Vec<_> = position
            .iter()
            .flatten()
            .map(|&column| &self.0[column])
            .collect();
        for name in &coordinates {
            let count = self
                .0
                .iter()
                .filter(|other| other.original == name.original)
                .count();
            ensure!(
                count == 1,
                "{count} columns are named `{}`; a row must hold one point",
                name.original
            );
        }
        let with_units: Vec<_> = coordinates
            .iter()
            .filter(|name| !name.unit().is_empty())
            .collect();
        if let Some(pair) = with_units
            .windows(2)
            .find(|pair| pair[0].unit() != pair[1].unit())
        {
            bail!(
                "the columns `{}` and `{}` have different units",
                pair[0].original,
                pair[1].original
            );
        }
        let starts_with_z = |name: &&ColumnName| name.words.first().is_some_and(|word| word == "z");
        if position[2].is_none()
            && let Some(name) = self.0.iter().find(starts_with_z)
        {
            let original = &name.original;
            bail!(
                "the column `{original}` could be the third coordinate; name it `z` if it is, and \
                 otherwise without z"
            );
        }
        Ok(())
    }

    /// Whether the name of `column` contains one of these `words`.
    pub fn has_word(&self, column: usize, words: &str) -> bool {
        let name = self.0[column].words.concat();
        words.split_whitespace().any(|word| name.contains(word))
    }
}
