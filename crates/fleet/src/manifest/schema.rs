//! The JSON Schema of the manifest, derived from its types.

use schemars::Schema;
use schemars::generate::SchemaSettings;
use schemars::transform::{RecursiveTransform, Transform};
use serde_json::{Value, json};

use super::{Manifest, SCHEMA};

pub fn json_schema() -> Value {
    let mut schema = SchemaSettings::draft07().into_generator().into_root_schema_for::<Manifest>();
    RecursiveTransform(|schema: &mut Schema| _ = schema.remove("default")).transform(&mut schema);
    let mut schema = schema.to_value();
    forgive(&mut schema);
    schema["title"] = json!("rapids-recipegen manifest");
    schema["required"] = json!(["schema"]);
    schema["patternProperties"] =
        json!({"^x-": {"description": "Holds anchors; otherwise ignored."}});
    schema["properties"]["schema"]["const"] =
        SCHEMA.parse::<u32>().map_or(Value::Null, Value::from);
    schema
}

/// Admits the forms that the reader does, so that an editor marks no valid manifest: a number
/// for text, nothing for a mapping, and a lone item or nested lists for a list.
fn forgive(schema: &mut Value) {
    match schema {
        Value::Array(items) => items.iter_mut().for_each(forgive),
        Value::Object(keys) => keys.values_mut().for_each(forgive),
        _ => return,
    }
    let mut types = match schema.get("type") {
        Some(Value::Array(types)) => types.clone(),
        Some(one @ Value::String(_)) => vec![one.clone()],
        _ => return,
    };
    let has = |name: &str| types.contains(&json!(name));
    if has("array") {
        let (item, description) = (schema["items"].take(), schema.get("description").cloned());
        let nested = json!({"anyOf": [item, {"type": "array", "items": {"anyOf": [item, {"type": "array"}]}}]});
        *schema = json!({"anyOf": [{"type": ["array", "null"], "items": nested}, item]});
        description.into_iter().for_each(|description| schema["description"] = description);
    } else if has("string") && schema.get("enum").is_none() && schema.get("const").is_none() {
        types.push(json!("number"));
        schema["type"] = types.into();
    } else if has("object") && !has("null") {
        types.push(json!("null"));
        schema["type"] = types.into();
    }
}
