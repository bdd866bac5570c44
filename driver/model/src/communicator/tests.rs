//! The collectives, on ranks that are threads.

use std::sync::{Arc, Barrier, Mutex};

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::handle::Communicator;
use super::transport::{Reduction, Transport};
use crate::error::{ErrorKind, Result};
use crate::usage;

/// One thread among several, each of which stands for `multiplicity` identical ranks in a sum.
struct ThreadTransport {
    rank: usize,
    multiplicity: i64,
    shared: Arc<(Barrier, Mutex<Vec<Vec<u8>>>)>,
}

impl ThreadTransport {
    fn gather_slices<T: bytemuck::Pod>(&self, values: &[T]) -> Vec<Vec<T>> {
        let (barrier, slots) = &*self.shared;
        slots.lock().unwrap()[self.rank] = bytemuck::cast_slice(values).to_vec();
        barrier.wait();
        let all = slots.lock().unwrap().clone();
        barrier.wait();
        all.iter()
            .map(|bytes| bytemuck::pod_collect_to_vec(bytes))
            .collect()
    }
}

impl Transport for ThreadTransport {
    fn all_reduce(&self, values: &mut [i64], reduction: Reduction) {
        let all = self.gather_slices(values);
        assert!(
            all.iter().all(|other| other.len() == values.len()),
            "mismatched collectives"
        );
        for (index, value) in values.iter_mut().enumerate() {
            let column = all.iter().map(|other| other[index]);
            *value = match reduction {
                Reduction::Sum => column.sum::<i64>().checked_mul(self.multiplicity).unwrap(),
                Reduction::Max => column.max().unwrap(),
            };
        }
    }

    fn broadcast(&self, bytes: &mut [u8], root: usize) {
        let all = self.gather_slices(bytes);
        bytes.copy_from_slice(&all[root]);
    }

    fn all_gather(&self, value: u64) -> Vec<u64> {
        self.gather_slices(&[value]).concat()
    }

    fn all_to_all(&self, outgoing: &[Vec<i64>]) -> Vec<Vec<i64>> {
        let mut by_receiver: Vec<_> = outgoing
            .iter()
            .map(|message| self.gather_slices(message))
            .collect();
        by_receiver.swap_remove(self.rank)
    }

    fn all_gather_bytes(&self, bytes: &[u8], _: &[u64]) -> Vec<u8> {
        self.gather_slices(bytes).concat()
    }

    fn sum_on_node(&self, values: &mut [i64]) {
        self.all_reduce(values, Reduction::Sum);
    }

    fn is_finalized(&self) -> bool {
        false
    }
}

/// Runs `work` on `thread_count` threads, and returns each one's result.
fn run_ranks<T: Send>(
    thread_count: usize,
    multiplicity: usize,
    work: impl Fn(&Communicator) -> T + Sync,
) -> Vec<T> {
    let shared = Arc::new((
        Barrier::new(thread_count),
        Mutex::new(vec![Vec::new(); thread_count]),
    ));
    let run_rank = |rank| {
        let transport = ThreadTransport {
            rank,
            multiplicity: multiplicity as i64,
            shared: Arc::clone(&shared),
        };
        work(&Communicator::with_transport(
            rank,
            thread_count * multiplicity,
            transport,
        ))
    };
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..thread_count)
            .map(|rank| scope.spawn(move || run_rank(rank)))
            .collect();
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .collect()
    })
}

#[test]
fn scan_and_gather_follow_rank_order() {
    let actual = run_ranks(3, 1, |communicator| {
        let partition = communicator.exclusive_scan(communicator.rank() as u64 * 2);
        let items = communicator.all_gather(0..communicator.rank()).unwrap();
        (partition.local_range, partition.total_count, items)
    });
    let expected = [0..0, 0..2, 2..6].map(|range| (range, 6, vec![0, 0, 1]));
    assert_eq!(actual, expected);
}

#[test]
fn root_result_reaches_every_rank() {
    let actual = run_ranks(3, 1, |communicator| {
        communicator
            .run_on_root(|| Ok(Some(format!("rank {}", communicator.rank()))))
            .unwrap()
    });
    assert_eq!(actual, vec![Some("rank 0".to_owned()); 3]);
}

#[test]
fn lowest_failed_rank_gives_every_rank_its_error() {
    let actual = run_ranks(3, 1, |communicator| {
        let rank = communicator.rank();
        let result = if rank == 0 {
            Ok(())
        } else {
            Err(usage!("rank {rank} failed"))
        };
        let error = communicator.propagate_error(result).unwrap_err();
        (error.kind(), error.to_string())
    });
    assert_eq!(
        actual,
        vec![(ErrorKind::Usage, "rank 1 failed".to_owned()); 3]
    );
}

/// Runs three sums, and panics before the sum with index `panic_index`, or after all if that is 3.
fn sum_until_panic(communicator: &Communicator, panic_index: Option<usize>) -> Result<()> {
    for index in 0..3 {
        assert_ne!(Some(index), panic_index);
        communicator.all_reduce_sum(&mut vec![1; index + 3]);
    }
    assert_ne!(Some(3), panic_index);
    Ok(())
}

#[test]
fn panic_on_any_rank_fails_all_ranks_and_keeps_later_collectives_matched() {
    let choices = [None, Some(0), Some(1), Some(3)];
    for panic_indices in choices
        .into_iter()
        .flat_map(|first| choices.map(|second| [first, second]))
    {
        let actual = run_ranks(2, 1, |communicator| {
            let panic_index = panic_indices[communicator.rank()];
            let result = communicator.catch_panic(|| sum_until_panic(communicator, panic_index));
            let mut later_sums = [1, 10];
            communicator.all_reduce_sum(&mut later_sums);
            (result.is_ok(), later_sums)
        });
        assert_eq!(actual, [(panic_indices == [None; 2], [2, 20]); 2]);
    }
}

proptest! {
    #![proptest_config(Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn wide_sums_are_exact_on_any_number_of_ranks(
        rank_count in prop::sample::select(vec![2, 3, 64, 1000, 1 << 16]),
        bit_count in 0..110_u32,
        random: i128,
    ) {
        let largest = (1_i128 << bit_count) - 1;
        let rows = [[largest, 0, random >> (127 - bit_count)], [-largest, 0, -1]];
        let actual = run_ranks(1, rank_count, |communicator| {
            let mut sums = rows;
            communicator.all_reduce_wide_sum(&mut sums, <[_; 3]>::each_mut);
            sums
        });
        prop_assert_eq!(actual[0], rows.map(|row| row.map(|value| value * rank_count as i128)));
    }
}
