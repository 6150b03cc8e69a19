//! Rewrites `examples/generated`: `cargo run -p synth --example bundled`.

use std::path::Path;

use synth::{Fault, Program};

fn main() -> anyhow::Result<()> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/generated");
    let healthy = Program { steps: 8, launches_per_step: 30, ..Program::new(1) }
        .with(Fault::InputCopy { bytes: 2 << 20 });
    let before = healthy.clone().with(Fault::DataLoading { ns: 1_800_000 });
    synth::rocpd::write(&folder.join("before.db"), &before.run())?;

    // The loader is fixed, and the first attention kernel is retuned.
    let mut after = Program { seed: 2, ..healthy };
    let attention = &mut after.kernels[2];
    (attention.duration_ns, attention.vgprs) = (attention.duration_ns * 2 / 5, 124);
    synth::rocpd::write(&folder.join("after.db"), &after.run())
}
