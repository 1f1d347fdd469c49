//! How much work belongs in a task, for programs other than the tile algorithms.

use std::fmt;

use serde::{Deserialize, Serialize};

/// All that is chosen for one named piece of a program. What is absent has its default.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Granularity {
    /// For a recursion.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cut_off: Option<CutOff>,
    /// For a chain of blockwise operations.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fusion: Option<Fusion>,
    /// For a graph of tasks: how many become one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub merge: Option<usize>,
}

/// Which version of a recursion solves which problems.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct CutOff {
    /// The problems that fork no further. Larger ones always fork.
    pub serial: Threshold,
    /// The version that ends the recursion.
    pub leaf: Leaf,
    /// The problems that serial recursion hands over to the leaf version; by default, all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hand_over: Option<Threshold>,
}

/// The lower part of a recursion's tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Threshold {
    /// At most this many levels above the leaves.
    Height(u32),
    /// At least this many levels below the root.
    Depth(u32),
}

/// A serial version of a recursion.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Leaf {
    /// One function call for each problem.
    Plain,
    /// With this many levels inlined into each call, from 1 to [`Leaf::MOST_INLINED`].
    Inlined(u8),
    /// The program's own loop.
    Loop,
}

/// A chain's operations, grouped into stages that run in this order.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
#[non_exhaustive]
pub struct Fusion {
    /// The stages.
    pub stages: Vec<Stage>,
}

/// Operations that run back to back on each block.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Stage {
    /// Their names.
    pub operations: Vec<String>,
    /// What a block consists of.
    pub axis: Axis,
    /// About how many entries a block has.
    pub block: usize,
}

/// How a chain's rows and columns are cut into blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Axis {
    /// A block has some rows, and all columns.
    Rows,
    /// A block has some columns, and all rows.
    Columns,
    /// There is one block.
    Whole,
}

impl CutOff {
    /// Forks down to `serial`, then runs the `leaf` version.
    pub const fn new(serial: Threshold, leaf: Leaf) -> Self {
        Self { serial, leaf, hand_over: None }
    }

    /// The same, with serial recursion from the cut-off down to this threshold.
    #[must_use]
    pub const fn handing_over(self, threshold: Threshold) -> Self {
        Self { hand_over: Some(threshold), ..self }
    }
}

impl Leaf {
    /// The code of a version grows exponentially with its levels.
    pub const MOST_INLINED: u8 = 3;
}

impl Fusion {
    /// These stages, in this order.
    pub fn new(stages: impl IntoIterator<Item = Stage>) -> Self {
        Self { stages: stages.into_iter().collect() }
    }
}

impl Stage {
    /// These operations, on blocks of about `block` entries.
    pub fn new<S: Into<String>>(
        operations: impl IntoIterator<Item = S>,
        axis: Axis,
        block: usize,
    ) -> Self {
        Self { operations: operations.into_iter().map(Into::into).collect(), axis, block }
    }
}

impl From<CutOff> for Granularity {
    fn from(cut_off: CutOff) -> Self {
        Self { cut_off: Some(cut_off), ..Self::default() }
    }
}

impl From<Fusion> for Granularity {
    fn from(fusion: Fusion) -> Self {
        Self { fusion: Some(fusion), ..Self::default() }
    }
}

impl fmt::Display for Granularity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [
            self.cut_off.map(|cut_off| cut_off.to_string()),
            self.fusion.as_ref().map(Fusion::to_string),
            self.merge.map(|count| format!("{count} tasks as one")),
        ];
        let parts: Vec<_> = parts.into_iter().flatten().collect();
        if parts.is_empty() { f.pad("the default") } else { f.pad(&parts.join("; ")) }
    }
}

impl fmt::Display for CutOff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "serial from {}, ", self.serial)?;
        match self.leaf {
            Leaf::Plain => f.write_str("plain"),
            Leaf::Inlined(levels) => write!(f, "inlined {levels} deep"),
            Leaf::Loop => f.write_str("a loop"),
        }?;
        self.hand_over.map_or(Ok(()), |threshold| write!(f, " from {threshold}"))
    }
}

impl fmt::Display for Threshold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Height(height) => write!(f, "height {height}"),
            Self::Depth(depth) => write!(f, "depth {depth}"),
        }
    }
}

impl fmt::Display for Fusion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&Vec::from_iter(self.stages.iter().map(Stage::to_string)).join(" | "))
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.operations.join(" + "))?;
        match self.axis {
            Axis::Whole => Ok(()),
            axis => write!(f, " by {axis} ({} entries)", self.block),
        }
    }
}

impl fmt::Display for Axis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Rows => "rows",
            Self::Columns => "columns",
            Self::Whole => "whole",
        })
    }
}
