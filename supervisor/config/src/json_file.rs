//! Changing another program's JSON settings. Comments, and whatever else is there, stay as they were written.

use std::path::Path;

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::CstInputValue;
pub use jsonc_parser::cst::{CstObject, CstObjectProp, CstRootNode};
use persist_model::{Fault, Result};
use serde_json::Value;

use crate::toml_file;

/// As lenient as VS Code, and no more: it would not read a file that we had edited regardless.
const JSONC: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

/// The document, and the object that it is.
pub fn parse(path: &Path, text: &str) -> Result<(CstRootNode, CstObject)> {
    let root = CstRootNode::parse(text, &JSONC)
        .map_err(|error| mistake(path, text, error.range().start, &error.kind().to_string()))?;
    let object = root
        .object_value_or_create()
        .ok_or_else(|| mistake(path, text, 0, "the settings are not an object"))?;
    Ok((root, object))
}

pub fn mistake(path: &Path, text: &str, offset: usize, cause: &str) -> Fault {
    toml_file::fault_at(path, text, offset, format!("{cause}; mend the file, which is unchanged"))
}

/// Of two with the same name, the last counts.
pub fn property(object: &CstObject, name: &str) -> Option<CstObjectProp> {
    object.properties().into_iter().rfind(|property| property.decoded_name().as_deref() == Some(name))
}

pub fn value(object: &CstObject, name: &str) -> Option<Value> {
    property(object, name)?.value()?.to_serde_value()
}

pub fn set(object: &CstObject, name: &str, new: &Value) {
    match property(object, name) {
        Some(_) if value(object, name).as_ref() == Some(new) => {}
        Some(property) => property.set_value(input(new)),
        None => _ = object.append(name, input(new)),
    }
}

pub fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.iter().map(|(name, value)| (name.clone(), input(value))).collect())
        }
    }
}

/// Whether an object or an array has nothing in it, not even a comment.
pub fn is_empty(container: &impl ToString) -> bool {
    ["{}", "[]"].contains(&container.to_string().split_whitespace().collect::<String>().as_str())
}
