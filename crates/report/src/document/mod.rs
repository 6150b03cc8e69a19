//! The report page and the in-chat view. Both draw a `Document`, which holds the tools' own
//! answers, so their figures cannot differ from the tools'.

mod lanes;
mod markdown;

use analysis::kernel::roofline::Roofline;
use analysis::timeline::steps::Steps;
use serde::Serialize;
use serde_with::skip_serializing_none;

use crate::comparison::ComparisonAnswer;
use crate::diagnosis::DiagnosisAnswer;
use crate::kernel::KernelAnswer;
use crate::kernels::KernelsAnswer;
use crate::ranks::RanksAnswer;
use crate::timeline::TimelineAnswer;
pub use lanes::Lanes;

/// Every format has this near its start, which tells a report from a file that must not be replaced.
pub const SIGNATURE: &str = "Ridgeline report";
const MAX_STEP_BARS: usize = 1000;

/// A part that is absent gets no section.
#[skip_serializing_none]
#[derive(Default, Serialize)]
pub struct Document {
    pub title: String,
    pub comparison: Option<ComparisonAnswer>,
    pub diagnosis: Option<DiagnosisAnswer>,
    pub timeline: Option<TimelineAnswer>,
    pub lanes: Option<Lanes>,
    pub steps: Vec<StepBar>,
    pub kernels: Option<KernelsAnswer>,
    pub kernel: Option<KernelAnswer>,
    pub rooflines: Vec<RooflinePoint>,
    pub ranks: Option<RanksAnswer>,
}

#[derive(Serialize)]
pub struct StepBar {
    step: u64,
    ns: i64,
    is_warm_up: bool,
}

#[derive(Serialize)]
pub struct RooflinePoint {
    name: String,
    #[serde(flatten)]
    roofline: Roofline,
}

impl StepBar {
    /// Of very many steps, the slowest of each few.
    pub fn all(steps: &Steps) -> Vec<Self> {
        let last_warm_up = steps.all[..steps.warm_up].last().map(|step| step.number);
        let slowest = steps
            .all
            .chunks(steps.all.len().div_ceil(MAX_STEP_BARS))
            .filter_map(|few| few.iter().max_by_key(|step| step.span.duration_ns()));
        slowest
            .map(|step| Self {
                step: step.number,
                ns: step.span.duration_ns(),
                is_warm_up: Some(step.number) <= last_warm_up,
            })
            .collect()
    }
}

impl RooflinePoint {
    pub fn of(answer: &KernelAnswer) -> Option<Self> {
        let roofline = answer
            .roofline
            .clone()
            .filter(|roofline| roofline.flops_per_byte > Some(0.0) && !roofline.exceeds_peak)?;
        Some(Self { name: answer.kernel.as_ref()?.name.clone(), roofline })
    }
}

impl Document {
    pub fn html(&self) -> serde_json::Result<String> {
        // JSON has `<` only inside strings, where the escape means the same and can end no element.
        let data = serde_json::to_string(self)?.replace('<', "\\u003c");
        Ok(page(&format!(
            "<script id=\"data\" type=\"application/json\">{data}</script>\n\
             <script>render(JSON.parse(document.getElementById(\"data\").textContent));</script>"
        )))
    }
}

/// The MCP App, which gets its document from the host.
pub fn app_page() -> String {
    page(concat!("<script>", include_str!("../../web/app.js"), "</script>"))
}

fn page(start: &str) -> String {
    format!(
        include_str!("../../web/page.html"),
        signature = SIGNATURE,
        styles = concat!(
            include_str!("../../web/vendor/uPlot.min.css"),
            include_str!("../../web/page.css")
        ),
        scripts = concat!(
            include_str!("../../web/vendor/uPlot.iife.min.js"),
            include_str!("../../web/elements.js"),
            include_str!("../../web/charts.js"),
            include_str!("../../web/sections.js")
        ),
        start = start
    )
}
