//! rocRoller's result schema: which fields identify a benchmark, and their defaults.

use std::sync::LazyLock;

use serde_yaml::Mapping;

pub(crate) static GEMM_PROBLEM: LazyLock<Mapping> = LazyLock::new(|| {
    defaults(
        "{M: 1024, N: 1024, K: 1024, alpha: 2.0, beta: 0.5,
          types: {type_A: float, type_B: float, type_C: float, type_D: float, type_acc: float,
                  trans_A: N, trans_B: N, scale_A: None, scaleType_A: None, scale_B: None,
                  scaleType_B: None, scaleBlockSize: -1, scaleSkipPermlane: None},
          scaleValue_A: 1.0, scaleValue_B: 1.0,
          initMode_A: Bounded, initMode_B: Bounded, initMode_C: Bounded,
          workgroupMappingDim: -1, workgroupMappingValue: -1}",
    )
});

pub(crate) static GEMM_SOLUTION: LazyLock<Mapping> = LazyLock::new(|| {
    defaults(
        "{mac_m: 16, mac_n: 16, mac_k: 16, wave_m: -1, wave_n: -1, wave_k: -1, wave_b: -1,
          workgroup_size_x: -1, workgroup_size_y: -1,
          workgroupRemapXCC: false, workgroupRemapXCCValue: -1,
          load_A: BufferToLDSViaVGPR, load_B: BufferToLDSViaVGPR,
          store: VGPRToGlobalMemoryViaLDSWithBuffer, betaInFma: true,
          padLDS_A: [0, 0], padLDS_B: [0, 0], scheduler: Priority, schedulerCost: LinearWeighted,
          prefetch: true, prefetchInFlight: 2, prefetchLDSFactor: 0, prefetchMixMemOps: false,
          loadScale_A: BufferToVGPR, loadScale_B: BufferToVGPR,
          swizzleScale: false, swizzleTileSize: {m: 0, k: 0, n: 0, l: 0},
          prefetchScale: false, pretileScale: false, ldsBankSwizzle: None, streamK: None, numWGs: 0,
          architecture: {ArchString: '', Xnack: false, Sramecc: false}, tailLoops: true}",
    )
});

pub(crate) static CODEGEN_PROBLEM: LazyLock<Mapping> =
    LazyLock::new(|| defaults("{instCount: 0, instructions: simple_mi}"));

/// How a benchmark was run and what it measured, and settings that rocRoller has dropped.
#[rustfmt::skip]
pub(crate) const NOT_IDENTIFYING: [&str; 23] = [
    "resultType", "client", "path", "version", "device", "checked", "correct", "rnorm", "noCheck",
    "visualize", "numWarmUp", "numOuter", "numInner", "numRuns", "kernelGenerate", "kernelAssemble",
    "kernelExecute", "sgprCount", "vgprCount", "agprCount", "ldsBytes", "unroll_x", "unroll_y",
];

fn defaults(yaml: &str) -> Mapping {
    serde_yaml::from_str(yaml).expect("the defaults are valid YAML")
}
