//! What the names of host events mean.

/// What an API call does, as far as keeping the GPU fed goes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    Launch,
    GraphLaunch,
    /// Queues a copy or a fill and returns, unless the host memory is pageable.
    AsyncCopy,
    BlockingCopy,
    DeviceSync,
    StreamSync,
    EventSync,
    /// Makes one stream wait for another.
    StreamWait,
    Allocation,
    /// Loads code or sets up the runtime.
    StartUp,
    #[default]
    Other,
}

impl Role {
    pub(super) fn of(name: &str) -> Self {
        let has = |words: &[&str]| words.iter().any(|word| name.contains(word));
        match () {
            () if has(&["GraphLaunch"]) => Self::GraphLaunch,
            () if has(&["Launch"]) && !has(&["HostFunc"]) => Self::Launch,
            () if has(&["Memset"]) || (has(&["Memcpy"]) && has(&["Async"])) => Self::AsyncCopy,
            () if has(&["Memcpy"]) && !has(&["Graph"]) => Self::BlockingCopy,
            () if has(&["StreamSynchronize"]) => Self::StreamSync,
            () if has(&["EventSynchronize", "hsa_signal_wait"]) => Self::EventSync,
            () if has(&["Synchronize"]) => Self::DeviceSync,
            () if has(&["StreamWaitEvent"]) => Self::StreamWait,
            () if has(&[
                "alloc",
                "Alloc",
                "ALLOC",
                "Free",
                "pool_free",
                "HostRegister",
                "HostUnregister",
                "MemCreate",
                "MemMap",
            ]) =>
            {
                Self::Allocation
            }
            () if has(&[
                "ModuleLoad",
                "LibraryLoad",
                "StreamCreate",
                "Init",
                "hsa_init",
                "PriorityRange",
                "GraphInstantiate",
                "RegisterFat",
            ]) =>
            {
                Self::StartUp
            }
            () => Self::Other,
        }
    }

    pub fn launches(self) -> bool {
        matches!(self, Self::Launch | Self::GraphLaunch | Self::AsyncCopy)
    }

    pub fn blocks(self) -> bool {
        matches!(self, Self::BlockingCopy | Self::DeviceSync | Self::StreamSync | Self::EventSync)
    }
}

pub(super) fn loads_data(name: &str) -> bool {
    let name = name
        .chars()
        .take(200)
        .filter(char::is_ascii_alphanumeric)
        .collect::<String>()
        .to_ascii_lowercase();
    let words = [
        "dataload",
        "loaddata",
        "loadbatch",
        "nextbatch",
        "getbatch",
        "fetchbatch",
        "batchload",
        "datafetch",
        "iteratorgetnext",
    ];
    words.iter().any(|word| name.contains(word))
}

/// A range that wraps a whole step says nothing about what happened inside it.
pub fn names_a_step(name: &str) -> bool {
    let stem = stem(name).to_ascii_lowercase();
    let last_word = stem.rsplit([' ', '_', '-', '/', ':']).next().unwrap_or_default();
    let is_step = ["profilerstep", "step", "iteration", "iter", "trainstep"].contains(&last_word);
    is_step && !stem.contains("optim") && !stem.contains("sched")
}

/// The name without its counter or details: `ProfilerStep` of `ProfilerStep#7`, `step` of `step[DECODE bs=8]`.
pub fn stem(name: &str) -> &str {
    let end = name
        .find(|c: char| c.is_ascii_digit() || matches!(c, '#' | '[' | '('))
        .filter(|&end| end > 0);
    name[..end.unwrap_or(name.len())].trim_end_matches([' ', '_', '-', ':', '=', '/'])
}

/// Whether a Python frame is the user's to change, rather than PyTorch's or Python's.
pub(super) fn is_user_frame(frame: &str) -> bool {
    let libraries = [
        "torch/",
        "/python3.",
        "triton/",
        "threading.py",
        "contextlib.py",
        "runpy.py",
        "multiprocessing/",
    ];
    let is_installed_package = frame.contains("site-packages/") && !frame.contains("/torch/");
    frame.contains(".py(")
        && (is_installed_package || !libraries.iter().any(|library| frame.contains(library)))
}

/// The innermost user frame of a `;`-separated stack, or the frame itself.
pub fn user_line(stack: &str) -> &str {
    let own = |frame: &&str| is_user_frame(frame) && !frame.contains("site-packages/");
    let mut frames = stack.split(';');
    frames
        .clone()
        .find(own)
        .or_else(|| frames.clone().find(|frame| is_user_frame(frame)))
        .or(frames.next())
        .unwrap_or(stack)
}
