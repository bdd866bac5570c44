//! Feeds the text readers mangled files. `PROPTEST_CASES=100000 cargo test --profile checked` tries
//! more of them.

use std::io::Write;
use std::path::Path;

use flate2::{Compression, write::GzEncoder};
use kohort_formats::source;
use kohort_formats::source::TrajectoryReader;
use kohort_model::Result;
use kohort_model::config::{InputConfig, OneOrMore};
use kohort_model::execution::ExecutionContext;
use kohort_model::frame::{FrameHeader, MotionData, Particles};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};

/// Two frames in each dialect, with every optional part.
const SEEDS: [[&str; 2]; 10] = [
    [
        "ITEM: UNITS\nlj\nITEM: TIME\n0.5\nITEM: TIMESTEP\n0\nITEM: NUMBER OF ATOMS\n2\nITEM: BOX BOUNDS xy xz yz pp pp fm\n\
         0 9 1\n0 8 0\n0 7 -1\nITEM: ATOMS id type element mass xs ys zs vx vy vz\n\
         1 1 C 12 .1 .2 .3 1 2 3\n2 2 H 1 .4 .5 .6 -1 -2 -3e-1\n",
        "ITEM: TIMESTEP\n10\nITEM: NUMBER OF ATOMS\n1\nITEM: BOX BOUNDS abc origin pp pp pp\n9 0 0 0\n0 9 0 0\n0 0 1 -.5\n\
         ITEM: ATOMS id type mass x y z vx vy\n1 1 3 1 2 0 4 5\n",
    ],
    [
        "2\nLattice=\"9 0 0 0 9 0 0 0 9\" Properties=species:S:1:pos:R:3:Z:I:1:momenta:R:3 pbc=[T, T, F] step=1\n\
         Cu 1 2 3 29 1 1 1\nAu 4 5 6 79 2 2 2\n",
        "1\nOrigin={1 1 1} note=\"a \\\" b\" Properties=species:S:1:pos:R:3:Z:I:1:velo:R:3\nCu 1 2 3 29 1 1 1\n",
    ],
    [
        "2\ni = 1, time = 0.5\nO 1 2 3\nH 4 5 6\n",
        "2\n\n8 1 2 3\n1 4 5 6\n",
    ],
    [
        "Water t= 0.0 step= 0\n    2\n    1SOL     OW    1   0.132   0.603   0.147 -0.4238  0.2895 -0.3231\n\
         \x20   1SOL    HW1    2   0.230   0.590   0.134 -0.6087 -0.8797 -0.6433\n 2 2 2\n",
        "\n    1\n    1SOL     OW    1   0.132   0.603   0.147\n 2 2 2\n",
    ],
    [
        "Title\nframe;type;\"x [m]\";y;vx;vy;mass\n1;a;0,5;1;2;3;4\n1;b;1,5;2;3;4;5\n",
        "2;a;2,5;3;4;5;6\n",
    ],
    [
        "# scan\n1.5, 2.5, 3.5, 255\n4.5, 5.5, 6.5, 0\n",
        "7.5, 8.5, 9.5, 1\n",
    ],
    [
        "# step 0\n1.5 2.5 3.5\n4.5 5.5 6.5\n",
        "# step 1\n7.5 8.5 9.5\n",
    ],
    ["//X;Y;Z\n2\n1.5;2.5;3.5\n4.5;5.5;6.5\n", "1\n7.5;8.5;9.5\n"],
    [
        "id,t,x,y\n1,0,1.5,2.5\n1,1,3.5,4.5\n",
        "2,0,5.5,6.5\n2,1,7.5,8.5\n",
    ],
    [
        "2\nProperties=species:S:1:pos:R:3:move_mask:L:3\nCu 1 2 3 T T F\nca 4 5 6 F F F\n",
        "1\nProperties=species:S:1:pos:R:3:move_mask:L:1\nCu 1 2 3 T\n",
    ],
];

#[rustfmt::skip]
const SNIPPETS: &[&str] = &[
    "", "\n", "\r\n", " ", "\t", ",", ";", "\"", "#", ":", "=", "[", "\\", ".", "-", "e", "0", "1", "\0", "é", "\u{feff}", "nan",
    "1e999", "68719476736", "18446744073709551615", "ITEM: ", "ITEM: ATOMS\n", "x", "0\n\n", "Properties=pos:R:65535",
];

type Frame = (FrameHeader, Vec<[f64; 3]>);

