//! Frames of neurons as lines of text, for a serial line.
//!
//! A frame is a [`WireHeader`] line, followed by a line for each [`Neuron`]. A line is `@`, a tag
//! letter, and words in hexadecimal. Its last word is a checksum of the frame so far. Numbers keep
//! all of their bits. Lines that do not begin with `@` are free for other uses.

use crate::bounds::Bounds;
use crate::lattice::Shape;
use crate::memory::Memory;
use crate::neuron::{Neuron, TemperatureEstimate};
use crate::number::Wide;
use crate::scalar::Scalar;
use crate::settings::{Initialization, Settings, Training};
use crate::tracker::Tracker;
use crate::vector::Point;

/// The first byte of every line.
pub const LINE_PREFIX: u8 = b'@';
/// The line that ends the stream.
pub const END_LINE: &str = "@end";
const NEURON_TAG: u8 = b'n';

/// The values of a frame as a whole.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WireHeader<S: Scalar> {
    /// The index of the frame, from 0.
    pub frame_index: u64,
    /// The name of a LAMMPS unit style, padded with zeros; empty if units or masses are unknown.
    pub unit_style: [u8; 8],
    /// The settings of the map, with its actual lattice and draw count.
    pub settings: Settings<S>,
    /// Whether any atom moves.
    pub has_moving_atoms: bool,
    /// The bounding box of the atoms.
    pub bounds: Bounds<S>,
    /// For each edge of the cell, whether it is periodic.
    pub periodic: [bool; 3],
    /// The origin of the cell, followed by its edges.
    pub cell: [Point<S::Wide>; 4],
    /// See [`Tracker::rms_error`].
    pub rms_error: S::Wide,
    /// See [`Tracker::system_temperature`].
    pub system_temperature: Option<TemperatureEstimate<S>>,
}

impl<S: Scalar> WireHeader<S> {
    /// Returns the header of the latest frame of `tracker`, without a unit style, or `None` before
    /// the first frame.
    fn from_tracker<M: Memory>(tracker: &Tracker<S, M>) -> Option<Self> {
        Some(Self {
            frame_index: tracker.frame_count().checked_sub(1)?,
            unit_style: [0; 8],
            settings: Settings {
                shape: Shape::Grid(tracker.lattice()?.grid()),
                samples: Some(tracker.draw_count() as u32),
                ..*tracker.settings()
            },
            has_moving_atoms: tracker.statistics().speed_unit::<S>().is_some(),
            bounds: tracker.bounds(),
            periodic: tracker.cell().periodic(),
            cell: tracker.cell().origin_and_edges(),
            rms_error: tracker.rms_error(),
            system_temperature: tracker.system_temperature(),
        })
    }
}

/// Calls `put` with each byte of the lines for the latest frame of `tracker`, if there is one.
///
/// See [`WireHeader::unit_style`] for `unit_style`.
#[inline(never)]
pub fn send<S: Scalar, M: Memory>(
    tracker: &Tracker<S, M>,
    unit_style: &str,
    put: &mut dyn FnMut(u8),
) {
    let Some(mut header) = WireHeader::from_tracker(tracker) else {
        return;
    };
    for (destination, byte) in header.unit_style.iter_mut().zip(unit_style.as_bytes()) {
        *destination = *byte;
    }
    let mut checksum = Checksum::default();
    send_line(S::WIRE_TAG, &mut checksum, put, &mut |codec| {
        codec.transfer_header(&mut header)
    });
    for mut neuron in tracker.neurons() {
        send_line(NEURON_TAG, &mut checksum, put, &mut |codec| {
            codec.transfer_neuron(&mut neuron)
        });
    }
}

fn send_line(
    tag: u8,
    checksum: &mut Checksum,
    put: &mut dyn FnMut(u8),
    transfer_fields: &mut dyn FnMut(&mut WordCodec),
) {
    put(LINE_PREFIX);
    put(tag);
    transfer_fields(&mut WordCodec {
        exchange_word: &mut |word| {
            send_word(word, put);
            checksum.update(word);
            word
        },
    });
    send_word(checksum.to_word(), put);
    put(b'\n');
}

