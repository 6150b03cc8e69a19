//! One benchmark result.

use analysis::stats;
use model::kernel_name::printable;
use serde::Deserialize;
use serde_yaml::{Mapping, Value};

use crate::fields::{CODEGEN_PROBLEM, GEMM_PROBLEM, GEMM_SOLUTION, NOT_IDENTIFYING};
use crate::literal::{canonical, flag, number, plain, repr};

pub(crate) const RESOURCE_NAMES: [&str; 4] = ["SGPR", "VGPR", "AGPR", "LDS"];
const RESOURCE_FIELDS: [&str; 4] = ["sgprCount", "vgprCount", "agprCount", "ldsBytes"];

#[derive(Debug)]
pub struct Benchmark {
    pub file: String,
    /// Equal for results of the same benchmark, whatever their version or spelling.
    pub(crate) key: String,
    pub(crate) problem_key: String,
    pub(crate) is_gemm: bool,
    problem: Mapping,
    solution: Mapping,
    version: String,
    pub(crate) samples_ns: Vec<f64>,
    pub(crate) samples_are_integers: bool,
    pub(crate) generate_ns: f64,
    /// In the order of `RESOURCE_NAMES`.
    pub(crate) resources: [i64; 4],
    pub(crate) correct: bool,
}

/// Every result in a file. An error never quotes a file that holds no results.
pub fn parse_results(file: &str, text: &str) -> Result<Vec<Benchmark>, String> {
    let mut results = Vec::new();
    for document in serde_yaml::Deserializer::from_str(text) {
        let position =
            |at: serde_yaml::Location| format!(" at line {}, column {}", at.line(), at.column());
        let invalid = |error: serde_yaml::Error| {
            format!("invalid YAML{}", error.location().map(position).unwrap_or_default())
        };
        match Value::deserialize(document).map_err(invalid)? {
            Value::Null => {}
            Value::Mapping(fields) => results.push(Benchmark::parse(file, fields)?),
            _ => return Err("a document is not a mapping, so it is no rrperf result".into()),
        }
    }
    Ok(results)
}

impl Benchmark {
    fn parse(file: &str, mut fields: Mapping) -> Result<Self, String> {
        let kind = fields.get("resultType").or(fields.get("client")).and_then(Value::as_str);
        let is_gemm = match kind {
            Some("GEMM" | "GEMMv00") => true,
            Some("CodeGen" | "CodeGenv00") => false,
            _ => return Err("`resultType` must be GEMM or CodeGen".into()),
        };
        for section in ["problem", "solution", "benchmark"] {
            match fields.remove(section) {
                Some(Value::Mapping(entries)) => fields.extend(entries),
                None | Some(Value::Null) => {}
                Some(_) => return Err(format!("`{section}` must be a mapping")),
            }
        }
        if is_gemm {
            convert_old_keys(&mut fields);
        }

        let count = |name: &str| match fields.get(name) {
            None | Some(Value::Null) => Ok(0.0),
            Some(value) => number(value)
                .filter(|n| (0.0..1e18).contains(n))
                .ok_or(format!("`{name}` must be a number, 0 or more")),
        };
        let mut resources = [0; 4];
        for (resource, name) in resources.iter_mut().zip(RESOURCE_FIELDS) {
            *resource = count(name)? as i64;
        }
        let generate_ns = count("kernelGenerate")?;
        let mut samples = Vec::new();
        flatten(fields.get("kernelExecute").ok_or("`kernelExecute` is missing")?, &mut samples);
        let samples_ns =
            samples.iter().map(|value| number(value).filter(|ns| (0.0..1e18).contains(ns)));
        let samples_ns = samples_ns
            .collect::<Option<_>>()
            .ok_or("`kernelExecute` must hold numbers, 0 or more")?;
        let samples_are_integers = samples.iter().all(|value| !value.is_f64());
        let correct = fields.get("correct").and_then(flag).unwrap_or(true);
        let version =
            fields.get("version").filter(|value| !value.is_null()).map(plain).unwrap_or_default();

        let empty = Mapping::new();
        let (problem, problem_key) =
            take(&mut fields, if is_gemm { &GEMM_PROBLEM } else { &CODEGEN_PROBLEM });
        let (mut solution, solution_key) =
            take(&mut fields, if is_gemm { &GEMM_SOLUTION } else { &empty });
        // A setting that this schema does not know could be what tells two benchmarks apart.
        fields.retain(|name, _| !NOT_IDENTIFYING.contains(&plain(name).as_str()));
        let key = problem_key.clone()
            + &solution_key
            + &canonical(&Value::Mapping(fields.clone()), &Value::Null);
        solution.extend(fields);
        Ok(Self {
            file: file.into(),
            key,
            problem_key,
            is_gemm,
            problem,
            solution,
            version,
            samples_ns,
            samples_are_integers,
            generate_ns,
            resources,
            correct,
        })
    }

