//! One row of a PLY element, and the roles that select its properties.

use std::collections::BTreeMap;

use kohort_model::{Result, ensure};
use ply_rs_bw::ply::{
    Addable, ElementDef, Property, PropertyAccess, PropertyAccessResult, PropertyDef, PropertyType,
};

use super::items::{DEFAULT_WEIGHT, find_column};
use super::text::parse_number;

/// The roles of properties, besides `x`, `y` and `z`.
pub(super) const WEIGHT_ROLE: &str = "weight";
pub(super) const CORNERS_ROLE: &str = "corners";

/// The values of a vertex or a face whose properties were renamed by [`rename_properties`].
pub(super) struct PlyRow {
    pub position: [f64; 3],
    pub weight: f64,
    pub corners: Vec<i64>,
}

impl PlyRow {
    /// Parses a line of a text file. The library's own parser rejects NaN, and rounds to the
    /// declared type, which is often `float` even for survey coordinates.
    pub fn parse(line: &str, element: &ElementDef) -> Result<Self> {
        let mut row = Self::new();
        let mut words = line.split_whitespace();
        for (role, property) in &element.properties {
            if let PropertyType::Scalar(_) = property.data_type {
                let value = parse_number(words.next(), "a number")?;
                row.set_property(role, Property::Double(value));
                continue;
            }
            let list_length: u16 = parse_number(words.next(), "the length of a list")?;
            for _ in 0..list_length {
                let value: f64 = parse_number(words.next(), "a number")?;
                if role == CORNERS_ROLE {
                    row.corners.push(value as i64);
                }
            }
        }
        Ok(row)
    }
}

impl PropertyAccess for PlyRow {
    #[inline]
    fn new() -> Self {
        Self {
            position: [0.0; 3],
            weight: DEFAULT_WEIGHT.into(),
            corners: Vec::new(),
        }
    }

    #[inline]
    fn set_property(&mut self, role: &str, property: Property) -> PropertyAccessResult {
        let slot = match role {
            "x" => &mut self.position[0],
            "y" => &mut self.position[1],
            "z" => &mut self.position[2],
            WEIGHT_ROLE | CORNERS_ROLE => &mut self.weight,
            _ => return PropertyAccessResult::Ignored,
        };
        match property {
            Property::Char(value) => *slot = value.into(),
            Property::UChar(value) => *slot = value.into(),
            Property::Short(value) => *slot = value.into(),
            Property::UShort(value) => *slot = value.into(),
            Property::Int(value) => *slot = value.into(),
            Property::UInt(value) => *slot = value.into(),
            Property::Float(value) => *slot = value.into(),
            Property::Double(value) => *slot = value,
            Property::ListInt(list) if role == CORNERS_ROLE => self.corners = widen_indices(list),
            Property::ListUInt(list) if role == CORNERS_ROLE => self.corners = widen_indices(list),
            _ => return PropertyAccessResult::UnsupportedType,
        }
        PropertyAccessResult::Set
    }
}

fn widen_indices(indices: Vec<impl Into<i64>>) -> Vec<i64> {
    indices.into_iter().map(Into::into).collect()
}

/// Returns `element` with each property renamed to its role, or to its index if it has none.
/// `roles` has pairs of a role and the name of its property.
pub(super) fn rename_properties(
    element: &ElementDef,
    roles: &[(&str, &str)],
) -> Result<ElementDef> {
    let mut role_by_name = BTreeMap::new();
    for &(role, requested_name) in roles {
        let name = find_column(
            requested_name,
            element.properties.keys().map(String::as_str),
        )?;
        let previous_role = role_by_name.insert(name, role);
        ensure!(
            previous_role.is_none(),
            "`{name}` cannot be both a coordinate and the weight"
        );
    }
    let mut renamed = ElementDef::new(element.name.clone());
    for (index, (name, property)) in element.properties.iter().enumerate() {
        let role = match role_by_name.get(name.as_str()) {
            Some(&role) => role.into(),
            None => index.to_string(),
        };
        renamed
            .properties
            .add(PropertyDef::new(role, property.data_type.clone()));
    }
    Ok(renamed)
}