/// Calls `put` with a space, and then with each hexadecimal digit of `word`.
pub fn send_word(word: u64, put: &mut dyn FnMut(u8)) {
    put(b' ');
    for digit_index in (0..=(word | 1).ilog2() / 4).rev() {
        put(b"0123456789abcdef"[(word >> (4 * digit_index)) as usize % 16]);
    }
}

/// Returns whether `line` is the header of a frame in the scalar `S`.
pub fn is_header_line<S: Scalar>(line: &[u8]) -> bool {
    line.starts_with(&[LINE_PREFIX, S::WIRE_TAG, b' '])
}

/// Parses the lines of one frame, in order.
#[derive(Default)]
pub struct FrameParser {
    checksum: Checksum,
}

impl FrameParser {
    /// Parses the first line of the frame. Returns `None` if `line` is corrupt.
    pub fn parse_header<S: Scalar>(&mut self, line: &[u8]) -> Option<WireHeader<S>> {
        let mut header = WireHeader {
            frame_index: 0,
            unit_style: [0; 8],
            settings: Settings::new(Shape::Grid([0; 3])),
            has_moving_atoms: false,
            bounds: Bounds::default(),
            periodic: [false; 3],
            cell: Default::default(),
            rms_error: Default::default(),
            system_temperature: None,
        };
        self.parse_line(S::WIRE_TAG, line, |codec| {
            codec.transfer_header(&mut header)
        })?;
        Some(header)
    }

    /// Parses the line of the next neuron. Returns `None` if `line` is corrupt or out of order.
    pub fn parse_neuron<S: Scalar>(&mut self, line: &[u8]) -> Option<Neuron<S>> {
        let mut neuron = Neuron::default();
        self.parse_line(NEURON_TAG, line, |codec| codec.transfer_neuron(&mut neuron))?;
        Some(neuron)
    }

    fn parse_line(
        &mut self,
        tag: u8,
        line: &[u8],
        transfer_fields: impl FnOnce(&mut WordCodec),
    ) -> Option<()> {
        let text = core::str::from_utf8(line.strip_prefix(&[LINE_PREFIX, tag])?).ok()?;
        let mut words = text
            .split_ascii_whitespace()
            .map(|word| u64::from_str_radix(word, 16).ok());
        let mut is_complete = true;
        transfer_fields(&mut WordCodec {
            exchange_word: &mut |_| {
                let word = words.next().flatten();
                is_complete &= word.is_some();
                let word = word.unwrap_or_default();
                self.checksum.update(word);
                word
            },
        });
        let ends_with_checksum = words.eq([Some(self.checksum.to_word())]);
        (is_complete && ends_with_checksum).then_some(())
    }
}

/// A running checksum. Each update is invertible, so a change to half of one word is always
/// detected.
#[derive(Default)]
struct Checksum(u32);

impl Checksum {
    /// The prime nearest to 2³² over the golden ratio. It is odd, and so invertible.
    const MULTIPLIER: u32 = 0x9e37_79b1;
    /// Rotating moves the well-mixed high bits of the product down.
    const ROTATION_BITS: u32 = 13;

    fn update(&mut self, word: u64) {
        for half in [word as u32, (word >> 32) as u32] {
            self.0 = (self.0 ^ half)
                .wrapping_add(1)
                .wrapping_mul(Self::MULTIPLIER)
                .rotate_left(Self::ROTATION_BITS);
        }
    }

    fn to_word(&self) -> u64 {
        self.0.into()
    }
}

/// Transfers fields to or from the words of a line, so that one list of fields serves both the
/// sender and the parser.
struct WordCodec<'a> {
    /// Receives the current value of each word, and returns its new value: the same when sending,
    /// and the line's when parsing.
    exchange_word: &'a mut dyn FnMut(u64) -> u64,
}

