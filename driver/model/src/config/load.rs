//! Building a configuration from a TOML file and from `KEY=VALUE` settings.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use toml::{Table, Value};

use super::tables::{Config, PropertyConfig};
use crate::error::{Context, Error, Result};
use crate::spelling::find_closest_match;
use crate::usage;

/// A longer file is not a configuration, and is rejected before it fills the memory.
const MAX_FILE_BYTES: u64 = 1 << 24;
/// An error quotes at most this many characters of a line.
const MAX_QUOTED_LENGTH: usize = 100;

/// A builder of a [`Config`]. Later settings replace earlier ones.
#[derive(Default)]
pub struct ConfigLoader(Table);

impl ConfigLoader {
    /// Starts from a file, whose relative paths are relative to its directory.
    pub fn from_file(path: &Path) -> Result<Self> {
        let mut text = String::new();
        File::open(path)
            .and_then(|file| file.take(MAX_FILE_BYTES).read_to_string(&mut text))
            .with_context(|| format!("cannot read {}", path.display()))?;
        if text.len() as u64 == MAX_FILE_BYTES {
            return Err(usage!(
                "{} is too long to be a configuration",
                path.display()
            ));
        }
        Self::from_text(&text, path.parent().unwrap_or(path)).context(path.display())
    }

    /// Starts from TOML text, whose relative paths are relative to `directory`.
    pub fn from_text(text: &str, directory: &Path) -> Result<Self> {
        let mut config: Config =
            toml::from_str(text).map_err(|error| locate_error(text, &error))?;
        for path in config.input.paths_mut().chain(&mut config.output.path) {
            *path = directory.join(&path);
        }
        config.validate()?;
        Ok(Self(Table::try_from(config)?))
    }

    /// Applies `KEY=VALUE`, where the value is TOML or a bare word.
    pub fn apply_setting(&mut self, setting: &str) -> Result<()> {
        let Some((key, text)) = setting.split_once('=') else {
            return Err(Error::MalformedSetting(setting.into()));
        };
        let key = key.trim();
        let value = parse_value(key, text.trim());
        check_value(key, &value).map_err(|cause| usage!("`{setting}`: {cause}"))?;

        if let Some(Value::Table(map)) = self.0.get_mut("map") {
            // These two keys exclude each other.
            match key {
                "map.grid" => map.remove("neurons"),
                "map.neurons" => map.remove("grid"),
                _ => None,
            };
        }
        insert_dotted_key(&mut self.0, key, value);
        Ok(())
    }

    /// Validates and returns the configuration.
    pub fn finish(self) -> Result<Config> {
        let mut config: Config = self
            .0
            .try_into()
            .map_err(|error| usage!("{}", error.message()))?;
        config.validate()?;
        // A result stores its configuration as JSON, which has no infinity.
        let make_finite = |limit: &mut f64| *limit = limit.clamp(f64::MIN, f64::MAX);
        if let Some(region) = &mut config.input.region {
            region
                .min
                .iter_mut()
                .chain(&mut region.max)
                .for_each(make_finite);
        }
        for property in &mut config.property {
            property
                .above
                .iter_mut()
                .chain(&mut property.below)
                .for_each(make_finite);
        }
        Ok(config)
    }
}

/// Converts a parser's error into one that quotes the line of `text`.
fn locate_error(text: &str, error: &toml::de::Error) -> Error {
    let line_index = error
        .span()
        .map_or(0, |span| text[..span.start].matches('\n').count());
    let line = text.lines().nth(line_index).unwrap_or_default();
    let quoted: String = line.trim().chars().take(MAX_QUOTED_LENGTH).collect();
    let unknown_key = text
        .parse()
        .ok()
        .and_then(|table| describe_unknown_key(&table));
    let cause = unknown_key.as_deref().unwrap_or(error.message());
    usage!("line {}, `{quoted}`: {cause}", line_index + 1)
}

/// Parses `text` as TOML, unless `key` needs a string: `10:20` is a TOML time, and `1` a number.
fn parse_value(key: &str, text: &str) -> Value {
    let word = Value::from(text);
    let Ok(value) = text.parse::<Value>() else {
        return word;
    };
    if check_value(key, &value).is_ok() {
        return value;
    }
    // If both are invalid, the caller reports the error of the one that is returned.
    if value.is_datetime() || check_value(key, &word).is_ok() {
        word
    } else {
        value
    }
}

