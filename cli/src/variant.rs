//! The builds of the runtime that a program can choose from.

use clap::ValueEnum;
use std::path::{Path, PathBuf};

/// Where the memory behind `malloc` and the stack comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum Heap {
    /// The slab heap, which returns an empty slab for any size to use.
    #[default]
    Slab,
    /// The slab heap, in which a slab keeps its size class for good.
    NoReclaim,
    /// NVIDIA's `malloc`, which also supplies the stack's slabs.
    Vendor,
}

/// One build of the runtime.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Variant {
    /// Its heap.
    pub heap: Heap,
    /// Whether it checks every frame.
    pub checked: bool,
}

impl Variant {
    /// Every build.
    pub fn all() -> impl Iterator<Item = Self> {
        Heap::value_variants()
            .iter()
            .flat_map(|&heap| [false, true].map(|checked| Self { heap, checked }))
    }

    /// The Cargo features that make it.
    pub fn features(self) -> Vec<&'static str> {
        let heap = match self.heap {
            Heap::Slab => None,
            Heap::NoReclaim => Some("no-reclaim"),
            Heap::Vendor => Some("vendor-heap"),
        };
        heap.into_iter().chain(self.checked.then_some("checked")).collect()
    }

    /// The folder of its libraries in the installation at `prefix`.
    pub fn libraries(self, prefix: &Path) -> PathBuf {
        prefix.join("lib").join(self.features().join("-"))
    }
}