    pub fn median_ns(&self) -> Option<f64> {
        stats::median(self.samples_ns.iter().copied())
    }

    /// A few words that a person can recognise it by.
    pub fn label(&self) -> String {
        let label = match self.is_gemm {
            true => format!(
                "GEMM {} {} {}, tile {}",
                self.settings(&["M", "N", "K"], "x"),
                self.settings(&["type_A", "type_B"], "/"),
                self.settings(&["trans_A", "trans_B"], ""),
                self.settings(&["mac_m", "mac_n", "mac_k"], "x")
            ),
            false => self.problem_text(),
        };
        printable(&label, 120)
    }

    /// The values of some settings, including those under `types`.
    pub(crate) fn settings(&self, names: &[&str], separator: &str) -> String {
        let setting = |name: &&str| {
            let in_types = |problem: &Mapping| problem.get("types")?.get(*name).map(plain);
            let top_level = self.problem.get(*name).or(self.solution.get(*name)).map(plain);
            top_level
                .or_else(|| in_types(&self.problem))
                .or_else(|| in_types(&GEMM_PROBLEM))
                .unwrap_or_default()
        };
        printable(&names.iter().map(setting).collect::<Vec<_>>().join(separator), 200)
    }

    pub(crate) fn problem_text(&self) -> String {
        format!("{}({})", self.kind(), listed(&self.problem, ": ", plain))
    }

    pub(crate) fn solution_text(&self) -> String {
        let version = if self.is_gemm {
            format!(", version: {}", printable(&self.version, 200))
        } else {
            String::new()
        };
        format!("{}({}{version})", self.kind(), listed(&self.solution, ": ", plain))
    }

    /// rrperf's `run_invariant_token`.
    pub(crate) fn token(&self) -> String {
        if !self.is_gemm {
            return self.problem_text();
        }
        let [problem, solution] =
            [&self.problem, &self.solution].map(|part| listed(part, "=", |v| repr(v, true)));
        format!("GEMMProblem({problem})GEMMSolution({solution}, version='')")
    }

    fn kind(&self) -> &'static str {
        if self.is_gemm { "GEMM" } else { "CodeGen" }
    }
}

/// Moves the fields of one part of the schema out of `fields`, and gives them with their key.
fn take(fields: &mut Mapping, defaults: &Mapping) -> (Mapping, String) {
    let (mut taken, mut key) = (Mapping::with_capacity(defaults.len()), String::new());
    for (name, default) in defaults {
        let value = fields.remove(name).unwrap_or_else(|| default.clone());
        key += &canonical(&value, default);
        key.push('\0');
        taken.insert(
            name.clone(),
            flag(&value).filter(|_| default.is_bool()).map_or(value, Value::Bool),
        );
    }
    (taken, key)
}

fn listed(fields: &Mapping, separator: &str, show: impl Fn(&Value) -> String) -> String {
    let field = |(name, value)| format!("{}{separator}{}", plain(name), show(value));
    printable(&fields.iter().map(field).collect::<Vec<_>>().join(", "), usize::MAX)
}

fn flatten<'a>(value: &'a Value, samples: &mut Vec<&'a Value>) {
    match value {
        Value::Sequence(items) => items.iter().for_each(|item| flatten(item, samples)),
        Value::Null => {}
        _ => samples.push(value),
    }
}

fn convert_old_keys(fields: &mut Mapping) {
    fields.remove("matchMemoryAccess");
    if let Some(mapping) = fields.remove("workgroupMapping") {
        fields.insert("workgroupMappingDim".into(), mapping[0].clone());
        fields.insert("workgroupMappingValue".into(), mapping[1].clone());
    }
    if let Some(through_lds) = fields.remove("storeLDS_D") {
        let path = if flag(&through_lds) == Some(true) { "ViaLDS" } else { "" };
        fields.insert("store".into(), format!("VGPRToGlobalMemory{path}WithBuffer").into());
    }
    let modes = [
        ("streamKTwoTile", "TwoTile"),
        ("streamKTwoTileDPFirst", "TwoTileDPFirst"),
        ("streamK", "Standard"),
    ];
    if modes[..2].iter().any(|(name, _)| fields.contains_key(name)) {
        let set = modes.map(|(name, mode)| {
            (fields.remove(name).as_ref().and_then(flag) == Some(true)).then_some(mode)
        });
        fields.insert("streamK".into(), set.into_iter().flatten().next().unwrap_or("None").into());
    }
    // The `GEMMv00` layout, which Tensile results still use, has the types at the top level.
    let names = GEMM_PROBLEM["types"].as_mapping().into_iter().flat_map(Mapping::keys);
    let types: Mapping =
        names.filter_map(|name| Some((name.clone(), fields.remove(name)?))).collect();
    if !types.is_empty() {
        fields.entry("types".into()).or_insert(types.into());
    }
}
