//! The choice of vector instructions.

use kohort_core::Level;

use crate::error::Result;
use crate::usage;

/// A set of vector instructions that the processor supports.
#[derive(Clone, Copy, Debug)]
pub struct SimdLevel {
    /// The level to which kernels are dispatched.
    pub level: Level,
    /// Its name in `KOHORT_SIMD`.
    pub name: &'static str,
}

impl SimdLevel {
    /// Selects the level that `KOHORT_SIMD` names, or else the widest.
    pub(super) fn from_environment() -> Result<Self> {
        let requested = std::env::var("KOHORT_SIMD").unwrap_or_default();
        let levels = list_supported_levels();
        let is_selected =
            |level: &&Self| requested.is_empty() || requested.eq_ignore_ascii_case(level.name);
        levels.iter().find(is_selected).copied().ok_or_else(|| {
            let names: Vec<_> = levels.iter().map(|level| level.name).collect();
            usage!(
                "KOHORT_SIMD is `{requested}`, but this processor has {}",
                names.join(", ")
            )
        })
    }
}

impl Default for SimdLevel {
    /// Selects the widest level.
    fn default() -> Self {
        list_supported_levels()[0]
    }
}

/// Lists the processor's levels, from the widest. There is always one.
fn list_supported_levels() -> Vec<SimdLevel> {
    let widest = Level::new();
    #[cfg(target_arch = "x86_64")]
    let levels = [
        (widest.as_avx512().map(Level::Avx512), "avx512"),
        (widest.as_avx2().map(Level::Avx2), "avx2"),
        (widest.as_sse4_2().map(Level::Sse4_2), "sse4.2"),
        (widest.as_sse2().map(Level::Sse2), "sse2"),
    ];
    #[cfg(not(target_arch = "x86_64"))]
    let levels = [(
        Some(widest),
        if cfg!(target_arch = "aarch64") {
            "neon"
        } else {
            "native"
        },
    )];
    levels
        .into_iter()
        .filter_map(|(level, name)| {
            Some(SimdLevel {
                level: level?,
                name,
            })
        })
        .collect()
}
