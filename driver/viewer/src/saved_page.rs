//! The exported page, with its packets embedded.

use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::write::GzEncoder;
use kohort_analysis::export::PageContent;
use kohort_analysis::map_frames_parallel;
use kohort_model::Result;
use kohort_model::execution::ExecutionContext;

use crate::error::ViewerError;
use crate::page::build_page;
use crate::responses::{
    RunStatus, encode_density_surface, encode_neurons, encode_run, encode_status,
};

/// Browsers fail on much larger pages.
const MAX_PAGE_BYTES: usize = 256 << 20;
/// Surfaces are far larger than their neurons, and must not make a page too large to send.
const MAX_SURFACE_BYTES: usize = 64 << 20;

/// Writes a self-contained page. Density surfaces that are too large are omitted, with a warning.
pub fn write_page(
    content: &PageContent,
    writer: &mut dyn Write,
    context: &ExecutionContext,
) -> Result<()> {
    let content = PageContent {
        surface_level: select_surface_level(content, context)?,
        ..*content
    };
    writer.write_all(build_page().as_bytes())?;
    let status = encode_status(&RunStatus {
        frame_count: content.frame_indices.len(),
        zoom_unavailable_reason: Some(
            "a saved page has no atoms; open the result with `kohort view`".into(),
        ),
        ..RunStatus::default()
    });
    embed_packet(writer, "status", &compress_packet(&status)?)?;
    let run_bytes = embed_packet(writer, "run", &compress_packet(&encode_run(&content, 0)?)?)?;
    embed_frames(&content, writer, run_bytes)
}

/// Returns the requested level, unless the last frame indicates that the surfaces are too large.
fn select_surface_level(content: &PageContent, context: &ExecutionContext) -> Result<Option<f64>> {
    let (Some(level), Some(&last_index)) = (content.surface_level, content.frame_indices.last())
    else {
        return Ok(None);
    };
    let record = content.reader.read_record(last_index)?;
    let packet = encode_density_surface(&record, content.reader.run_metadata().shift, level)?;
    let estimated_bytes = compress_packet(&packet)?.len() * content.frame_indices.len();
    if estimated_bytes > MAX_SURFACE_BYTES {
        context.warn(format!(
            "the page has no density surfaces, which would take {} MiB; a page of fewer frames keeps them",
            estimated_bytes >> 20
        ));
        return Ok(None);
    }
    Ok(Some(level))
}

/// Embeds the packets of each frame, after `written_bytes` of other packets. Fails as soon as the
/// estimated total exceeds [`MAX_PAGE_BYTES`].
fn embed_frames(
    content: &PageContent,
    writer: &mut dyn Write,
    mut written_bytes: usize,
) -> Result<()> {
    let run_metadata = content.reader.run_metadata();
    let shift = run_metadata.shift;
    let frame_count = content.frame_indices.len();
    let frames = map_frames_parallel(content.reader, content.frame_indices, |index, record| {
        let neurons = encode_neurons(run_metadata, index, &record, shift)?;
        let mut packets = vec![("frame", compress_packet(&neurons)?)];
        if let Some(level) = content.surface_level {
            let surface = encode_density_surface(&record, shift, level)?;
            packets.push(("surface", compress_packet(&surface)?));
        }
        Ok(packets)
    });
    for (index, packets) in frames.enumerate() {
        let mut frame_bytes = 0;
        for (name, text) in packets? {
            frame_bytes += embed_packet(writer, &format!("{name}/{index}"), &text)?;
        }
        written_bytes += frame_bytes;
        let estimated_bytes = written_bytes + frame_bytes * (frame_count - index - 1);
        if estimated_bytes > MAX_PAGE_BYTES {
            let current_stride = content.reader.frame_count().div_ceil(frame_count);
            return Err(ViewerError::PageTooLarge {
                estimated_bytes,
                max_bytes: MAX_PAGE_BYTES,
                frame_stride: (estimated_bytes / MAX_PAGE_BYTES + 1) * current_stride,
            }
            .into());
        }
    }
    Ok(())
}

/// Writes the element that holds a compressed packet, and returns the length of `text`.
fn embed_packet(writer: &mut dyn Write, route: &str, text: &str) -> Result<usize> {
    writeln!(
        writer,
        "<script type=\"application/gzip\" data-route=\"{route}\">{text}</script>"
    )?;
    Ok(text.len())
}

/// Returns `packet` compressed with gzip and encoded as Base64.
fn compress_packet(packet: &[u8]) -> Result<String> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(packet)?;
    Ok(BASE64_STANDARD.encode(encoder.finish()?))
}
