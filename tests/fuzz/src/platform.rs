//! The platform file, and the times that are predicted from it.

use tilework_models::platform::{PlatformModel, Setting, Timings, Work, merge, perturb};
use tilework_models::tuning::MAX_ORDER;
use tilework_models::{Precision, Routine};

use crate::{assert_one_line, file, path};

pub fn check(content: &[u8]) {
    let read = PlatformModel::read(file("platform.json", content));
    let Ok(platform) = read.map_err(assert_one_line) else { return };
    platform.ignored.iter().for_each(|field| assert_one_line(format!("`{field}`")));
    assert_predicts(&platform);

    let other = perturb(&platform, 0.5, content.len() as u64);
    assert_predicts(&other);

    // A calibration over an earlier one can be saved, and reads back the same.
    let (derived, copy) = (merge(&platform, &other), path("copy.json"));
    derived.save(&copy).unwrap();
    let back = PlatformModel::read(&copy).unwrap();
    std::fs::remove_file(copy).unwrap();
    assert_eq!((&back.timings, &back.gpu_models), (&derived.timings, &derived.gpu_models));
}

pub fn assert_predicts(platform: &PlatformModel) {
    assert!(platform.cores >= 1);
    assert!(platform.gpus.iter().all(|gpu| platform.gpu_model(&gpu.model).is_some()));
    assert_times(&platform.timings);
    let mut links = Vec::from_iter(platform.cluster.map(|cluster| cluster.network));
    for model in &platform.gpu_models {
        assert_times(&model.timings);
        links.extend([model.upload, model.download].into_iter().chain(model.peer));
    }
    links.iter().flat_map(|link| [0, usize::MAX].map(|n| link.seconds(n))).for_each(assert_time);
}

fn assert_times(timings: &Timings) {
    let precisions = || Precision::ALL.iter().copied().map(Some).chain([None]);
    let own = timings.0.iter().map(|curve| (&*curve.kernel, curve.precision, curve.routine));
    let others = precisions().flat_map(|of| [("gemm", of, None), ("unheard of", of, None)]);
    for (kernel, precision, routine) in own.chain(others) {
        let setting = |order| Some(Setting { routine: routine.unwrap_or(Routine::Lu), order });
        for (shape, setting) in
            [([0; 3], setting(0)), ([96, 200, 1], setting(1500)), ([MAX_ORDER; 3], None)]
        {
            let work = Work { kernel, precision, shape, flops: 1e6 };
            assert_time(timings.predict(work, setting).expect("a task has no time").seconds);
        }
    }
}

fn assert_time(seconds: f64) {
    assert!(seconds.is_finite() && seconds >= 0.0, "a time of {seconds} s");
}
