//! Reads text that is long enough for several threads, and compares every atom with what was
//! written.

use std::fmt::Write as _;
use std::io::Write as _;

use flate2::{Compression, write::GzEncoder};
use kohort_formats::source::TrajectoryReader;
use kohort_model::Result;
use kohort_model::config::{InputConfig, OneOrMore};
use kohort_model::execution::ExecutionContext;
use kohort_model::frame::Particles;

const ATOM_COUNT: usize = 20_000;
const HEADER_LINE_COUNT: usize = 5;

/// The id, the type, the position and the velocity.
type AtomRow = (f32, String, [f64; 3], [f32; 3]);
/// Makes the lines for an atom from its index and its plain row.
type RowFormatter = fn(usize, String) -> String;

fn create_atoms(frame: usize) -> Vec<AtomRow> {
    let atom = |index: usize| {
        let number =
            |salt: usize| ((index * 7919 + frame * 104_729 + salt * 31) % 99_991) as f64 / 8.0;
        let kind = (1 + index % 3 + index / 15_000 * 7).to_string();
        (
            index as f32,
            kind,
            [0, 1, 2].map(number),
            [3, 4, 5].map(|salt| -number(salt) as f32),
        )
    };
    (0..ATOM_COUNT + frame).map(atom).collect()
}

fn create_dump(frames: usize, format_row: RowFormatter) -> String {
    let mut text = String::new();
    for (frame, atoms) in (0..frames).map(create_atoms).enumerate() {
        let count = atoms.len();
        let columns = "id type x y z vx vy vz";
        writeln!(
            text,
            "ITEM: TIMESTEP\n{frame}\nITEM: NUMBER OF ATOMS\n{count}\nITEM: ATOMS {columns}"
        )
        .unwrap();
        for (index, (id, kind, [x, y, z], velocity)) in atoms.into_iter().enumerate() {
            let [u, v, w] = velocity.map(f64::from);
            writeln!(
                text,
                "{}",
                format_row(index, format!("{id} {kind} {x} {y} {z} {u} {v} {w}"))
            )
            .unwrap();
        }
    }
    text
}

/// The whole frames in some bytes, of which only every `step`th is parsed.
fn read_frames(bytes: &[u8], thread_count: usize, step: usize) -> Result<Vec<Vec<AtomRow>>> {
    let mut file = tempfile::NamedTempFile::new()?;
    file.write_all(bytes)?;
    rayon::ThreadPoolBuilder::new()
        .num_threads(thread_count)
        .build()
        .unwrap()
        .install(|| {
            let input = InputConfig {
                path: Some(OneOrMore::One(file.path().into())),
                ..InputConfig::default()
            };
            let mut source = TrajectoryReader::open(&input, &ExecutionContext::single_rank())?;
            let mut frames = Vec::new();
            let mut particles = Particles::default();
            while let Some(header) = source.advance()? {
                if header.step.is_some_and(|frame| frame % step as i64 == 0)
                    && source.read(&["id".into()], &mut particles)?
                {
                    let kind =
                        |index| particles.kind_table[particles.kind_index(index)].to_string();
                    let atom = |index| {
                        (
                            particles.columns[0][index],
                            kind(index),
                            particles.positions.get(index),
                            particles.velocities[index],
                        )
                    };
                    frames.push((0..particles.len()).map(atom).collect());
                }
            }
            Ok(frames)
        })
}

#[test]
fn atom_order_is_independent_of_segment_boundaries() {
    let formatters: [RowFormatter; 7] = [
        |_, row| row,
        |_, row| row + "\r",
        // Enough of these rows make any power of two, so that one ends where a thread's bytes do,
        // or just beside.
        |_, row| format!("{row:>127}"),
        |index, row| format!("{row:>0$}", if index == 0 { 128 } else { 127 }),
        |index, row| format!("{row:>0$}", if index == 0 { 126 } else { 127 }),
        |index, row| {
            ["", "\n", "# remark\n"][if index % 1000 < 3 { index % 1000 } else { 0 }].to_owned()
                + &row
        },
        // Lines that are longer than threads overlap, than a batch, and than a thread's bytes.
        |index, row| {
            " ".repeat(if index % 5000 == 2500 {
                [5000, 30_000, 70_000, 300_000][index / 5000]
            } else {
                0
            }) + &row
        },
    ];
    for (index, format_row) in formatters.into_iter().enumerate() {
        let text = create_dump(3, format_row);
        for (thread_count, step) in [(1, 1), (2, 1), (7, 1), (3, 2)] {
            let expected: Vec<_> = (0..3).step_by(step).map(create_atoms).collect();
            assert!(
                read_frames(text.as_bytes(), thread_count, step).unwrap() == expected,
                "formatter {index} on {thread_count} threads"
            );
        }
    }
}

#[test]
fn parallel_error_names_the_first_invalid_line() {
    let text = create_dump(1, |index, row| {
        if index > 9000 && index % 500 == 123 {
            row + "x"
        } else {
            row
        }
    });
    let expected = format!(
        "line {}: expected a finite number for `vz`",
        HEADER_LINE_COUNT + 9123 + 1
    );
    for thread_count in [1, 2, 7] {
        let message = format!(
            "{:#}",
            read_frames(text.as_bytes(), thread_count, 1).unwrap_err()
        );
        assert!(message.contains(&expected), "{message}");
    }
}

#[test]
fn parallel_scan_handles_truncation_and_missing_newline() {
    let text = create_dump(2, |_, row| row);
    for (missing, frames) in [(1, 2), (20, 1), (500_000, 1)] {
        let expected: Vec<_> = (0..frames).map(create_atoms).collect();
        assert!(
            read_frames(&text.as_bytes()[..text.len() - missing], 4, 1).unwrap() == expected,
            "without {missing} bytes"
        );
    }
}

#[test]
fn stream_longer_than_prefetch_limit_is_read_up_to_truncation() {
    let mut compressed = GzEncoder::new(Vec::new(), Compression::fast());
    compressed
        .write_all(create_dump(4, |_, row| format!("{row:>127}")).as_bytes())
        .unwrap();
    let compressed = compressed.finish().unwrap();
    for (missing, frames) in [(0, 4), (5000, 3)] {
        let expected: Vec<_> = (0..frames).map(create_atoms).collect();
        assert!(
            read_frames(&compressed[..compressed.len() - missing], 2, 1).unwrap() == expected,
            "without {missing} bytes"
        );
    }
}
