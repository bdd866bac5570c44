//! The neurons and their periodic images as one flat list, which keeps periodicity out of the
//! search.

use core::ops::Range;

use crate::cell::Cell;
use crate::error::Error;
use crate::memory::{List, Memory, supports_images};
use crate::neuron::NeuronState;
use crate::number::{Number, Wide};
use crate::scalar::{Scalar, narrow, widen};
use crate::vector::{Point, add, magnitude};

/// The maximum number of images of one neuron.
const MAX_IMAGE_COUNT: i64 = 4096;
/// The coordinates of a site may exceed [`Scalar::MAX_MAGNITUDE`] by this factor, which leaves
/// squared distances in range.
const MAX_SITE_MAGNITUDE_FACTOR: i64 = 8;
const SKEWED_CELL_ERROR: Error = Error::Cell("is too thin or too tilted for the number of neurons");

/// Returns whether the coordinates of `position` are in the range of a site, and not NaN.
pub(crate) fn is_valid_site<S: Scalar>(position: Point<S>) -> bool {
    let max_coordinate = S::MAX_MAGNITUDE * S::from_integer(MAX_SITE_MAGNITUDE_FACTOR);
    let valid_range = -max_coordinate..=max_coordinate;
    position
        .iter()
        .all(|coordinate| valid_range.contains(coordinate))
}

/// Identifies a site as one periodic image of one neuron.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PeriodicImage {
    pub neuron_index: u32,
    /// The translation from the neuron to the site, in multiples of each edge.
    translation: [i16; 3],
}

impl PeriodicImage {
    /// Returns the image that is the neuron itself.
    #[inline(always)]
    fn primary(neuron_index: u32) -> Self {
        Self {
            neuron_index,
            translation: [0; 3],
        }
    }

    /// Returns the image for `site`. If `images` is empty, the sites are the neurons.
    #[inline]
    pub fn from_site(images: &[Self], site: u32) -> Self {
        images
            .get(site as usize)
            .copied()
            .unwrap_or(Self::primary(site))
    }

    #[inline(always)]
    pub fn is_primary(&self) -> bool {
        self.translation[0] | self.translation[1] | self.translation[2] == 0
    }

    /// Computes the vector from the neuron to this image.
    #[inline]
    pub fn compute_shift<S: Scalar>(&self, cell: &Cell<S>) -> Point<S::Wide> {
        let get_coefficient = |axis: usize| S::Wide::from_integer(self.translation[axis].into());
        cell.combine_edges([get_coefficient(0), get_coefficient(1), get_coefficient(2)])
    }
}

/// The sites of one neuron.
pub(crate) struct NeuronSites<S> {
    /// The indices of the sites.
    pub range: Range<usize>,
    pub primary_position: Point<S>,
}

/// The neurons and their periodic images near the cell.
///
/// Sites are ordered by neuron and then by image, so a tie goes to the lowest neuron index.
pub struct Sites<S: Scalar, M: Memory> {
    positions: M::PerSite<Point<S>>,
    /// Empty if `M` cannot store images, in which case the sites are the neurons.
    images: M::PerImage<PeriodicImage>,
    /// How far the images extend beyond the cell, in fractional coordinates.
    margins: Point<S::Wide>,
}

