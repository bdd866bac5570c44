//! The page, as one self-contained HTML file.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

macro_rules! include_modules {
    ($($name:literal),* $(,)?) => {
        [$(($name, include_str!(concat!("../page/", $name, ".js")))),*]
    };
}

/// The name and the source of each script. One imports another as `#name`.
const MODULES: &[(&str, &str)] = &include_modules![
    "box",
    "camera",
    "capture",
    "colour_map",
    "composite",
    "controls",
    "cylinders",
    "dom",
    "fields",
    "follow",
    "format",
    "frame",
    "frame_bounds",
    "frame_store",
    "glsl",
    "interpolation",
    "keyboard",
    "main",
    "mesh",
    "overlay",
    "packet",
    "packet_cache",
    "packet_source",
    "picking",
    "player",
    "pointer",
    "renderer",
    "scene",
    "shader_program",
    "spheres",
    "statistics",
    "summary",
    "ticks",
    "timeline_plot",
    "tooltip",
    "vector",
    "viewer",
    "zoom",
];

/// Builds the page without packets, which it then requests from the server.
pub(crate) fn build_page() -> String {
    let create_import = |(name, source): &(&str, &str)| {
        let source = BASE64_STANDARD.encode(format!("{source}//# sourceURL={name}.js"));
        (
            format!("#{name}"),
            format!("data:text/javascript;charset=utf-8;base64,{source}").into(),
        )
    };
    let imports: serde_json::Map<_, _> = MODULES.iter().map(create_import).collect();
    let head = format!(
        "<style>{}</style><script type=\"importmap\">{}</script>",
        include_str!("../page/style.css"),
        json!({ "imports": imports })
    );
    include_str!("../page/index.html").replace("<!-- style and modules -->", &head)
}
