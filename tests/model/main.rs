//! Checks the ring and the doorbell under every interleaving and weak ordering that loom explores.

#[path = "../../src/transport/shm/doorbell.rs"]
#[allow(dead_code)] // What a sleeper tells its owner is no part of the protocol.
mod doorbell;
mod primitives;
#[expect(dead_code, reason = "prefetching is not modelled")]
#[path = "../../src/transport/shm/ring.rs"]
mod ring;

use std::sync::atomic::Ordering::{Acquire, Release};

use loom::thread;

use doorbell::{Doorbell, Sleeper};
use primitives::{AtomicU32, AtomicU64, IN_FLIGHT, UnsafeCell};
use ring::{Cell, MOST_CELLS, Reader, Ring, Writer};

fn leak<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

fn ring(cells: usize) -> (Writer<u32>, Reader<u32>) {
    assert!(cells <= MOST_CELLS);
    let cells = (0..cells).map(|_| Cell { flag: AtomicU32::new(0), body: UnsafeCell::new(0) });
    let (cells, consumed) = (&*Vec::leak(cells.collect()), leak(AtomicU64::new(0)));
    // SAFETY: the ring is empty, and gets one writer and one reader.
    unsafe { (Writer::new(Ring { cells, consumed }), Reader::new(Ring { cells, consumed })) }
}

fn check(preemptions: usize, model: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(preemptions);
    builder.check(model);
}

fn publish<T>(bell: &Doorbell, work: impl FnOnce() -> T) -> T {
    let _in_flight = IN_FLIGHT.lock();
    let value = work();
    bell.ring();
    value
}

fn sleep_until(bell: &Doorbell, mut ready: impl FnMut() -> bool) {
    let mut sleeper = Sleeper::default();
    while !ready() {
        sleeper.rest(bell);
    }
}

fn push(writer: &mut Writer<u32>, number: u32) -> bool {
    writer.draft().map(|body| *body = 100 + number).map(|()| writer.publish(number)).is_some()
}

fn pop_expecting(reader: &mut Reader<u32>, expected: u32) -> bool {
    let Some(cell) = reader.peek() else { return false };
    assert_eq!(cell, (expected, &(100 + expected)));
    reader.consume();
    true
}

#[test]
fn cells_arrive_whole_and_in_order_as_the_ring_wraps() {
    check(4, || {
        let (mut writer, mut reader) = ring(2);
        let sender = thread::spawn(move || {
            for number in 0..5 {
                while !push(&mut writer, number) {
                    thread::yield_now();
                }
            }
            assert_eq!(writer.written(), 5);
        });
        for expected in 0..5 {
            while !pop_expecting(&mut reader, expected) {
                thread::yield_now();
            }
        }
        sender.join().unwrap();
    });
}

#[test]
fn a_writer_asleep_for_room_and_a_reader_asleep_for_data_wake_each_other() {
    check(3, || {
        let (mut writer, mut reader) = ring(1);
        let (writers_bell, readers_bell) = (leak(Doorbell::default()), leak(Doorbell::default()));
        let sender = thread::spawn(move || {
            for number in 0..2 {
                sleep_until(writers_bell, || writer.has_room());
                assert!(publish(readers_bell, || push(&mut writer, number)));
            }
        });
        for expected in 0..2 {
            sleep_until(readers_bell, || reader.peek().is_some());
            assert!(publish(writers_bell, || pop_expecting(&mut reader, expected)));
        }
        sender.join().unwrap();
    });
}

#[test]
fn two_threads_share_a_bell_without_losing_a_ring() {
    check(3, || {
        let (bell, flags) =
            (leak(Doorbell::default()), leak([AtomicU32::new(0), AtomicU32::new(0)]));
        let sleepers = flags
            .each_ref()
            .map(|flag| thread::spawn(|| sleep_until(bell, || flag.load(Acquire) == 1)));
        for (flag, sleeper) in flags.iter().zip(sleepers) {
            publish(bell, || flag.store(1, Release));
            sleeper.join().unwrap();
        }
    });
}
