//! `hipExtModuleLaunchKernel` takes its grid in work-items. Older PyTorch versions pass that on as
//! if it were workgroups, and newer ones convert it, with nothing in the file to say which.

use model::{HashMap, HashSet, Kernel, Launch, Profile, Shape};

pub(super) const LAUNCH_IN_WORK_ITEMS: &str = "hipExtModuleLaunchKernel";
/// Grids in work-items are nearly all multiples of their workgroup, and grids in workgroups rarely.
const MIN_MULTIPLES: f64 = 0.9;
/// 256 workgroups of 256 look like one workgroup in work-items, so such a grid stays unknown.
const MAX_AMBIGUOUS_WORKGROUPS: u64 = 8;

pub(super) fn convert_work_items(profile: &mut Profile) {
    let Some(call) = profile.names.find(LAUNCH_IN_WORK_ITEMS) else { return };
    let launches: HashSet<u64> = profile
        .host_events
        .iter()
        .filter(|event| event.name == call)
        .map(|event| event.correlation)
        .collect();
    let launched =
        profile.dispatches.iter().filter(|dispatch| launches.contains(&dispatch.correlation));
    let kernels: HashSet<_> = launched.map(|dispatch| dispatch.kernel).collect();
    let mut shapes = Vec::from_iter(
        kernels.into_iter().filter_map(|id| Some((id, profile.kernels[id].launch.shape?))),
    );
    let is_multiple = |shape: &Shape| {
        (0..3).all(|axis| shape.workgroups[axis].is_multiple_of(shape.workgroup_size[axis]))
    };
    if (shapes.iter().filter(|(_, shape)| is_multiple(shape)).count() as f64)
        < MIN_MULTIPLES * shapes.len() as f64
    {
        return;
    }
    shapes.sort();
    let mut converted = HashMap::default();
    for (id, shape) in shapes {
        let shape = Shape::from_work_items(
            shape.workgroups.map(i64::from),
            shape.workgroup_size.map(i64::from),
        );
        let (kernel, shape) = (
            profile.kernels[id],
            shape.filter(|shape| shape.workgroup_count() > MAX_AMBIGUOUS_WORKGROUPS),
        );
        converted.insert(
            id,
            profile.kernels.intern(Kernel { launch: Launch { shape, ..kernel.launch }, ..kernel }),
        );
    }
    for dispatch in
        profile.dispatches.iter_mut().filter(|dispatch| launches.contains(&dispatch.correlation))
    {
        dispatch.kernel = converted.get(&dispatch.kernel).copied().unwrap_or(dispatch.kernel);
    }
}
