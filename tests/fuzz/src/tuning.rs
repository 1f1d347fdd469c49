//! The tuning file, and what is looked up in it.

use tilework_models::tuning::{
    MAX_BATCH, MAX_TILE_SIZE, Table, TunedGrain, TuningFile, look_up, nearest_in_cores,
    read_entries,
};
use tilework_models::{Distribution, Leaf, first_tile, tile_owner};

use crate::platform::assert_predicts;
use crate::{assert_one_line, file};

pub fn check(content: &[u8]) {
    let source = file("tuning.json", content);
    let whole = TuningFile::read(&source).map_err(assert_one_line);
    let Ok(Some(machines)) = read_entries(&source).map_err(assert_one_line) else {
        return assert!(whole.is_err(), "the tuner takes a file that the library refuses");
    };
    for machine in &machines {
        machine.tables.iter().for_each(assert_plans);
        let nearest = nearest_in_cores(&machine.tables, Table::cores, 3);
        assert_eq!(nearest.is_some(), !machine.tables.is_empty());
        for grain in machine.grains() {
            grain.as_ref().map_or_else(assert_one_line, assert_grain);
        }
        for tuned in machine.distributions() {
            tuned.as_ref().map_or_else(assert_one_line, |it| assert_spreads(it.distribution));
        }
        machine.platform.iter().filter_map(|models| models.get()).for_each(assert_predicts);
        if let Ok(whole) = &whole {
            let tables = whole.tables(&machine.fingerprint);
            let is_shared = |own: &Table| tables.iter().any(|table| table.points == own.points);
            assert!(machine.tables.iter().all(is_shared), "the two readers differ");
            whole.grains(&machine.fingerprint).iter().for_each(assert_grain);
        }
    }
}

fn assert_plans(table: &Table) {
    let near = table.points.iter().flat_map(|it| [it.n - 1, it.n, it.n + 1, it.n + it.n / 2]);
    for n in near.chain([0, 1, usize::MAX]) {
        for cores in [1, 6, usize::MAX] {
            let Some((plan, _)) = look_up(table, n, cores) else { continue };
            assert!((1..=MAX_TILE_SIZE).contains(&plan.tile_size), "{plan:?}");
            assert!((1..=MAX_BATCH).contains(&plan.batch) && plan.cores <= cores, "{plan:?}");
            assert!(plan.cores + plan.gpus.len() >= 1, "nobody works in {plan:?}");
        }
    }
}

fn assert_grain(grain: &TunedGrain) {
    if let Some(Leaf::Inlined(levels)) = grain.granularity.cut_off.map(|cut_off| cut_off.leaf) {
        assert!((1..=Leaf::MOST_INLINED).contains(&levels), "{grain:?}");
    }
    assert_ne!(grain.granularity.merge, Some(0));
}

fn assert_spreads(Distribution { grid, tile_size, .. }: Distribution) {
    assert!((1..=Distribution::MAX_TILE_SIZE).contains(&tile_size), "tiles of {tile_size}");
    // A distribution is looked up by its number of ranks, which MPI counts in 32 bits.
    if (1..=i32::MAX as usize).contains(&grid.ranks()) {
        let rank = tile_owner(grid, [5, 7]);
        assert!(rank < grid.ranks() && tile_owner(grid, first_tile(grid, rank)) == rank, "{grid}");
    }
}
