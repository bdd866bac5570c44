//! One named column of a table.

use std::collections::HashSet;

use kohort_model::field_schema::{COUNT_ELEMENT, FieldId, FieldShape, TENSOR_COMPONENTS};

/// The column with a neuron's own index, or with an atom's winner.
pub(crate) const NEURON_COLUMN: &str = "neuron";
/// The column with a neuron's number of atoms.
pub(crate) const COUNT_COLUMN: &str = COUNT_ELEMENT;
/// The column with the index of an atom's kind.
pub(crate) const KIND_COLUMN: &str = "kind";
/// The column with the simulator's identifier of an atom.
pub(crate) const ID_COLUMN: &str = "id";
/// The column with the velocity of a neuron or an atom.
pub(crate) const VELOCITY_COLUMN: &str = FieldId::Velocity.name();
/// The column with a neuron's radius.
pub(crate) const RADIUS_COLUMN: &str = FieldId::Radius.name();
/// The column with a neuron's mass.
pub(crate) const MASS_COLUMN: &str = FieldId::Mass.name();

const VECTOR_COMPONENTS: [&str; 3] = ["x", "y", "z"];
const MATRIX_COMPONENTS: [&str; 9] = ["xx", "xy", "xz", "yx", "yy", "yz", "zx", "zy", "zz"];

/// The values of a column, in row-major order.
#[derive(Clone, Debug)]
pub enum ColumnValues {
    /// Counts and indices.
    Integer(Vec<i64>),
    /// Measurements, with NaN for a missing value.
    Real(Vec<f32>),
}

impl ColumnValues {
    pub(crate) fn from_integers(values: impl IntoIterator<Item = i64>) -> Self {
        Self::Integer(values.into_iter().collect())
    }
}

/// A quantity with one scalar, vector or tensor for each row.
#[derive(Clone, Debug)]
pub struct Column {
    /// The name, which is unique within a table.
    pub name: String,
    /// The unit, if it is known.
    pub unit: Option<String>,
    /// The number of components in each row, which is that of a [`FieldShape`].
    pub width: usize,
    /// The components of all rows.
    pub values: ColumnValues,
    /// Whether it is one component of a tensor.
    pub is_tensor_component: bool,
}

impl Column {
    /// Creates a column with `width` of the `values` in each row.
    pub fn new(name: &str, unit: Option<&str>, width: usize, values: ColumnValues) -> Self {
        Self {
            name: name.into(),
            unit: unit.map(Into::into),
            width,
            values,
            is_tensor_component: false,
        }
    }

    pub(crate) fn shape(&self) -> FieldShape {
        match self.width {
            1 => FieldShape::Scalar,
            6 => FieldShape::SymmetricTensor,
            9 => FieldShape::Matrix,
            _ => FieldShape::Vector,
        }
    }

    /// Returns the name of each component, such as `stress_xy`; for a scalar, its own name.
    pub(crate) fn list_component_names(&self) -> Vec<String> {
        let suffixes: &[&str] = match self.shape() {
            FieldShape::Scalar => return vec![self.name.clone()],
            FieldShape::Vector => &VECTOR_COMPONENTS,
            FieldShape::SymmetricTensor => &TENSOR_COMPONENTS,
            FieldShape::Matrix => &MATRIX_COMPONENTS,
        };
        let format_name = |suffix| format!("{}_{suffix}", self.name);
        suffixes.iter().map(format_name).collect()
    }

    /// Returns a scalar column for each component, if this is a tensor.
    pub(crate) fn split_tensor(&self) -> Option<Vec<Self>> {
        let (FieldShape::SymmetricTensor | FieldShape::Matrix, ColumnValues::Real(values)) =
            (self.shape(), &self.values)
        else {
            return None;
        };
        let create_component = |(index, name): (usize, &String)| {
            let component = values.iter().skip(index).step_by(self.width).copied();
            let component = ColumnValues::Real(component.collect());
            Self {
                is_tensor_component: true,
                ..Self::new(name, self.unit.as_deref(), 1, component)
            }
        };
        let names = self.list_component_names();
        Some(names.iter().enumerate().map(create_component).collect())
    }

    /// Returns the value in `row`, or its Euclidean norm if it has several components.
    #[inline]
    pub(crate) fn scalar_value(&self, row: usize) -> f64 {
        match &self.values {
            ColumnValues::Integer(values) => values[row] as f64,
            ColumnValues::Real(values) if self.width == 1 => values[row].into(),
            ColumnValues::Real(values) => {
                let components = values[row * self.width..][..self.width].iter();
                let squares = components.map(|&component| f64::from(component).powi(2));
                squares.sum::<f64>().sqrt()
            }
        }
    }

    pub(crate) fn is_integer(&self) -> bool {
        matches!(self.values, ColumnValues::Integer(_))
    }

    /// Keeps only `rows`, in that order.
    pub(crate) fn select_rows(&mut self, rows: &[usize]) {
        match &mut self.values {
            ColumnValues::Integer(values) => *values = gather_rows(values, rows, self.width),
            ColumnValues::Real(values) => *values = gather_rows(values, rows, self.width),
        }
    }
}

/// Copies the `rows` of `values`, each of which has `width` entries.
pub(crate) fn gather_rows<T: Copy>(values: &[T], rows: &[usize], width: usize) -> Vec<T> {
    rows.iter()
        .flat_map(|row| &values[row * width..][..width])
        .copied()
        .collect()
}

/// Appends underscores to each name until it differs from all earlier ones.
pub(crate) fn deduplicate_names(names: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut used_names = HashSet::new();
    let mut unique_names = Vec::new();
    for mut name in names {
        while used_names.contains(&name) {
            name.push('_');
        }
        used_names.insert(name.clone());
        unique_names.push(name);
    }
    unique_names
}
