//! The names of columns that are components of a row, such as `force[0]`.

/// Lists the column names of the `width` components of `name`.
pub fn list_component_names(name: &str, width: usize) -> Vec<String> {
    /// A wider row has no columns.
    const MAX_COMPONENT_COUNT: usize = 9;
    match width {
        1 => vec![name.into()],
        ..=MAX_COMPONENT_COUNT => (0..width)
            .map(|component| format!("{name}[{component}]"))
            .collect(),
        _ => Vec::new(),
    }
}

/// Splits a column name into its base name and its component index, which is 0 if it has none.
pub fn parse_component_name(name: &str) -> (&str, usize) {
    let indexed = name
        .strip_suffix(']')
        .and_then(|name| name.rsplit_once('['));
    indexed
        .and_then(|(name, index)| Some((name, index.parse().ok()?)))
        .unwrap_or((name, 0))
}
