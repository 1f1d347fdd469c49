//! A chain's stages, as tasks.
//!
//! Each axis is cut into at most 64 *chunks*, the same for every stage. A task runs one stage's
//! operations on each block of one chunk. An array that is changed has a token for each chunk, which
//! stands for it in the flow, so the next stage starts on a chunk as soon as that one is done.

use std::ops::Range;

use tilework_models::{Axis, Fusion};
use tilework_runtime::{Data, Flow, Read, Task, Write, run_part};

use super::dependences::{Checked, Effect, Use};
use super::operands::Partial;
use super::{Block, Chain, ChainError, Dependences, Part};

/// It does not depend on the workers, so neither does the order of a reduction.
const MOST_CHUNKS: usize = 64;
/// Across the natural axis, fewer lines than this would use only part of each page that they touch.
/// A short axis is still cut into eight.
const FEWEST_ACROSS: usize = 256;

impl Dependences {
    /// The lines of an axis, and the entries of one.
    fn extent(&self, axis: Axis) -> [usize; 2] {
        match (axis, self.shape) {
            (Axis::Rows, [rows, cols]) => [rows, cols],
            (Axis::Columns, [rows, cols]) => [cols, rows],
            _ => [1, 1],
        }
    }

    /// The rows or columns in a block of a stage.
    fn lines(&self, Checked { operations, axis, block }: &Checked) -> usize {
        let mut uses = operations.iter().flat_map(|&operation| &self.operations[operation].uses);
        if !uses.any(|used| used.part == Part::Block) {
            return (*block).max(1);
        }
        let [len, line] = self.extent(*axis);
        let across = FEWEST_ACROSS.min(len / 8);
        (block / line.max(1)).max(if self.natural == Some(*axis) { 0 } else { across }).max(1)
    }

    fn chunks(&self, stages: &[Checked], axis: Axis) -> Vec<Range<usize>> {
        let lines = stages.iter().filter(|stage| stage.axis == axis).map(|stage| self.lines(stage));
        let [len, _] = self.extent(axis);
        let mut step = len.div_ceil(MOST_CHUNKS).max(lines.min().unwrap_or(1)).min(len.max(1));
        if step > 8 {
            // Neighbours then share no cache line of a vector.
            step = step.saturating_add(7) / 8 * 8;
        }
        pieces(0..len, step).collect()
    }

    fn block(&self, axis: Axis, lines: Range<usize>) -> Block {
        let [rows, cols] = self.shape.map(|len| 0..len);
        match axis {
            Axis::Rows => Block { rows: lines, cols },
            Axis::Columns => Block { rows, cols: lines },
            _ => Block { rows, cols },
        }
    }
}

fn pieces(all: Range<usize>, step: usize) -> impl Iterator<Item = Range<usize>> {
    all.clone().step_by(step).map(move |start| start..all.end.min(start.saturating_add(step)))
}

/// An axis and the dimension of an array that its chunks divide, or nothing for the whole array.
type Cut = Option<(Axis, usize)>;

/// The tokens of one array. It has several sets while stages read it by different cuts.
#[derive(Clone, Default)]
struct Tokens<'flow>(Vec<(Cut, Vec<Data<'flow, ()>>)>);

impl<'flow> Tokens<'flow> {
    /// A token for each of `count` chunks, or one for all. Where the cut changes, an empty task makes
    /// the new tokens wait for the old ones.
    fn for_use(
        &mut self,
        flow: &Flow<'flow, '_>,
        cut: Cut,
        count: usize,
        writes: bool,
    ) -> Vec<Data<'flow, ()>> {
        let known = self.0.iter().find(|set| set.0 == cut).map(|set| set.1.clone());
        if let Some(tokens) = known.filter(|_| !writes || self.0.len() == 1) {
            return tokens;
        }
        let tokens =
            Vec::from_iter((0..if cut.is_some() { count } else { 1 }).map(|_| flow.own(())));
        if let Some((_, last_written)) = self.0.first() {
            let mut changed = Vec::from_iter(tokens.iter().map(|token| token.write()));
            let mut read = Vec::from_iter(last_written.iter().map(|token| token.read()));
            if writes {
                read.clear();
                changed.extend(self.0.drain(..).flat_map(|set| set.1).map(Data::write));
            }
            flow.submit(Task::new("fence", (read, changed), |_| ()).priority(i64::MAX));
        }
        self.0.push((cut, tokens.clone()));
        tokens
    }
}

