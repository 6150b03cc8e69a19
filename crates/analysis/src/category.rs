//! What kind of work a kernel does, judged by its name.

use model::kernel_name;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Category {
    Gemm,
    Attention,
    Convolution,
    Normalization,
    Elementwise,
    Reduction,
    Communication,
    Copy,
    Other,
}

/// The first category with a matching word wins: a convolution's name often holds `gemm`, and
/// nearly anything can hold `reduce`.
#[rustfmt::skip]
const WORDS: [(Category, &[&str]); 6] = [
    (Category::Attention, &["attention", "attn", "flash_", "fmha", "fmla", "mha_", "sdpa"]),
    (Category::Normalization, &["norm", "bn_fw", "bn_bw"]),
    (Category::Convolution, &[
        "conv_", "conv1d", "conv2d", "conv3d", "convol", "convfwd", "convbwd", "asmconv", "convwinograd", "fprop", "dgrad",
        "wgrad", "winograd", "igemm_", "scudnn", "_cudnn_", "im2col", "im2d2col", "col2im", "fft2d",
    ]),
    (Category::Gemm, &["gemm", "gemv", "cijk_", "matmul", "mul_mat", "matrix_multipl", "nvjet", "triton_mm", "_fused_mm", "wvsplit", "fused_moe"]),
    (Category::Elementwise, &["elementwise", "triton_poi", "multi_tensor_apply", "act_and_mul", "fillbuffer", "tensorop", "optensor", "rope", "rotary"]),
    (Category::Reduction, &["reduce", "triton_red", "triton_per", "softmax", "argmax", "scan", "topk"]),
];

impl Category {
    pub const ALL: [Self; 9] = [
        Self::Gemm,
        Self::Attention,
        Self::Convolution,
        Self::Normalization,
        Self::Elementwise,
        Self::Reduction,
        Self::Communication,
        Self::Copy,
        Self::Other,
    ];

    /// The function's own name decides. Its template arguments do only for wrappers such as CUTLASS's.
    pub fn of(full_name: &str) -> Self {
        let by_words = |text: String| {
            let text = text.to_lowercase();
            WORDS
                .iter()
                .find(|(_, words)| words.iter().any(|word| text.contains(word)))
                .map(|entry| entry.0)
        };
        let whole = || full_name.chars().take(400).collect();
        Self::unless_compute(full_name)
            .or_else(|| by_words(kernel_name::function(full_name)))
            .or_else(|| by_words(whole()))
            .unwrap_or(Self::Other)
    }

    /// `Communication` or `Copy`, without the cost of shortening the name.
    pub fn unless_compute(full_name: &str) -> Option<Self> {
        let head = full_name.split('(').next().unwrap_or_default();
        let collectives = ["nccl", "rccl", "msccl", "cross_device_reduce", "nvshmem", "rocshmem"];
        if collectives.iter().any(|word| head.contains(word)) {
            Some(Self::Communication)
        } else {
            ["__amd_rocclr_copy", "MEMORY_COPY_"]
                .iter()
                .any(|prefix| head.starts_with(prefix))
                .then_some(Self::Copy)
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Gemm => "gemm",
            Self::Attention => "attention",
            Self::Convolution => "convolution",
            Self::Normalization => "normalization",
            Self::Elementwise => "elementwise",
            Self::Reduction => "reduction",
            Self::Communication => "communication",
            Self::Copy => "copy",
            Self::Other => "other",
        }
    }
}