impl WordCodec<'_> {
    fn transfer_header<S: Scalar>(&mut self, header: &mut WireHeader<S>) {
        let WireHeader {
            frame_index,
            unit_style,
            settings,
            has_moving_atoms,
            bounds,
            periodic,
            cell,
            rms_error,
            system_temperature,
        } = header;
        self.transfer_u64(frame_index);
        *unit_style = (self.exchange_word)(u64::from_le_bytes(*unit_style)).to_le_bytes();
        self.transfer_settings(settings);
        self.transfer_bool(has_moving_atoms);
        self.transfer_point(&mut bounds.low);
        self.transfer_point(&mut bounds.high);
        for is_periodic in periodic {
            self.transfer_bool(is_periodic);
        }
        for component in cell.as_flattened_mut() {
            self.transfer_wide(component);
        }
        self.transfer_wide(rms_error);
        self.transfer_option(system_temperature, Self::transfer_temperature);
    }

    fn transfer_settings<S: Scalar>(&mut self, settings: &mut Settings<S>) {
        let Settings {
            shape,
            seed,
            dimension,
            training,
            samples,
            alpha,
            settle,
            revive,
        } = settings;
        if let Shape::Grid(grid) = shape {
            for size in grid {
                self.transfer_u32(size);
            }
        }
        self.transfer_u64(seed);
        *dimension = (self.exchange_word)((*dimension).into()) as u8;
        self.transfer_option(samples, Self::transfer_u32);
        self.transfer_scalar(alpha);
        self.transfer_bool(settle);
        self.transfer_bool(revive);
        self.transfer_training(training);
    }

    fn transfer_training<S: Scalar>(&mut self, training: &mut Training<S>) {
        let Training {
            init,
            iterations,
            alpha,
            phi,
            alpha_interval,
            radius,
            radius_interval,
        } = training;
        let mut is_random = *init == Initialization::Random;
        self.transfer_bool(&mut is_random);
        *init = if is_random {
            Initialization::Random
        } else {
            Initialization::Fitted
        };
        self.transfer_option(iterations, Self::transfer_u64);
        self.transfer_option(alpha, Self::transfer_scalar);
        self.transfer_option(phi, Self::transfer_scalar);
        self.transfer_option(alpha_interval, Self::transfer_u64);
        self.transfer_option(radius, Self::transfer_u32);
        self.transfer_option(radius_interval, Self::transfer_u64);
    }

    fn transfer_neuron<S: Scalar>(&mut self, neuron: &mut Neuron<S>) {
        let Neuron {
            site,
            position,
            count,
            spread,
            mass,
            velocity,
            thermal_speed,
            temperature_estimate,
        } = neuron;
        self.transfer_point(site);
        self.transfer_point(position);
        self.transfer_u64(count);
        self.transfer_scalar(spread);
        self.transfer_wide(mass);
        self.transfer_point(velocity);
        self.transfer_scalar(thermal_speed);
        self.transfer_option(temperature_estimate, Self::transfer_temperature);
    }

    fn transfer_temperature<S: Scalar>(&mut self, estimate: &mut TemperatureEstimate<S>) {
        self.transfer_wide(&mut estimate.temperature);
        self.transfer_wide(&mut estimate.dof);
    }

    fn transfer_option<T: Default>(
        &mut self,
        option: &mut Option<T>,
        transfer_value: fn(&mut Self, &mut T),
    ) {
        let mut is_present = option.is_some();
        self.transfer_bool(&mut is_present);
        if is_present {
            transfer_value(self, option.get_or_insert_default());
        }
    }

    fn transfer_point<S: Scalar>(&mut self, point: &mut Point<S>) {
        for component in point {
            self.transfer_scalar(component);
        }
    }

    fn transfer_scalar<S: Scalar>(&mut self, value: &mut S) {
        *value =
            S::from_sort_key((self.exchange_word)(u64::from(value.to_sort_key() as u32)) as i32);
    }

    fn transfer_wide<T: Wide>(&mut self, value: &mut T) {
        *value = T::from_bits((self.exchange_word)(value.to_bits()));
    }

    fn transfer_bool(&mut self, value: &mut bool) {
        *value = (self.exchange_word)((*value).into()) != 0;
    }

    fn transfer_u32(&mut self, value: &mut u32) {
        *value = (self.exchange_word)((*value).into()) as u32;
    }

    fn transfer_u64(&mut self, value: &mut u64) {
        *value = (self.exchange_word)(*value);
    }
}
