//! A benchmark's history as inline SVG, so that the page needs no script and no network.

use plotters::prelude::*;

use crate::{Benchmark, ChartOptions, Run, XValue};

const SIZE: (u32, u32) = (760, 260);
const MAX_X_LABELS: usize = 6;
/// Okabe and Ito's colours, which stay apart under colour blindness.
const COLORS: [RGBColor; 5] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
];

/// One benchmark's sorted samples in each run that has it.
struct Series {
    name: String,
    runs: Vec<(i32, Vec<f64>)>,
}

pub(crate) fn history(
    runs: &[&Run],
    benchmarks: &[(&str, &Benchmark)],
    options: ChartOptions,
) -> Result<String, Box<dyn std::error::Error>> {
    let all: Vec<Series> = benchmarks
        .iter()
        .map(|(key, newest)| series(runs, key, newest, options.normalize))
        .collect();
    let values = || {
        all.iter()
            .flat_map(|series| &series.runs)
            .flat_map(|(_, samples)| samples)
            .map(|&v| v as f32)
    };
    let (least, most) =
        (values().reduce(f32::min).unwrap_or(0.0), values().reduce(f32::max).unwrap_or(1.0));
    let padding = (0.08 * (most - least)).max(0.01 * most).max(1e-3);
    let y_range = if options.y_zero { 0.0 } else { (least - padding).max(0.0) }..most + padding;
    let label = |position: &SegmentValue<i32>| {
        let (SegmentValue::CenterOf(index) | SegmentValue::Exact(index)) = position else {
            return String::new();
        };
        let Some(run) = runs.get(*index as usize) else { return String::new() };
        match (options.x_value, run.time) {
            (XValue::Timestamp, Some(time)) => time.strftime("%Y-%m-%d %H:%M").to_string(),
            (XValue::Commit, _) if !run.commit.is_empty() => run.commit.clone(),
            _ => run.name.clone(),
        }
    };

    let mut svg = String::new();
    {
        let area = SVGBackend::with_string(&mut svg, SIZE).into_drawing_area();
        let mut chart = ChartBuilder::on(&area)
            .margin(8)
            .x_label_area_size(24)
            .y_label_area_size(80)
            .build_cartesian_2d((0..runs.len() as i32 - 1).into_segmented(), y_range)?;
        let unit = if options.normalize { "time / earliest median" } else { "time (ns)" };
        let mut mesh = chart.configure_mesh();
        mesh.disable_mesh()
            .y_labels(5)
            .x_labels(MAX_X_LABELS)
            .x_label_formatter(&label)
            .y_desc(unit);
        mesh.label_style(("sans-serif", 14)).draw()?;

        let median: fn(&[f64]) -> f64 =
            |sorted| f64::midpoint(sorted[(sorted.len() - 1) / 2], sorted[sorted.len() / 2]);
        // A chart without boxes shows the median unless it was asked for the minimum alone.
        let shows_median = options.plot_median || (options.exclude_boxplot && !options.plot_min);
        let lines =
            [(shows_median, "median", median), (options.plot_min, "minimum", |sorted| sorted[0])];
        let mut colors = COLORS.into_iter().cycle();
        for series in &all {
            let at = |run: &i32| SegmentValue::CenterOf(*run);
            if !options.exclude_boxplot {
                let boxes = series.runs.iter().map(|(run, samples)| {
                    Boxplot::new_vertical(at(run), &Quartiles::new(samples)).width(24)
                });
                chart.draw_series(boxes)?;
            }
            for ((_, statistic, value), color) in
                lines.iter().filter(|line| line.0).zip(&mut colors)
            {
                let points =
                    series.runs.iter().map(|(run, samples)| (at(run), value(samples) as f32));
                let name = if all.len() > 1 {
                    format!("{} {statistic}", series.name)
                } else {
                    statistic.to_string()
                };
                let drawn =
                    chart.draw_series(LineSeries::new(points, color.filled()).point_size(3))?;
                drawn
                    .label(name)
                    .legend(move |(x, y)| PathElement::new([(x, y), (x + 16, y)], color));
            }
        }
        if lines.iter().any(|line| line.0) {
            chart
                .configure_series_labels()
                .position(SeriesLabelPosition::UpperRight)
                .label_font(("sans-serif", 14))
                .draw()?;
        }
        area.present()?;
    }
    // HTML needs no namespace on inline SVG, and without it the page holds no URL at all.
    Ok(svg.replacen(" xmlns=\"http://www.w3.org/2000/svg\"", "", 1))
}

fn series(runs: &[&Run], key: &str, newest: &Benchmark, normalize: bool) -> Series {
    let results = (0..).zip(runs).filter_map(|(index, run)| Some((index, run.results.get(key)?)));
    let results: Vec<_> = results.filter(|(_, result)| !result.samples_ns.is_empty()).collect();
    let earliest = results.first().and_then(|(_, result)| result.median_ns());
    let unit = earliest.filter(|&ns| normalize && ns >= 1e-3).unwrap_or(1.0);
    let sorted = |(index, result): (i32, &Benchmark)| {
        let mut samples: Vec<f64> = result.samples_ns.iter().map(|ns| ns / unit).collect();
        samples.sort_by(f64::total_cmp);
        (index, samples)
    };
    Series {
        name: model::kernel_name::printable(&newest.file, 40),
        runs: results.into_iter().map(sorted).collect(),
    }
}