pub(super) fn submit<'flow>(
    chain: &'flow mut Chain<'_>,
    flow: &Flow<'flow, '_>,
    fusion: &Fusion,
) -> Result<(), ChainError> {
    let Chain { dependences, operations, arrays, .. } = &*chain;
    let stages = dependences.stages(fusion)?;
    let (mut tokens, mut is_changed) = (vec![Tokens::default(); *arrays], vec![false; *arrays]);
    for used in dependences.operations.iter().flat_map(|operation| &operation.uses) {
        is_changed[used.array] |= used.effect != Effect::Reads;
    }
    for (priority, stage) in (0..).zip(&stages) {
        let (axis, lines, chunks) =
            (stage.axis, dependences.lines(stage), dependences.chunks(&stages, stage.axis));
        let declared =
            || stage.operations.iter().map(|&operation| &dependences.operations[operation]);
        let (apart, direct): (Vec<&Use>, Vec<&Use>) =
            declared().flat_map(|operation| &operation.uses).partition(|used| used.is_apart(axis));
        let mut held = |uses: Vec<&Use>| {
            let key =
                |used: &Use| (used.array, used.part.cut(axis).map(|dimension| (axis, dimension)));
            let (mut seen, mut held) = (Vec::new(), Vec::new());
            for &used in uses.iter().filter(|used| is_changed[used.array]) {
                if !seen.contains(&key(used)) {
                    seen.push(key(used));
                    let writes =
                        uses.iter().any(|it| it.array == used.array && it.effect != Effect::Reads);
                    held.push((
                        tokens[used.array].for_use(flow, key(used).1, chunks.len(), writes),
                        writes,
                    ));
                }
            }
            held
        };
        let (name, direct) = (declared().next().map_or("", |first| first.name), held(direct));
        let blank =
            || Vec::from_iter(declared().map(|it| Vec::from_iter(it.uses.iter().map(|_| None))));
        let partials: Vec<Data<'flow, Vec<Vec<Partial>>>> =
            chunks.iter().map(|_| flow.own(blank())).collect();
        for (index, chunk) in chunks.iter().cloned().enumerate() {
            let (numbers, accesses) =
                (stage.operations.clone(), (accesses(&direct, index), partials[index].write()));
            let task = Task::fallible(name, accesses, move |(_, mut partials)| {
                for block in pieces(chunk, lines).map(|lines| dependences.block(axis, lines)) {
                    for (&number, partials) in numbers.iter().zip(partials.iter_mut()) {
                        run_part(dependences.operations[number].name, || {
                            // SAFETY: the chain is borrowed for as long as the flow. The stage has
                            // been checked, so its blocks conflict with none of its other chunks,
                            // and the tokens keep other stages away.
                            unsafe { operations[number].run(&block, axis, partials) };
                            Ok(())
                        })?;
                    }
                }
                Ok(())
            });
            // A later stage goes first, while its chunk may still be in cache.
            flow.submit(task.priority(priority).home(index, 0));
        }
        if !apart.is_empty() {
            let (numbers, partials) =
                (stage.operations.clone(), Vec::from_iter(partials.into_iter().map(Data::write)));
            let task = Task::new(
                "reduce",
                (accesses(&held(apart), 0), partials),
                move |(_, mut partials)| {
                    for (place, &number) in numbers.iter().enumerate() {
                        for of_chunk in &mut partials {
                            // SAFETY: this task has the token for the whole of each array that is reduced.
                            unsafe { operations[number].gather(&mut of_chunk[place]) };
                        }
                    }
                },
            );
            flow.submit(task.priority(priority));
        }
    }
    Ok(())
}

/// One chunk's accesses to sets of tokens, each of which is written or else read.
fn accesses<'flow>(
    held: &[(Vec<Data<'flow, ()>>, bool)],
    chunk: usize,
) -> (Vec<Read<'flow, ()>>, Vec<Write<'flow, ()>>) {
    let tokens = |written| {
        let sets = held.iter().filter(move |set| set.1 == written);
        sets.map(move |(tokens, _)| tokens[chunk.min(tokens.len() - 1)])
    };
    (tokens(false).map(Data::read).collect(), tokens(true).map(Data::write).collect())
}