/// Checks that `key` exists and accepts the type of `value`.
fn check_value(key: &str, value: &Value) -> Result<(), String> {
    let mut table = Table::new();
    insert_dotted_key(&mut table, key, value.clone());
    let unknown_key = describe_unknown_key(&table);
    match table.try_into::<Config>() {
        Ok(_) => Ok(()),
        Err(error) => Err(unknown_key.unwrap_or_else(|| error.message().into())),
    }
}

fn insert_dotted_key(table: &mut Table, key: &str, value: Value) {
    let Some((outer_key, inner_key)) = key.split_once('.') else {
        table.insert(key.into(), value);
        return;
    };
    let mut nested = match table.remove(outer_key) {
        Some(Value::Table(nested)) => nested,
        _ => Table::new(),
    };
    insert_dotted_key(&mut nested, inner_key, value);
    table.insert(outer_key.into(), nested.into());
}

/// Describes the first key of `table` that [`Config`] lacks, with the most similar valid key.
fn describe_unknown_key(table: &Table) -> Option<String> {
    let template = Config {
        property: vec![PropertyConfig::default()],
        ..Config::default()
    };
    let valid_keys = list_dotted_keys(&serde_json::to_value(template).ok()?);
    let actual_keys = list_dotted_keys(&serde_json::to_value(table).ok()?);
    let unknown_key = actual_keys
        .into_iter()
        .find(|key| !valid_keys.contains(key))?;

    let get_name = |key: &str| key.rsplit('.').next().unwrap_or_default().to_lowercase();
    let candidates = || valid_keys.iter().map(String::as_str);
    let key_in_other_table = candidates().find(|key| get_name(key) == get_name(&unknown_key));
    let suggestion = key_in_other_table.or(find_closest_match(&unknown_key, candidates()))?;
    Some(format!(
        "unknown key `{unknown_key}`; did you mean `{suggestion}`?"
    ))
}

/// Lists the second-level keys as `table.key`, and then the top-level keys.
fn list_dotted_keys(config: &serde_json::Value) -> Vec<String> {
    let sections = config.as_object().into_iter().flatten();
    let mut keys = Vec::new();
    for (section, value) in sections.clone() {
        let tables = value
            .as_array()
            .map_or(std::slice::from_ref(value), Vec::as_slice);
        for table in tables.iter().filter_map(|table| table.as_object()) {
            keys.extend(table.keys().map(|key| format!("{section}.{key}")));
        }
    }
    keys.extend(sections.map(|(section, _)| section.clone()));
    keys
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::ErrorKind;

    fn load_settings(settings: &[&str]) -> Result<Config> {
        let mut loader = ConfigLoader::default();
        for setting in settings {
            loader.apply_setting(setting)?;
        }
        loader.finish()
    }

    #[test]
    fn settings_equal_their_toml_form() {
        let cases: [(&[&str], &str); 5] = [
            (&["input.units=metal"], "input.units = 'metal'"),
            (&["input.frames=10:20"], "input.frames = '10:20'"),
            (&["input.group=1"], "input.group = '1'"),
            (&["map.seed=1", " map.seed = 2 "], "map.seed = 2"),
            (&["map.grid=[2,2]", "map.neurons=5"], "map.neurons = 5"),
        ];
        for (settings, text) in cases {
            let expected: Config = toml::from_str(text).unwrap();
            assert_eq!(load_settings(settings).unwrap(), expected, "{settings:?}");
        }
    }

    #[test]
    fn invalid_settings_are_usage_errors_that_name_the_key() {
        let cases = [
            ("map.neuron=5", "did you mean `map.neurons`"),
            ("input.seed=5", "did you mean `map.seed`"),
            ("map.seed", "KEY=VALUE"),
            (
                "track.alpha=1.5",
                "`track.alpha` must be from 0 to 1, got 1.5",
            ),
            (
                "input.dimension=4",
                "`input.dimension` must be 2 or 3, got 4",
            ),
            ("input.idle_timeout=5", "`input.follow = true`"),
        ];
        for (setting, expected) in cases {
            let error = load_settings(&[setting]).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Usage, "{setting}");
            assert!(error.to_string().contains(expected), "{error}");
        }
    }
}
