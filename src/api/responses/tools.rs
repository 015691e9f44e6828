//! The tools of a response. Every kind that the caller runs is offered to the model as a function, and a call of it goes
//! back in its own kind.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::{Value, json};

use crate::json::{FieldError, Fields};
use crate::llm::{Adjustments, Tool, options};

/// The one parameter of a function that stands for a tool that takes free text.
pub(super) const TEXT_PARAMETER: &str = "input";
pub(super) const SEARCH_TOOL: &str = "tool_search";
/// The namespace of tools that have none of their own.
const DEFAULT_NAMESPACE: &str = "functions";

#[derive(Default)]
pub(super) struct Tools {
    pub functions: Vec<Tool>,
    pub declared: Declarations,
}

/// How the caller declared each tool, by the name of its function.
pub(super) type Declarations = HashMap<Arc<str>, Declared>;

#[derive(Clone)]
pub(super) struct Declared {
    pub kind: ToolKind,
    pub name: Arc<str>,
    pub namespace: Option<Arc<str>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum ToolKind {
    Function,
    /// It takes free text.
    Custom,
    /// The caller's own search for more tools.
    Search,
}

impl Tools {
    /// Adds the list `tools` among `fields`. A tool that is declared again keeps its first place.
    pub(crate) fn read(&mut self, fields: &mut Fields, adjustments: &mut Adjustments) -> Result<(), FieldError> {
        fields.each("tools", |tool| self.read_tool(tool, None, adjustments))?;
        Ok(())
    }

    fn read_tool(
        &mut self,
        mut fields: Fields,
        namespace: Option<&Arc<str>>,
        adjustments: &mut Adjustments,
    ) -> Result<(), FieldError> {
        // A tool is offered as soon as it is known, since no provider's own search is.
        fields.ignore(&["defer_loading"]);
        let (kind, function) = match fields.take_type()?.as_str() {
            "function" | "" => (ToolKind::Function, options::function(fields)?),
            "custom" => (ToolKind::Custom, text_function(&mut fields, adjustments)?),
            "tool_search" if fields.get("execution") == "client" => {
                let parameters = fields.optional("parameters")?;
                (
                    ToolKind::Search,
                    options::tool(SEARCH_TOOL.into(), parameters, &mut fields)?,
                )
            }
            "namespace" => {
                let name = fields.required("name")?;
                let first_member = self.functions.len();
                fields.each("tools", |tool| self.read_tool(tool, Some(&name), adjustments))?;
                // A function has no namespace to describe, so the first of its members does that.
                if let Some((about, first)) = fields
                    .take_text("description")
                    .zip(self.functions.get_mut(first_member))
                {
                    let own = first.description.as_deref().unwrap_or_default();
                    first.description = Some(
                        format!("{own}\n\nAbout the `{name}` tools: {about}")
                            .trim_start()
                            .into(),
                    );
                }
                return Ok(());
            }
            kind @ ("apply_patch" | "shell" | "local_shell" | "computer" | "computer_use_preview") => {
                adjustments.note(
                    "tools",
                    format!("`{kind}` is left out, as waypost cannot carry it; send it as a function"),
                );
                return Ok(());
            }
            hosted => {
                options::note_hosted_tool(hosted, adjustments);
                return Ok(());
            }
        };
        let name = function_name(&function.name, namespace.map(|namespace| &**namespace));
        let declared = Declared {
            kind,
            name: function.name.clone(),
            namespace: namespace.cloned(),
        };
        if self.declared.insert(name.clone(), declared).is_none() {
            self.functions.push(Tool { name, ..function });
        }
        Ok(())
    }
}

/// The name under which the model sees a tool.
pub(super) fn function_name(name: &str, namespace: Option<&str>) -> Arc<str> {
    match namespace {
        None | Some("" | DEFAULT_NAMESPACE) => name.into(),
        Some(namespace) => {
            let plain = namespace.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
            format!("{}__{name}", plain.trim_end_matches('_')).into()
        }
    }
}

/// The free text in the arguments of a function that stands for a custom tool.
pub(super) fn text_input(arguments: &str) -> String {
    let parsed: Value = serde_json::from_str(arguments).unwrap_or_default();
    parsed[TEXT_PARAMETER].as_str().unwrap_or(arguments).to_owned()
}

fn text_function(fields: &mut Fields, adjustments: &mut Adjustments) -> Result<Tool, FieldError> {
    let format = fields.take("format");
    let mut about_input = "The tool's whole input, as plain text.".to_owned();
    if let Some(grammar) = format["definition"].as_str() {
        let syntax = format["syntax"].as_str().unwrap_or_default();
        about_input += &format!(" It must match this {syntax} grammar:\n{grammar}");
        adjustments.note(
            "tools",
            "a custom tool's grammar is described to the model, which is not held to it",
        );
    }
    let properties = json!({TEXT_PARAMETER: {"type": "string", "description": about_input}});
    let parameters = json!({"type": "object", "properties": properties, "required": [TEXT_PARAMETER]});
    options::tool(fields.required("name")?, Some(parameters), fields)
}
