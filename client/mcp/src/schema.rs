//! Input schemas, cut down to what helps a model.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

/// The schema of a tool's arguments, with the `agent_name` that every tool takes.
pub fn of<A: JsonSchema>() -> Map<String, Value> {
    let settings = SchemaSettings::draft2020_12().with(|it| it.inline_subschemas = true);
    let mut schema = compact(&settings.into_generator().into_root_schema_for::<A>().to_value());
    schema.shift_remove("description");
    schema.insert("type".into(), "object".into());
    if let Value::Object(properties) = schema.entry("properties").or_insert(json!({})) {
        properties.entry("agent_name").or_insert(json!({ "type": "string" }));
    }
    schema
}

/// Drops titles, formats, empty defaults and the ways of saying "or null".
fn compact(schema: &Value) -> Map<String, Value> {
    let mut kept = Map::new();
    for (key, value) in schema.as_object().into_iter().flatten() {
        let value = match (key.as_str(), value) {
            ("type" | "enum", Value::Array(choices)) => {
                let mut choices = choices.iter().filter(|it| !it.is_null() && *it != "null");
                match key.as_str() {
                    "type" => choices.next().cloned().unwrap_or_default(),
                    _ => choices.cloned().collect(),
                }
            }
            ("properties", Value::Object(fields)) => {
                fields.iter().map(|(name, it)| (name.clone(), Value::from(compact(it)))).collect()
            }
            ("items", _) => compact(value).into(),
            ("anyOf" | "oneOf", Value::Array(choices)) => {
                // Variants with comments of their own come as a choice of constants.
                let names: Vec<_> = choices.iter().flat_map(constants).cloned().collect();
                if names.is_empty() {
                    for (key, value) in choices.first().map(compact).unwrap_or_default() {
                        kept.entry(key).or_insert(value);
                    }
                } else {
                    kept.insert("type".into(), "string".into());
                    kept.insert("enum".into(), names.into());
                }
                continue;
            }
            ("description", Value::String(text)) => text.replace('\n', " ").into(),
            ("type" | "required", _) => value.clone(),
            _ => continue,
        };
        kept.insert(key.clone(), value);
    }
    kept
}

fn constants(schema: &Value) -> impl Iterator<Item = &Value> {
    schema["enum"].as_array().into_iter().flatten().chain(schema.get("const"))
}

/// A schema on one line, such as `{paths: [string], reason?: string}`.
pub fn signature(schema: &Map<String, Value>) -> String {
    let inner = |value: &Value| value.as_object().map(signature).unwrap_or_default();
    if let Some(Value::Array(names)) = schema.get("enum") {
        return names.iter().map(Value::to_string).collect::<Vec<_>>().join("|");
    }
    if let Some(items) = schema.get("items") {
        return format!("[{}]", inner(items));
    }
    let Some(Value::Object(fields)) = schema.get("properties") else {
        return schema.get("type").and_then(Value::as_str).unwrap_or("any").to_owned();
    };
    let required = schema.get("required").and_then(Value::as_array);
    let fields = fields.iter().map(|(name, field)| {
        let is_required = required.is_some_and(|names| names.iter().any(|it| it == name));
        format!("{name}{}: {}", if is_required { "" } else { "?" }, inner(field))
    });
    format!("{{{}}}", fields.collect::<Vec<_>>().join(", "))
}
