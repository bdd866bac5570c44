//! Collectives on serializable values and on errors.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::handle::Communicator;
use crate::error::{Error, Result};

impl Communicator {
    /// Returns the items of all ranks, in rank order. Collective.
    pub fn all_gather<T: Serialize + DeserializeOwned>(
        &self,
        local_items: impl IntoIterator<Item = T>,
    ) -> Result<Vec<T>> {
        let mut local_json = Vec::new();
        for item in local_items {
            // The brackets keep consecutive numbers apart.
            serde_json::to_writer(&mut local_json, &[item])?;
        }
        let json = self.all_gather_bytes(&local_json);
        let mut items = Vec::new();
        for entry in serde_json::Deserializer::from_slice(&json).into_iter::<[T; 1]>() {
            items.extend(entry?);
        }
        Ok(items)
    }

    /// Runs `work` on the root alone, and returns its result on every rank. Collective.
    pub fn run_on_root<T: Serialize + DeserializeOwned>(
        &self,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        if self.rank_count() == 1 {
            return work();
        }
        let result = if self.is_root() {
            work().map(Some)
        } else {
            Ok(None)
        };
        let value = self.propagate_error(result)?;
        self.broadcast(value, 0)
    }

    /// If `result` is an error on any rank, returns the lowest such rank's on all. Collective.
    pub fn propagate_error<T>(&self, result: Result<T>) -> Result<T> {
        if self.rank_count() == 1 {
            return result;
        }
        let priority = self.rank_count() - self.rank();
        let mut max_priority = [if result.is_err() { priority as i64 } else { 0 }];
        self.all_reduce_max(&mut max_priority);
        if max_priority == [0] {
            return result;
        }
        let failed_rank = self.rank_count() - max_priority[0] as usize;
        let local_error = result.err().map(|error| (error.kind(), error.to_string()));
        let (kind, message) = self.broadcast(local_error, failed_rank)?;
        Err(Error::Forwarded { kind, message })
    }

    /// Returns the `value` of the rank `root`, which must have one, on every rank. Collective.
    fn broadcast<T: Serialize + DeserializeOwned>(
        &self,
        value: Option<T>,
        root: usize,
    ) -> Result<T> {
        // A value that cannot be serialized becomes an empty text, which fails on every rank.
        let mut json = value
            .and_then(|value| serde_json::to_vec(&value).ok())
            .unwrap_or_default();
        let mut length = json.len().to_ne_bytes();
        self.broadcast_bytes(&mut length, root);
        json.resize(usize::from_ne_bytes(length), 0);
        self.broadcast_bytes(&mut json, root);
        Ok(serde_json::from_slice(&json)?)
    }
}
