//! The state file, from which a network continues to grow.
//!
//! It has a line with the format's name and version, a line of JSON, the nodes, links and triangles
//! as little-endian 32-bit words, and the CRC-32 of all preceding bytes.

use std::io::{self, Write};
use std::path::Path;

use kohort_core::List;
use kohort_core::surface::{Network, NetworkLink, NetworkNode};
use kohort_model::{Context, Heap, Result, ensure};
use serde::{Deserialize, Serialize};

use super::coordinates::NormalizedCoordinates;
use crate::error::AnalysisError;
use crate::surface_method::SurfaceMethod;

const SIGNATURE: &str = "kohort surface state ";
const FORMAT_VERSION: &str = "1";
const CORRUPTION_MESSAGE: &str = "the saved state is truncated or damaged";
const WORDS_PER_NODE: usize = 4;
const WORDS_PER_LINK: usize = 3;
const WORDS_PER_TRIANGLE: usize = 3;

#[derive(Serialize, Deserialize)]
struct StateHeader {
    method: SurfaceMethod,
    #[serde(rename = "frame")]
    coordinates: NormalizedCoordinates,
    #[serde(rename = "steps")]
    step_count: u64,
    #[serde(rename = "nodes")]
    node_count: u32,
    #[serde(rename = "links")]
    link_count: u32,
    #[serde(rename = "triangles")]
    triangle_count: u32,
}

/// A network, with the method that grew it and the coordinate system of its nodes.
pub(super) struct SurfaceState {
    pub method: SurfaceMethod,
    pub coordinates: NormalizedCoordinates,
    pub network: Network<Heap>,
}

impl SurfaceState {
    pub fn write(&self, writer: &mut impl Write) -> io::Result<()> {
        let network = &self.network;
        let header = serde_json::to_string(&StateHeader {
            method: self.method,
            coordinates: self.coordinates,
            step_count: network.step_count,
            node_count: network.nodes.len() as u32,
            link_count: network.links.len() as u32,
            triangle_count: network.triangles.len() as u32,
        })?;
        let mut bytes = format!("{SIGNATURE}{FORMAT_VERSION}\n{header}\n").into_bytes();
        for node in network.nodes.iter() {
            let [x, y, z] = node.position;
            bytes.extend([x, y, z, node.counter].map(f32::to_le_bytes).as_flattened());
        }
        for link in network.links.iter() {
            let [a, b] = link.node_indices;
            bytes.extend([a, b, link.age].map(u32::to_le_bytes).as_flattened());
        }
        for triangle in network.triangles.iter() {
            bytes.extend(triangle.map(u32::to_le_bytes).as_flattened());
        }
        writer.write_all(&bytes)?;
        writer.write_all(&crc32fast::hash(&bytes).to_le_bytes())
    }

    pub fn read(path: &Path) -> Result<Self> {
        let bytes = std::fs::read(path).with_context(|| path.display())?;
        Self::from_bytes(&bytes).with_context(|| path.display())
    }

    fn from_bytes(bytes: &[u8]) -> Result<Self> {
        if !bytes.starts_with(SIGNATURE.as_bytes()) {
            return Err(AnalysisError::InvalidStateSignature.into());
        }
        let (content, checksum) = bytes.split_last_chunk().context(CORRUPTION_MESSAGE)?;
        let body = content.get(SIGNATURE.len()..).context(CORRUPTION_MESSAGE)?;
        let mut sections = body.splitn(3, |&byte| byte == b'\n');
        let version = String::from_utf8_lossy(sections.next().context(CORRUPTION_MESSAGE)?);
        let header = sections.next().context(CORRUPTION_MESSAGE)?;
        let payload = sections.next().context(CORRUPTION_MESSAGE)?;
        ensure!(
            version == FORMAT_VERSION,
            "the state has format {version:.9}, but this program reads format {FORMAT_VERSION}"
        );
        ensure!(
            crc32fast::hash(content) == u32::from_le_bytes(*checksum),
            "{CORRUPTION_MESSAGE}"
        );
        let header: StateHeader = serde_json::from_slice(header).context(CORRUPTION_MESSAGE)?;
        Ok(Self {
            method: header.method,
            coordinates: header.coordinates,
            network: decode_network(&header, payload)?,
        })
    }

    /// Returns the network, converted to the `coordinates` of another cloud.
    pub fn into_network(mut self, coordinates: &NormalizedCoordinates) -> Result<Network<Heap>> {
        for node in self.network.nodes.iter_mut() {
            node.position = coordinates
                .normalize_point(self.coordinates.denormalize_point(node.position))
                .context("the saved network lies too far from the input points")?;
        }
        Ok(self.network)
    }
}

fn decode_network(header: &StateHeader, payload: &[u8]) -> Result<Network<Heap>> {
    let words: Vec<_> = payload
        .as_chunks()
        .0
        .iter()
        .copied()
        .map(u32::from_le_bytes)
        .collect();
    let (node_words, remainder) = words
        .split_at_checked(WORDS_PER_NODE * header.node_count as usize)
        .context(CORRUPTION_MESSAGE)?;
    let (link_words, triangle_words) = remainder
        .split_at_checked(WORDS_PER_LINK * header.link_count as usize)
        .context(CORRUPTION_MESSAGE)?;
    ensure!(
        triangle_words.len() == WORDS_PER_TRIANGLE * header.triangle_count as usize,
        "{CORRUPTION_MESSAGE}"
    );
    let mut network = Network::<Heap> {
        step_count: header.step_count,
        ..Network::default()
    };
    for node in node_words.as_chunks::<WORDS_PER_NODE>().0 {
        let [x, y, z, counter] = node.map(f32::from_bits);
        network.nodes.append(&[NetworkNode {
            position: [x, y, z],
            counter,
        }])?;
    }
    for &[a, b, age] in link_words.as_chunks::<WORDS_PER_LINK>().0 {
        network.links.append(&[NetworkLink {
            node_indices: [a, b],
            age,
        }])?;
    }
    network.triangles.append(triangle_words.as_chunks().0)?;
    Ok(network)
}
