//! PLY, as text or in either byte order.

use std::fs::File;
use std::io::{BufRead, BufReader, ErrorKind, Read};

use kohort_model::{Context, Error, Result, ensure, invalid_data};
use ply_rs_bw::parser::{ParseError, Parser, Reader};
use ply_rs_bw::ply::{ElementDef, Encoding, Header};

use super::items::{CloudItem, ItemVisitor, ReadOptions, find_column};
use super::ply_row::{CORNERS_ROLE, PlyRow, WEIGHT_ROLE, rename_properties};

/// Limits the search in a file without `end_header`.
const MAX_HEADER_BYTES: u64 = 1 << 24;
/// Limits the parser's messages, which quote the input.
const MAX_MESSAGE_CHARS: usize = 200;
const TRUNCATION_MESSAGE: &str = "the file is truncated";

/// How the rows of an element are used.
#[derive(Clone, Copy, PartialEq)]
enum ElementKind {
    Vertex,
    Face,
    Skipped,
}

/// A reader of the rows that follow the header.
struct RowReader {
    file: BufReader<File>,
    encoding: Encoding,
    parser: Parser<PlyRow>,
    line: String,
}

pub(super) fn read_items(
    mut file: BufReader<File>,
    options: &ReadOptions,
    visit: &mut ItemVisitor,
) -> Result<()> {
    let header = read_header(&mut file)?;
    let vertex_name = find_column("vertex", header.elements.keys().map(String::as_str))
        .ok()
        .context("it has no vertex element")?;
    let mut reader = RowReader {
        file,
        encoding: header.encoding,
        parser: Parser::new(),
        line: String::new(),
    };
    for (name, element) in &header.elements {
        let kind = if name == vertex_name {
            ElementKind::Vertex
        } else if options.reads_faces && name.eq_ignore_ascii_case("face") {
            ElementKind::Face
        } else {
            ElementKind::Skipped
        };
        let renamed_element = rename_properties(element, &list_roles(kind, element, options))?;
        // The rows of an element without properties have no bytes.
        let row_count = if element.properties.is_empty() {
            0
        } else {
            element.count
        };
        for index in 0..row_count {
            reader
                .read_row(&renamed_element)
                .and_then(|row| visit_row(kind, &row, visit))
                .with_context(|| format!("{name} {} of {row_count}", index + 1))?;
        }
        if kind == ElementKind::Vertex && !options.reads_faces {
            break;
        }
    }
    Ok(())
}

fn read_header(file: &mut impl BufRead) -> Result<Header> {
    // Comments may be in any encoding, whereas the parser accepts only UTF-8.
    let mut text = String::new();
    for line in file.take(MAX_HEADER_BYTES).split(b'\n') {
        let line = line?;
        text += &String::from_utf8_lossy(&line);
        text.push('\n');
        if line.trim_ascii() == b"end_header" {
            break;
        }
    }
    Parser::<PlyRow>::new()
        .read_header(&mut Reader::new(text.as_bytes()))
        .map_err(convert_parse_error)
        .context("its PLY header is not valid")
}

/// Lists the roles that `element` must fill, each with the name of its property.
fn list_roles<'a>(
    kind: ElementKind,
    element: &'a ElementDef,
    options: &'a ReadOptions,
) -> Vec<(&'static str, &'a str)> {
    let mut roles = Vec::new();
    match kind {
        ElementKind::Vertex => {
            roles.extend([("x", "x"), ("y", "y"), ("z", "z")]);
            if let Some(name) = &options.weight_column {
                roles.push((WEIGHT_ROLE, name));
            }
        }
        ElementKind::Face => {
            // Programs write either `vertex_index` or `vertex_indices`.
            if let Some(name) = element
                .properties
                .keys()
                .find(|name| name.starts_with("vertex_ind"))
            {
                roles.push((CORNERS_ROLE, name));
            }
        }
        ElementKind::Skipped => {}
    }
    roles
}

#[inline]
fn visit_row(kind: ElementKind, row: &PlyRow, visit: &mut ItemVisitor) -> Result<()> {
    match kind {
        ElementKind::Vertex => visit(CloudItem::Point(row.position, row.weight as f32)),
        ElementKind::Face => visit(CloudItem::Face(&row.corners)),
        ElementKind::Skipped => Ok(()),
    }
}

impl RowReader {
    #[inline]
    fn read_row(&mut self, element: &ElementDef) -> Result<PlyRow> {
        let row = match self.encoding {
            Encoding::Ascii => return PlyRow::parse(self.read_nonblank_line()?, element),
            Encoding::BinaryLittleEndian => self
                .parser
                .read_little_endian_element(&mut self.file, element),
            Encoding::BinaryBigEndian => {
                self.parser.read_big_endian_element(&mut self.file, element)
            }
        };
        row.map_err(convert_parse_error)
    }

    fn read_nonblank_line(&mut self) -> Result<&str> {
        self.line.clear();
        while self.line.trim().is_empty() {
            let byte_count = self.file.read_line(&mut self.line)?;
            ensure!(byte_count > 0, "{TRUNCATION_MESSAGE}");
        }
        Ok(self.line.trim())
    }
}

/// Converts the parser's `error` to a message of one line and bounded length.
fn convert_parse_error(error: ParseError) -> Error {
    if error.kind() == ErrorKind::UnexpectedEof {
        return invalid_data!("{TRUNCATION_MESSAGE}");
    }
    let message = error.to_string().replace(char::is_control, " ");
    invalid_data!("{message:.MAX_MESSAGE_CHARS$}")
}