/// Reads every frame with up to `columns` extra columns, and checks the lengths of its arrays.
fn read_frames(path: &Path, columns: usize) -> Result<Vec<Frame>> {
    let input = InputConfig {
        path: Some(OneOrMore::One(path.into())),
        ..InputConfig::default()
    };
    let mut source = TrajectoryReader::open(&input, &ExecutionContext::single_rank())?;
    let columns: Vec<_> = source
        .description()
        .columns
        .iter()
        .take(columns)
        .cloned()
        .collect();
    let mut frames = Vec::new();
    let mut particles = Particles::default();
    while let Some(header) = source.advance()? {
        if source.read(&columns, &mut particles)? {
            let atom_count = header.atom_count as usize;
            assert_eq!(particles.len(), atom_count);
            assert_eq!(
                particles.velocities.len(),
                if header.motion == MotionData::Unknown {
                    0
                } else {
                    atom_count
                }
            );
            assert!(
                [
                    particles.kinds.len(),
                    particles.masses.len(),
                    particles.dof.len()
                ]
                .iter()
                .all(|len| [0, atom_count].contains(len))
            );
            assert!(
                particles
                    .kinds
                    .iter()
                    .all(|&kind| (kind as usize) < particles.kind_table.len())
            );
            assert!(
                particles
                    .columns
                    .iter()
                    .all(|column| column.len() == atom_count)
            );
            frames.push((
                header,
                (0..atom_count)
                    .map(|atom| particles.positions.get(atom))
                    .collect(),
            ));
        }
    }
    Ok(frames)
}

/// The frames in some text, which must be the same whether it can be sought or is a stream.
fn parse_frames(text: &[u8]) -> Option<Vec<Frame>> {
    let mut compressed = GzEncoder::new(Vec::new(), Compression::none());
    compressed.write_all(text).unwrap();
    let [uncompressed, compressed] = [text, &compressed.finish().unwrap()].map(|bytes| {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        file.write_all(bytes).unwrap();
        let _ = source::visit_position_blocks(file.path(), |_| Ok(()));
        let _ = read_frames(file.path(), 3);
        read_frames(file.path(), 0).ok()
    });
    assert_eq!(format!("{uncompressed:?}"), format!("{compressed:?}"));
    uncompressed
}

proptest! {
    #![proptest_config(Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn mutated_text_is_read_consistently_or_rejected(
        edits in prop::collection::vec((any::<Index>(), 0..12_usize, select(SNIPPETS)), 1..4),
    ) {
        for seed in SEEDS {
            let mut text = seed.concat().into_bytes();
            for (offset, removed, inserted) in &edits {
                let offset = offset.index(text.len());
                text.splice(offset..text.len().min(offset + removed.saturating_sub(4)), inserted.bytes());
            }
            // Blanks at the ends of lines keep them from the fast path.
            let padded = text.split(|&byte| byte == b'\n').collect::<Vec<_>>().join(&b"  \n"[..]);
            if let (Some(fast), Some(slow)) = (parse_frames(&text), parse_frames(&padded)) {
                prop_assert_eq!(format!("{fast:?}"), format!("{slow:?}"));
            }
        }
    }

    #[test]
    fn numbers_are_rounded_correctly(
        numbers in prop::collection::vec("-?[0-9]{1,2}\\.[0-9]{0,20}|[-+]?[0-9]{1,9}(\\.[0-9]{0,14})?(e-?[0-9]{1,2})?", 300),
    ) {
        let text: String = numbers.chunks(3).map(|row| row.join(" ") + "\n").collect();
        let frames = parse_frames(text.as_bytes()).unwrap();
        let read = frames[0].1.as_flattened().iter().map(|number| number.to_bits());
        prop_assert!(read.eq(numbers.iter().map(|number| number.parse::<f64>().unwrap().to_bits())));
    }
}

#[test]
fn truncation_at_any_byte_keeps_earlier_frames() {
    for [first, second] in &SEEDS[..5] {
        let text = [*first, second].concat();
        let complete_frames = parse_frames(text.as_bytes()).unwrap();
        assert_eq!(complete_frames.len(), 2);
        // A table shows that a frame is whole only by the next one's number.
        let earliest = first.len() + usize::from(first.starts_with("Title"));
        for truncated_len in earliest..text.len() {
            let frames = parse_frames(&text.as_bytes()[..truncated_len])
                .unwrap_or_else(|| panic!("refused: {}", &text[..truncated_len]));
            assert_eq!(
                frames.len(),
                if truncated_len == text.len() - 1 {
                    2
                } else {
                    1
                },
                "{}",
                &text[..truncated_len]
            );
            assert_eq!(frames[0], complete_frames[0]);
        }
    }
}

#[test]
fn cloud_is_streamed_in_bounded_blocks() {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    let text: String = (0..400_000)
        .map(|point| format!("{point}.5 1 2\n"))
        .collect();
    file.write_all(text.as_bytes()).unwrap();
    let mut point_count = 0;
    let mut block_count = 0;
    let visit = |block: &[[f64; 3]]| {
        assert!(
            block
                .iter()
                .zip(point_count..)
                .all(|(point, index)| *point == [index as f64 + 0.5, 1.0, 2.0])
        );
        point_count += block.len();
        block_count += 1;
        Ok(())
    };
    source::visit_position_blocks(file.path(), visit).unwrap();
    assert!(point_count == 400_000 && block_count > 2);
}
