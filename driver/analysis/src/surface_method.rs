//! The growth algorithms of a surface, and which parameters each has.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A growth algorithm, without its parameters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SurfaceMethod {
    /// Smart Growing Cells.
    #[default]
    Sgc,
    /// Growing Cell Structures.
    Gcs,
    /// Growing Neural Gas.
    Gng,
}

impl fmt::Display for SurfaceMethod {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// A parameter that only some algorithms have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MethodParameter {
    /// The number of samples drawn for each new vertex.
    Lambda,
    /// The rounds of smoothing in each step.
    SmoothingRounds,
    /// The age at which a link is removed.
    MaxLinkAge,
    /// A graph as the output.
    GraphOutput,
    /// The width of the largest hole to fill.
    MaxHoleWidth,
}

impl MethodParameter {
    /// The algorithms that have this parameter.
    pub(crate) fn supported_methods(self) -> &'static [SurfaceMethod] {
        use SurfaceMethod::{Gcs, Gng, Sgc};
        match self {
            Self::Lambda => &[Gcs, Gng],
            Self::SmoothingRounds => &[Gcs],
            Self::MaxLinkAge | Self::GraphOutput => &[Gng],
            Self::MaxHoleWidth => &[Sgc, Gng],
        }
    }

    /// Formats the algorithms that have this parameter, as in `gcs or gng`.
    pub fn format_supported_methods(self) -> String {
        let methods = self.supported_methods().iter();
        let names: Vec<_> = methods.map(ToString::to_string).collect();
        names.join(" or ")
    }
}

impl fmt::Display for MethodParameter {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Lambda => "`lambda`",
            Self::SmoothingRounds => "`smoothing_rounds`",
            Self::MaxLinkAge => "`max_link_age`",
            Self::GraphOutput => "a graph as the output",
            Self::MaxHoleWidth => "`max_hole_width`",
        })
    }
}
