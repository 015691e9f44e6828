//! Reads a caller's JSON object field by field, so that what is left over is exactly what waypost does not know.

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::json::{self, FieldError};

/// A field that is null counts as absent, as clients write `null` for whatever they leave unset.
#[derive(Clone, Default)]
pub(crate) struct Fields(pub Map<String, Value>);

impl Fields {
    pub(crate) fn of(value: Value) -> Result<Self, FieldError> {
        match value {
            Value::Object(fields) => Ok(Self(fields)),
            _ => Err(FieldError::new("", "expected an object")),
        }
    }

    pub(crate) fn get(&self, name: &str) -> &Value {
        self.0.get(name).unwrap_or(&Value::Null)
    }

    pub(crate) fn take(&mut self, name: &str) -> Value {
        self.0.shift_remove(name).unwrap_or_default()
    }

    pub(crate) fn optional<T: DeserializeOwned>(&mut self, name: &str) -> Result<Option<T>, FieldError> {
        json::parse(name, self.take(name))
    }

    pub(crate) fn required<T: DeserializeOwned>(&mut self, name: &str) -> Result<T, FieldError> {
        self.optional(name)?
            .ok_or_else(|| FieldError::new(name, "this field is required"))
    }

    /// False if it is absent.
    pub(crate) fn flag(&mut self, name: &str) -> Result<bool, FieldError> {
        Ok(self.optional(name)?.unwrap_or(false))
    }

    /// The object's `type`, or nothing if it has none.
    pub(crate) fn take_type(&mut self) -> Result<String, FieldError> {
        Ok(self.optional("type")?.unwrap_or_default())
    }

    /// Reads the object `name`, which may be absent. What `read` leaves of it stays among these fields.
    pub(crate) fn inside<T>(
        &mut self,
        name: &str,
        read: impl FnOnce(&mut Self) -> Result<T, FieldError>,
    ) -> Result<T, FieldError> {
        let mut inner = match self.take(name) {
            Value::Null => Self::default(),
            given => Self::of(given).map_err(|error| error.under(name))?,
        };
        let value = read(&mut inner).map_err(|error| error.under(name))?;
        let unread = inner.rest();
        if !unread.is_empty() {
            self.0.insert(name.into(), unread.into());
        }
        Ok(value)
    }

    /// Reads each object in the list `name`, which may be absent.
    pub(crate) fn each<T>(
        &mut self,
        name: &str,
        mut read: impl FnMut(Self) -> Result<T, FieldError>,
    ) -> Result<Vec<T>, FieldError> {
        let items = match self.take(name) {
            Value::Null => Vec::new(),
            Value::Array(items) => items,
            _ => return Err(FieldError::new(name, "expected a list")),
        };
        let mut values = Vec::with_capacity(items.len());
        for (n, item) in items.into_iter().enumerate() {
            let value = Self::of(item).and_then(&mut read);
            values.push(value.map_err(|error| error.under(&format!("{name}[{n}]")))?);
        }
        Ok(values)
    }

    /// Takes the field `name` if it is text. Content is either that or a list.
    pub(crate) fn take_text(&mut self, name: &str) -> Option<String> {
        if !self.get(name).is_string() {
            return None;
        }
        self.required(name).ok()
    }

    /// Refuses a field that waypost cannot honour, and without which the answer would not be the one that was asked for.
    pub(crate) fn refuse(&mut self, name: &str, reason: &str) -> Result<(), FieldError> {
        match self.take(name) {
            Value::Null | Value::Bool(false) => Ok(()),
            _ => Err(FieldError::new(name, reason)),
        }
    }

    pub(crate) fn ignore(&mut self, names: &[&str]) {
        self.0.retain(|name, _| !names.contains(&name.as_str()));
    }

    /// Drops a field that says only what leaving it out would.
    pub(crate) fn ignore_value(&mut self, name: &str, default: &str) {
        if self.get(name) == default {
            self.take(name);
        }
    }

    /// The fields that have not been read.
    pub(crate) fn rest(mut self) -> Map<String, Value> {
        self.0.retain(|_, value| !value.is_null());
        self.0
    }
}
