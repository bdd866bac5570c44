//! The choice between the short and the long parser for a column.

use fearless_simd::{Level, dispatch};

use super::{long, short};
use crate::source::text::field_index::FieldIndex;

/// With more unparsed fields in its first vector, a column goes directly to the long parser.
const MAX_FIRST_UNPARSED_COUNT: usize = 2;
/// With more than one unparsed field in this many, the long parser is faster.
const MAX_UNPARSED_DIVISOR: usize = 16;

/// A parser for columns of numbers, with a reusable buffer.
#[derive(Default)]
pub struct DecimalParser {
    edges: Vec<[u16; 2]>,
}

impl DecimalParser {
    /// Parses `column` into `numbers`, and returns whether every field was parsed. An unsupported
    /// or invalid field becomes NaN.
    pub fn parse_column(
        &mut self,
        simd_level: Level,
        field_index: &FieldIndex,
        column: usize,
        decimal_mark: u8,
        numbers: &mut Vec<f64>,
    ) -> bool {
        let len = field_index.row_count().next_multiple_of(8);
        self.edges.resize(len, [0; 2]);
        field_index.copy_column(column, &mut self.edges);
        numbers.resize(len, 0.0);
        let field_ranges = self.edges.as_chunks().0;
        let vectors = numbers.as_chunks_mut().0;
        // A few long numbers are cheaper to parse individually. The first vector predicts whether
        // there are more.
        let mut parse_short = |field_ranges| {
            dispatch!(simd_level, simd => {
                short::parse_fields(simd, field_index, field_ranges, decimal_mark, vectors)
            })
        };
        let first_vector = &field_ranges[..field_ranges.len().min(1)];
        let first_unparsed_count = parse_short(first_vector);
        let unparsed_count = if first_unparsed_count <= MAX_FIRST_UNPARSED_COUNT {
            Some(parse_short(field_ranges))
        } else {
            None
        };
        let is_all_parsed = match unparsed_count {
            Some(unparsed_count) if unparsed_count <= len / MAX_UNPARSED_DIVISOR => {
                unparsed_count == 0
            }
            _ => dispatch!(simd_level, simd => {
                long::parse_fields(simd, field_index, field_ranges, decimal_mark, vectors)
            }),
        };
        numbers.truncate(field_index.row_count());
        is_all_parsed
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;
    use crate::source::text::fields::Separator;

    /// Parses `fields` at each SIMD level, compares with the standard library, and counts the
    /// unparsed fields.
    fn count_unparsed(fields: &[String]) -> usize {
        let text: String = fields
            .iter()
            .map(|field| format!("7.5e-01 {field} -2\n"))
            .collect();
        let mut levels = vec![Level::baseline(), Level::new()];
        #[cfg(target_arch = "x86_64")]
        levels.extend(Level::new().as_avx2().map(Level::Avx2));
        let unparsed_count = |simd_level| {
            let mut field_index = FieldIndex::default();
            let mut numbers = Vec::new();
            field_index
                .build(simd_level, text.as_bytes(), Separator::Whitespace, 3)
                .unwrap();
            let is_all_parsed = DecimalParser::default().parse_column(
                simd_level,
                &field_index,
                1,
                b'.',
                &mut numbers,
            );
            assert_eq!(numbers.len(), fields.len());
            for (number, field) in numbers
                .iter()
                .zip(fields)
                .filter(|(number, _)| !number.is_nan())
            {
                assert_eq!(
                    Ok(number.to_bits()),
                    field.parse().map(f64::to_bits),
                    "{field}"
                );
            }
            let unparsed_count = numbers.iter().filter(|number| number.is_nan()).count();
            assert_eq!(is_all_parsed, unparsed_count == 0);
            unparsed_count
        };
        levels.into_iter().map(unparsed_count).max().unwrap()
    }

    fn generate_column(pattern: &'static str) -> impl Strategy<Value = Vec<String>> {
        prop::collection::vec(pattern, 1..200)
    }

    proptest! {
        #![proptest_config(Config {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Config::default()
        })]

        #[test]
        fn typical_numbers_are_all_parsed(
            short in generate_column("-?[0-9]{1,6}(\\.[0-9]{1,8})?"),
            scientific in generate_column("-?[0-9]\\.[0-9]{8,14}[eE][-+]0[0-8]"),
            long in generate_column("-?[0-9]{1,3}\\.[0-9]{14,19}"),
        ) {
            for fields in [short, scientific, long] {
                prop_assert_eq!(count_unparsed(&fields), 0);
            }
        }

        #[test]
        fn other_fields_are_parsed_correctly_or_skipped(
            mut short in generate_column("-?[0-9]{1,3}\\.[0-9]{1,4}"),
            malformed in generate_column(
                "[-+.0-9eE/:]{1,6}\
                 |-?[0-9.]{1,26}([eE][-+]?[0-9]{1,3})?\
                 |-?[0-9]{0,17}\\.[0-9]{0,17}"
            ),
        ) {
            prop_assert!(count_unparsed(&malformed) <= malformed.len());
            for field in malformed.into_iter().take(8) {
                short.push(field);
                prop_assert!(count_unparsed(&short) <= 1);
                short.pop();
            }
        }

        #[test]
        fn numbers_beside_a_tie_are_rounded_correctly(number in 1.0..1e5_f64) {
            // The tie after `number`, in units of its last digit.
            let decimal_count = 22 - format!("{number:.0}").len();
            let units = |number: f64| -> u128 {
                format!("{number:.decimal_count$}").replace('.', "").parse().unwrap()
            };
            let tie = units(number).midpoint(units(number.next_up()));
            let field = |units: u128| {
                let mut field = units.to_string();
                field.insert(field.len() - decimal_count, '.');
                field
            };
            prop_assert!(count_unparsed(&Vec::from_iter((tie - 4..tie + 4).map(field))) <= 1);
        }
    }

    #[test]
    fn exact_tie_is_skipped() {
        assert_eq!(
            count_unparsed(&["9007199254740993".into(), "4503599627370497.5".into()]),
            2
        );
    }
}