impl<S: Scalar, M: Memory> Sites<S, M> {
    /// Creates an empty list of sites.
    #[expect(
        clippy::new_without_default,
        reason = "deriving it would bound the memory type"
    )]
    pub fn new() -> Self {
        Self {
            positions: Default::default(),
            images: Default::default(),
            margins: Point::default(),
        }
    }

    /// Returns the position of each site.
    pub fn positions(&self) -> &[Point<S>] {
        &self.positions
    }

    /// Returns the index of the neuron that `site` is an image of.
    #[inline]
    pub fn neuron_index(&self, site: u32) -> u32 {
        PeriodicImage::from_site(&self.images, site).neuron_index
    }

    /// Builds the sites of `neurons`, which must lie in `cell`, and runs `search` on them, with as
    /// few periodic images as give exact winners. Returns a bound on the distance to a winner.
    ///
    /// `search` returns a bound on the squared distance from an atom to its winner. `search_radius`
    /// is an estimate of that distance. If it is too small, it is raised and `search` runs again.
    pub fn search_with_images<E: From<Error>>(
        &mut self,
        neurons: &[NeuronState<S>],
        cell: &Cell<S>,
        search_radius: &mut S::Wide,
        mut search: impl FnMut(&Self) -> Result<S::SquaredDistance, E>,
    ) -> Result<S::Wide, E> {
        loop {
            self.rebuild(neurons, cell, *search_radius)?;
            let max_distance = S::to_distance(search(self)?);
            if self.covers_distance(cell, max_distance) {
                return Ok(max_distance);
            }
            // More images only shorten distances, so this radius is sufficient.
            *search_radius = max_distance;
        }
    }

    pub(crate) fn images(&self) -> &[PeriodicImage] {
        &self.images
    }

    /// Iterates over the sites of each neuron, from the index `first_neuron` on.
    #[inline]
    pub(crate) fn iter_by_neuron(
        &self,
        first_neuron: usize,
    ) -> impl Iterator<Item = NeuronSites<S>> {
        let mut end = first_neuron;
        if supports_images::<M>() {
            end = self
                .images
                .partition_point(|image| (image.neuron_index as usize) < first_neuron);
        }
        core::iter::from_fn(move || {
            let start = end;
            let mut primary_site = start;
            if supports_images::<M>() {
                let images = self.images[start..]
                    .chunk_by(|a, b| a.neuron_index == b.neuron_index)
                    .next()?;
                primary_site += images.iter().position(PeriodicImage::is_primary)?;
                end += images.len();
            } else {
                end += 1;
            }
            Some(NeuronSites {
                range: start..end,
                primary_position: *self.positions.get(primary_site)?,
            })
        })
    }

    /// Lists `neurons` and each of their images that could win an atom within `search_radius`.
    fn rebuild(
        &mut self,
        neurons: &[NeuronState<S>],
        cell: &Cell<S>,
        search_radius: S::Wide,
    ) -> Result<(), Error> {
        self.positions.clear();
        self.images.clear();
        if let Some(cell) = cell.as_periodic::<M>() {
            self.set_margins(cell, search_radius)?;
            for (neuron_index, neuron) in (0..).zip(neurons) {
                self.append_images(neuron_index, widen(neuron.position), cell)?;
            }
        } else {
            for (neuron_index, neuron) in (0..).zip(neurons) {
                self.positions.append(&[neuron.position])?;
                if supports_images::<M>() {
                    self.images
                        .append(&[PeriodicImage::primary(neuron_index)])?;
                }
            }
        }
        if self.positions.len() > S::MAX_SITE_COUNT {
            Err(Error::Full)
        } else {
            Ok(())
        }
    }

    fn set_margins(&mut self, cell: &Cell<S>, search_radius: S::Wide) -> Result<(), Error> {
        self.margins = cell.compute_image_margins(search_radius);
        let images_per_axis = self.margins.iter().map(|margin| 2 * margin.to_int() + 3);
        if images_per_axis.fold(1, i64::saturating_mul) > MAX_IMAGE_COUNT {
            Err(SKEWED_CELL_ERROR)
        } else {
            Ok(())
        }
    }

    /// Appends each image of one neuron that lies within the margins.
    #[inline]
    fn append_images(
        &mut self,
        neuron_index: u32,
        position: Point<S::Wide>,
        cell: &Cell<S>,
    ) -> Result<(), Error> {
        let max_coordinate =
            S::MAX_MAGNITUDE.widen() * S::Wide::from_integer(MAX_SITE_MAGNITUDE_FACTOR);
        let fractional = cell.to_fractional(position);
        let find_translations = |axis: usize| {
            // Truncation equals rounding down here, since a negative count is clamped to zero.
            let below_count = (fractional[axis] + self.margins[axis]).to_int().max(0) as i16;
            let above_count = (S::Wide::ONE - fractional[axis] + self.margins[axis])
                .to_int()
                .max(0) as i16;
            if cell.periodic()[axis] {
                -below_count..above_count + 1
            } else {
                0..1
            }
        };
        let translations = [
            find_translations(0),
            find_translations(1),
            find_translations(2),
        ];
        for i in translations[0].clone() {
            for j in translations[1].clone() {
                for k in translations[2].clone() {
                    let image = PeriodicImage {
                        neuron_index,
                        translation: [i, j, k],
                    };
                    let site = if image.is_primary() {
                        position
                    } else {
                        add(position, image.compute_shift(cell))
                    };
                    if magnitude(site) > max_coordinate {
                        return Err(SKEWED_CELL_ERROR);
                    }
                    self.positions.append(&[narrow(site)])?;
                    self.images.append(&[image])?;
                }
            }
        }
        Ok(())
    }

    /// Returns whether no omitted image could have won an atom within `max_distance` of its winner.
    fn covers_distance(&self, cell: &Cell<S>, max_distance: S::Wide) -> bool {
        let Some(cell) = cell.as_periodic::<M>() else {
            return true;
        };
        let required_margins = cell.compute_image_margins(max_distance);
        required_margins
            .iter()
            .zip(&self.margins)
            .all(|(required, actual)| required <= actual)
    }
}
