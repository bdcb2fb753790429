//! Adding our entries to a JSON file and taking them out, with its layout and comments intact.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObject, CstObjectProp, CstRootNode};
use serde_json::Value;
use swarm_api::Result;

use crate::Action;
use crate::file::{Edit, unusable};

/// Something of ours, and the keys that lead to it.
pub(crate) struct Entry {
    path: Vec<String>,
    kind: Kind,
    value: Value,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    /// The value of the last key.
    Value,
    /// One element of the list at the last key.
    Element,
    /// A group of hooks in the list at the last key. Our hooks are known by their command.
    Hooks,
}

impl Kind {
    pub fn at(self, path: &[&str], value: Value) -> Entry {
        Entry { path: path.iter().map(|&key| key.into()).collect(), kind: self, value }
    }
}

/// Merges `entries` into the file, or removes them. `jsonc` allows comments and trailing commas.
pub(crate) fn merge(edit: &mut Edit, entries: &[Entry], jsonc: bool, action: Action) -> Result<()> {
    let options = ParseOptions {
        allow_comments: jsonc,
        allow_trailing_commas: jsonc,
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        allow_hexadecimal_numbers: false,
        allow_unary_plus_numbers: false,
        allow_bare_decimal_point_numbers: false,
        allow_non_finite_numbers: false,
        allow_extended_string_escapes: false,
    };
    let root = CstRootNode::parse(&edit.text, &options).map_err(|it| unusable(&edit.path, it))?;
    let top = root.object_value_or_create();
    let top = top.ok_or_else(|| unusable(&edit.path, "it is not a JSON object"))?;
    let before = root.to_string();
    for entry in entries {
        let is_ours = visit(&top, &entry.path, entry, action);
        if !is_ours.map_err(|cause| unusable(&edit.path, cause))? {
            edit.keep(&entry.path.join("."));
        }
    }
    let after = root.to_string();
    if after != before {
        edit.text = if is_hollow(&after) { String::new() } else { after };
    }
    Ok(())
}

/// Carries out `action` beneath `object`. False means that the user's own value stands there.
fn visit(
    object: &CstObject,
    path: &[String],
    entry: &Entry,
    action: Action,
) -> std::result::Result<bool, String> {
    let Some((key, rest)) = path.split_first() else { return Ok(true) };
    // Readers take the last of two equal keys, and the editor would take the first.
    let named = |it: &CstObjectProp| it.decoded_name().as_ref() == Some(key);
    if object.properties().into_iter().filter(named).count() > 1 {
        return Err(format!("the key {key:?} occurs twice"));
    }
    let found = object.get(key);
    if found.is_none() && action == Action::Undo {
        return Ok(true);
    }
    if rest.is_empty() && entry.kind == Kind::Value {
        match found {
            None => drop(object.append(key, input(&entry.value))),
            Some(it)
                if it.value().is_none_or(|it| plain(&it) != entry.value || has_comment(&it)) =>
            {
                return Ok(false);
            }
            Some(it) if action == Action::Undo => return Ok(remove(it)),
            Some(_) => {}
        }
        return Ok(true);
    }
    let content = || object.get(key).and_then(|it| it.value()).map(|it| it.to_string());
    let before = content();
    let is_ours = if rest.is_empty() {
        let list = object.array_value_or_create(key).ok_or(format!("{key:?} is not a list"))?;
        edit_list(&list, entry, action)
    } else {
        let inner =
            object.object_value_or_create(key).ok_or(format!("{key:?} is not an object"))?;
        visit(&inner, rest, entry, action)?
    };
    if let Some(found) = found
        && content().is_some_and(|after| is_hollow(&after) && Some(after) != before)
    {
        remove(found);
    }
    Ok(is_ours)
}

/// False means that our hook is there with other settings, which may well disarm it.
fn edit_list(list: &CstArray, entry: &Entry, action: Action) -> bool {
    let mut present = false;
    for element in list.elements() {
        let mut ours = Vec::new();
        if entry.kind == Kind::Hooks {
            let hooks = element.as_object().and_then(|group| group.array_value("hooks"));
            let all = hooks.map(|hooks| hooks.elements()).unwrap_or_default();
            let is_ours =
                |it: &&CstNode| plain(it)["command"] == entry.value["hooks"][0]["command"];
            ours.extend(all.iter().filter(is_ours).cloned());
            if !all.is_empty() && ours.len() == all.len() {
                ours = vec![element];
            }
        } else if plain(&element) == entry.value {
            ours.push(element);
        }
        present |= !ours.is_empty();
        if action == Action::Undo {
            ours.into_iter().for_each(CstNode::remove);
        }
    }
    if !present && action == Action::Install {
        list.append(input(&entry.value));
    }
    action == Action::Undo || list.elements().iter().any(|it| plain(it) == entry.value)
}

/// Removes the property, unless a comment that the user wrote would go with it.
fn remove(property: CstObjectProp) -> bool {
    let comma = property.trailing_comma().map(CstNode::from);
    let node = CstNode::from(property);
    let is_bare = node.leading_comments_same_line().next().is_none()
        && comma.iter().chain([&node]).all(|it| it.trailing_comments_same_line().next().is_none());
    if is_bare {
        node.remove();
    }
    is_bare
}

fn has_comment(node: &CstNode) -> bool {
    node.is_comment() || node.children().iter().any(has_comment)
}

/// Whether it is an empty object or list, without so much as a comment.
fn is_hollow(text: &str) -> bool {
    matches!(&*text.split_whitespace().collect::<String>(), "{}" | "[]")
}

fn plain(node: &CstNode) -> Value {
    node.to_serde_value().unwrap_or_default()
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(value) => (*value).into(),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.iter().map(|(key, it)| (key.clone(), input(it))).collect())
        }
    }
}
