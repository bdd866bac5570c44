//! The fields of a line, and the numbers in them.

/// How a line is split into fields.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Separator {
    /// At runs of white space.
    #[default]
    Whitespace,
    /// At this byte.
    Delimiter(u8),
    /// As in GRO: four fields of five bytes, and then fields of this width.
    FixedWidth(usize),
}

impl Separator {
    /// Returns the byte width of a fixed-width `column`.
    pub fn width(self, column: usize) -> usize {
        match self {
            Self::FixedWidth(width) if column >= 4 => width,
            _ => 5,
        }
    }

    /// Returns the fields of `line`, without surrounding white space and double quotes.
    pub fn split_fields(self, line: &[u8]) -> impl Iterator<Item = &[u8]> {
        let mut rest = Some(if self == Self::Whitespace {
            line.trim_ascii()
        } else {
            line
        });
        (0..).map_while(move |index| {
            let text = rest.take()?;
            let ends_field = |byte: u8| match self {
                Self::Delimiter(delimiter) => byte == delimiter,
                _ => byte.is_ascii_whitespace(),
            };
            let (field, after) = if let Self::FixedWidth(_) = self {
                let (field, after) = text.split_at_checked(self.width(index))?;
                (field, Some(after))
            } else {
                let mut is_quoted = false;
                let end = text.iter().position(|&byte| {
                    is_quoted ^= byte == b'"';
                    !is_quoted && ends_field(byte)
                });
                end.map_or((text, None), |end| (&text[..end], Some(&text[end + 1..])))
            };
            rest = after.map(|after| {
                if self == Self::Whitespace {
                    after.trim_ascii_start()
                } else {
                    after
                }
            });
            Some(match field.trim_ascii() {
                [b'"', inner @ .., b'"'] => inner.trim_ascii(),
                field => field,
            })
        })
    }
}

/// Returns whether `line` holds data: it is not blank, an empty spreadsheet row or a comment.
#[inline]
pub fn is_row(line: &[u8]) -> bool {
    let start = line
        .iter()
        .position(|&byte| byte > b' ' && byte != b',' && byte != b';');
    start.is_some_and(|start| line[start] != b'#' || is_spreadsheet_error(&line[start + 1..]))
}

/// Whether what follows a `#` makes it a cell such as `#DIV/0!` or `#N/A`, whose row must not
/// vanish as a comment.
#[cold]
fn is_spreadsheet_error(text: &[u8]) -> bool {
    let len = text
        .iter()
        .take_while(|byte| matches!(byte, b'A'..=b'Z' | b'/' | b'0'))
        .count();
    text.starts_with(b"N/A") || len > 2 && matches!(text.get(len), Some(b'!' | b'?'))
}

/// Parses a number with a decimal point or a decimal comma. Fortran's `D` exponent and the minus
/// sign `−` are accepted.
pub fn parse_number(field: &[u8], has_decimal_comma: bool) -> Option<f64> {
    if !has_decimal_comma && let Ok(number) = fast_float2::parse(field) {
        return Some(number);
    }
    let text = str::from_utf8(field)
        .ok()
        .filter(|text| !text.contains(if has_decimal_comma { '.' } else { ',' }))?;
    text.replace(',', ".")
        .replace(['d', 'D'], "e")
        .replace('−', "-")
        .parse()
        .ok()
}

/// Parses a logical value of extended XYZ, which may be written as 0 or 1.
#[inline]
pub fn parse_logical(field: &[u8]) -> Option<bool> {
    match field {
        b"T" | b"t" => Some(true),
        b"F" | b"f" => Some(false),
        _ if field.eq_ignore_ascii_case(b"true") => Some(true),
        _ if field.eq_ignore_ascii_case(b"false") => Some(false),
        _ => parse_number(field, false)
            .filter(|value| [0.0, 1.0].contains(value))
            .map(|value| value == 1.0),
    }
}

/// Converts `number` to an integer, if that is exact.
pub fn to_integer(number: f64) -> Option<i64> {
    (number.fract() == 0.0 && number.abs() < 9e15).then_some(number as i64)
}

/// Formats a prefix of `text` for an error message.
pub fn quote(text: &[u8]) -> String {
    const MAX_QUOTED_BYTES: usize = 60;
    let text = text.trim_ascii();
    let prefix = String::from_utf8_lossy(&text[..text.len().min(MAX_QUOTED_BYTES)])
        .replace(char::is_control, " ");
    if text.is_empty() {
        "nothing".into()
    } else {
        format!(
            "`{prefix}{}`",
            if text.len() > MAX_QUOTED_BYTES {
                "…"
            } else {
                ""
            }
        )
    }
}

/// Returns whether `line` is one unsigned integer, such as an atom count.
pub fn is_count(line: &[u8]) -> bool {
    !line.trim_ascii().is_empty() && line.trim_ascii().iter().all(u8::is_ascii_digit)
}
