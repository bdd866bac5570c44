//! `include/kohort.h` is what the C library's source generates. `make header` writes it anew.

use std::path::Path;

#[test]
fn header_matches_source() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let config = cbindgen::Config {
        language: cbindgen::Language::C,
        header: Some("/* Kohort's C library. Generated from driver/src/capi by `make header`; do not edit. */".into()),
        include_guard: Some("KOHORT_H".into()),
        no_includes: true,
        sys_includes: vec!["stdint.h".into()],
        cpp_compat: true,
        line_length: 120,
        export: cbindgen::ExportConfig {
            exclude: vec!["feholdexcept".into(), "fesetenv".into()],
            ..Default::default()
        },
        ..Default::default()
    };
    let mut generated = Vec::new();
    let builder = cbindgen::Builder::new()
        .with_config(config)
        .with_src(root.join("driver/src/capi/mod.rs"));
    builder.generate().unwrap().write(&mut generated);

    let path = root.join("include/kohort.h");
    if std::env::var_os("KOHORT_WRITE_HEADER").is_some() {
        std::fs::write(&path, &generated).unwrap();
    }
    assert!(
        std::fs::read(&path).unwrap() == generated,
        "run `make header`"
    );
}
