//! The requests of the page, independent of HTTP.

use std::str::FromStr;

use kohort_model::{Result, usage};

/// A request of the form `name/frame?key=value`.
pub struct Route<'a> {
    /// The type of packet.
    pub(crate) name: &'a str,
    pub(crate) frame_index: Option<usize>,
    query: &'a str,
}

impl<'a> Route<'a> {
    /// Parses a relative URL. Returns `None` if its frame index is invalid.
    pub(crate) fn parse(url: &'a str) -> Option<Self> {
        let (path, query) = url.split_once('?').unwrap_or((url, ""));
        let (name, frame_index) = match path.split_once('/') {
            Some((name, index)) => (name, Some(index.parse().ok()?)),
            None => (path, None),
        };
        Some(Self {
            name,
            frame_index,
            query,
        })
    }

    /// Parses the comma-separated values of the query parameter `key`, if it is present.
    pub(crate) fn parse_values<T: FromStr>(&self, key: &str) -> Result<Vec<T>> {
        let mut parameters = form_urlencoded::parse(self.query.as_bytes());
        let Some((_, text)) = parameters.find(|(name, _)| name == key) else {
            return Ok(Vec::new());
        };
        let values = text.split(',').map(str::parse).collect::<Result<_, _>>();
        values.map_err(|_| usage!("invalid value `{text}` for the parameter `{key}`"))
    }
}

/// A source of packets for the page.
pub trait RouteHandler: Send + Sync {
    /// Returns the packet for `route`, or `None` if the route does not exist. It may block.
    fn handle_route(&self, route: &Route) -> Result<Option<Vec<u8>>>;
}
