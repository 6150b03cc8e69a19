//! JSON Schemas in the subset that Claude, Gemini, Cursor and Codex all accept.
//!
//! One construct that a client rejects can cost every tool of the server, so there are no
//! references, combinators, null types or numeric formats. An optional field is simply not required.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Map, Value};

pub(crate) fn for_input<T: JsonSchema>() -> Map<String, Value> {
    generate::<T>(SchemaSettings::default().for_deserialize())
}

pub(crate) fn for_output<T: JsonSchema>() -> Map<String, Value> {
    generate::<T>(SchemaSettings::default().for_serialize())
}

fn generate<T: JsonSchema>(settings: SchemaSettings) -> Map<String, Value> {
    let settings = settings.with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let generator = settings.with_transform(RecursiveTransform(normalize)).into_generator();
    let mut schema = generator.into_root_schema_for::<T>();
    schema.remove("description");
    std::mem::take(schema.ensure_object())
}

fn normalize(schema: &mut Schema) {
    let Some(schema) = schema.as_object_mut() else { return };
    if let Some(Value::Array(options)) = schema.shift_remove("anyOf") {
        // Only `Option<T>` gives this, and the field's own description goes before the type's.
        for option in options.into_iter().filter(|option| option["type"] != "null") {
            for (key, value) in option.as_object().into_iter().flatten() {
                schema.entry(key).or_insert_with(|| value.clone());
            }
        }
    }
    if let Some(Value::Array(variants)) = schema.shift_remove("oneOf") {
        flatten_enum(schema, &variants);
    }
    if let Some(Value::Array(types)) = schema.get_mut("type") {
        // A longer list was written by hand, for a value that really can be null.
        if let [only, _null] = &types[..] {
            schema["type"] = only.clone();
        }
    }
    if let Some(Value::Array(values)) = schema.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = description.replace('\n', " ");
    }
    schema.retain(|key, value| match key.as_str() {
        "title" | "format" | "default" | "readOnly" => false,
        "additionalProperties" => value.is_object(),
        _ => true,
    });
}

/// Turns one schema per documented variant into a list of names, explained in the description.
fn flatten_enum(schema: &mut Map<String, Value>, variants: &[Value]) {
    let mut names = Vec::new();
    let mut meanings = Vec::new();
    for variant in variants {
        names.extend(variant["enum"].as_array().into_iter().flatten().cloned());
        if let Some(name) = variant["const"].as_str() {
            names.push(name.into());
            meanings.extend(variant["description"].as_str().map(|text| format!("{name}: {text}.")));
        }
    }
    let lead = schema.get("description").and_then(Value::as_str).map(String::from);
    let description = lead.into_iter().chain(meanings).collect::<Vec<_>>().join(" ");
    schema.insert("type".into(), "string".into());
    schema.insert("enum".into(), names.into());
    schema.insert("description".into(), description.into());
}
