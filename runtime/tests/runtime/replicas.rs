//! Replicas are made once, follow writes, and stay within their pool.

use std::sync::Mutex;

use tilework_runtime::replica::{PackedAs, publish, shared};
use tilework_runtime::{Data, Placement, Resources, Runtime, Task};

const DOUBLED: PackedAs = PackedAs(2);
const LEN: usize = 1024;

/// What each reader saw: the replica's value if it got one, and whether it had to make it.
type Log = Mutex<Vec<(Option<u64>, bool)>>;

fn read<'flow>(x: Data<'flow, u64>, form: PackedAs, log: &'flow Log) -> Task<'flow> {
    Task::new("read", x.read(), move |x| {
        let mut made = false;
        let replica = shared(&[x], form, LEN, |buffer| {
            made = true;
            buffer.fill(form.0 * *x);
        });
        log.lock().unwrap().push((replica.map(|copy: &[u64]| copy[LEN - 1]), made));
    })
}

/// Runs a flow on one worker, with room for so many replicas.
fn run<'env>(room: usize, window: usize, body: impl for<'f> FnOnce(Placement<'f, 'env>)) {
    let resources =
        Resources { replica_bytes: room * LEN * size_of::<u64>(), ..Resources::default() };
    resources.run(Runtime::new(1).flow_builder().window(window), body).unwrap();
}

#[test]
fn a_replica_of_several_pieces_of_data_follows_a_write_to_any() {
    let log = Log::default();
    run(2, 1, |placement| {
        let (flow, log) = (placement.flow(), &log);
        let data = [1u64, 2, 3, 40].map(|x| flow.own(x));
        let sum = |pieces: [usize; 3]| {
            Task::new("sum", Vec::from(pieces.map(|at| data[at].read())), move |sources| {
                let mut made = false;
                let replica = shared(&sources, DOUBLED, LEN, |buffer| {
                    made = true;
                    buffer.fill(sources.iter().map(|x| **x).sum::<u64>());
                });
                log.lock().unwrap().push((replica.map(|copy| copy[0]), made));
            })
        };
        for written in [None, Some(2), Some(1), Some(0), Some(3)] {
            if let Some(at) = written {
                flow.submit(Task::new("write", data[at].write(), |mut x| *x += 100));
            }
            flow.submit(sum([0, 1, 2]));
        }
        flow.submit(sum([0, 1, 3]));
    });
    let expected = [(6, true), (106, true), (206, true), (306, true), (306, false), (343, true)];
    assert_eq!(log.into_inner().unwrap(), expected.map(|(value, made)| (Some(value), made)));
}

#[test]
fn a_replica_serves_readers_until_the_next_write() {
    let log = Log::default();
    run(8, 4096, |placement| {
        let flow = placement.flow();
        let x = flow.own(1);
        flow.submit(read(x, DOUBLED, &log));
        flow.submit(read(x, DOUBLED, &log));
        flow.submit(read(x, PackedAs(3), &log));
        flow.submit(Task::new("write", x.write(), |mut x| *x = 10));
        flow.submit(read(x, DOUBLED, &log));
        flow.submit(Task::new("publish", x.write(), |x| {
            publish(x, DOUBLED, LEN, |x, buffer| {
                *x = 100;
                buffer.unwrap().fill(200u64);
            });
        }));
        flow.submit(read(x, DOUBLED, &log));
    });
    let expected = [(2, true), (2, false), (3, true), (20, true), (200, false)];
    assert_eq!(log.into_inner().unwrap(), expected.map(|(value, made)| (Some(value), made)));
}

#[test]
fn a_full_pool_refuses_until_data_is_retired() {
    let log = Log::default();
    let mut z = 0;
    run(1, 1, |placement| {
        let flow = placement.flow();
        let (x, y, z) = (flow.own(1), flow.own(2), flow.borrow(&mut z));
        flow.submit(read(x, DOUBLED, &log));
        flow.submit(read(y, DOUBLED, &log));
        flow.submit(Task::new("publish", z.write(), |z| {
            publish::<_, u64>(z, DOUBLED, LEN, |z, buffer| {
                *z = if buffer.is_none() { 7 } else { 8 }
            });
        }));
        placement.done(x);
        flow.submit(read(y, DOUBLED, &log));
    });
    assert_eq!(log.into_inner().unwrap(), [(Some(2), true), (None, false), (Some(4), true)]);
    assert_eq!(z, 7);
}

#[test]
fn a_long_chain_of_retirements_needs_no_stack() {
    let mut x = 0;
    run(0, 60_000, |placement| {
        let flow = placement.flow();
        let x = flow.borrow(&mut x);
        flow.submit(Task::new("first", x.write(), |mut x| *x += 1));
        (0..50_000).for_each(|_| placement.done(x));
        flow.submit(Task::new("last", x.write(), |mut x| *x *= 5));
    });
    assert_eq!(x, 5);
}
