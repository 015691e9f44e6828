//! The headers that a config adds to a provider's calls. A value may hold `${VARIABLE}`, for a secret.

use http::{HeaderName, HeaderValue};
use secrecy::SecretString;

use super::connection::NotSetUp;
use super::provider_table::OWN_VARIABLES;
use crate::vars::Vars;

/// These say where a request goes, or how its bytes and its reply's are framed.
const RESERVED: [&str; 10] = [
    "accept-encoding",
    "connection",
    "content-encoding",
    "content-length",
    "content-type",
    "expect",
    "host",
    "te",
    "transfer-encoding",
    "upgrade",
];

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Header {
    pub name: HeaderName,
    pieces: Vec<Piece>,
}

#[derive(Debug, PartialEq, Eq)]
enum Piece {
    Text(String),
    Variable(String),
}

/// None quotes the value, which may be a pasted key.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum BadHeader {
    #[error("`headers`: a name is letters, digits and dashes")]
    Name,
    #[error("`headers`: waypost sets `{0}` itself")]
    Reserved(HeaderName),
    #[error("`headers`: a value is printable ASCII on one line")]
    Value,
    #[error("`headers`: a variable is written ${{NAME}}, in capitals, digits and underscores")]
    Variable,
    #[error("`headers`: a variable may not begin with {}", OWN_VARIABLES.join(", "))]
    OwnVariable,
}

impl Header {
    pub(crate) fn parse(name: &str, value: &str) -> Result<Self, BadHeader> {
        let name = HeaderName::try_from(name).map_err(|_| BadHeader::Name)?;
        if RESERVED.contains(&name.as_str()) {
            return Err(BadHeader::Reserved(name));
        }
        if !is_printable(value) {
            return Err(BadHeader::Value);
        }
        let mut pieces = Vec::new();
        let mut rest = value;
        while let Some((text, after_opening)) = rest.split_once("${") {
            let (variable, after) = after_opening.split_once('}').ok_or(BadHeader::Variable)?;
            check_variable(variable)?;
            pieces.extend([Piece::Text(text.into()), Piece::Variable(variable.into())]);
            rest = after;
        }
        pieces.push(Piece::Text(rest.into()));
        Ok(Self { name, pieces })
    }

    pub(crate) fn is_secret(&self) -> bool {
        self.pieces.iter().any(|piece| matches!(piece, Piece::Variable(_)))
    }

    /// The value to send. What it takes from `vars` is added to `secrets`.
    pub(crate) fn value(&self, vars: &Vars, secrets: &mut Vec<SecretString>) -> Result<HeaderValue, NotSetUp> {
        let mut whole = String::new();
        for piece in &self.pieces {
            match piece {
                Piece::Text(text) => whole.push_str(text),
                Piece::Variable(variable) => {
                    let secret = vars
                        .get(variable)
                        .ok_or_else(|| NotSetUp::HeaderVariable(variable.clone()))?;
                    if !is_printable(secret) {
                        return Err(NotSetUp::Wrong(variable.clone(), "is not printable ASCII on one line"));
                    }
                    whole.push_str(secret);
                    secrets.push(secret.into());
                }
            }
        }
        let unsendable = |_| NotSetUp::Wrong(self.name.to_string(), "cannot be sent as a header");
        let mut value = HeaderValue::try_from(whole).map_err(unsendable)?;
        value.set_sensitive(self.is_secret());
        Ok(value)
    }
}

fn is_printable(text: &str) -> bool {
    text.chars().all(|c| c == ' ' || c.is_ascii_graphic())
}

fn check_variable(name: &str) -> Result<(), BadHeader> {
    if name.is_empty()
        || !name
            .chars()
            .all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_')
    {
        return Err(BadHeader::Variable);
    }
    if OWN_VARIABLES.iter().any(|own| name.starts_with(own)) {
        return Err(BadHeader::OwnVariable);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_are_filled_in_once() {
        let vars: Vars = [("A", "one"), ("B", "${A}")].into_iter().collect();
        for (written, sent) in [
            ("$5 {A}", "$5 {A}"),
            ("Bearer ${A}", "Bearer one"),
            ("${A}:${B}.", "one:${A}."),
        ] {
            let header = Header::parse("x-a", written).unwrap();
            assert_eq!(header.value(&vars, &mut Vec::new()).unwrap(), sent);
        }
    }

    #[test]
    fn a_wrong_header_is_refused() {
        for (name, value, expected) in [
            ("x a", "1", BadHeader::Name),
            ("Host", "example.com", BadHeader::Reserved(http::header::HOST)),
            ("x-a", "1\r\nx-b: 2", BadHeader::Value),
            ("x-a", "${A", BadHeader::Variable),
            ("x-a", "${}", BadHeader::Variable),
            ("x-a", "${waypost_admin_key}", BadHeader::Variable),
            ("x-a", "${A}${WAYPOST_ADMIN_KEY}", BadHeader::OwnVariable),
            ("x-a", "${AWS_SESSION_TOKEN}", BadHeader::OwnVariable),
        ] {
            assert_eq!(Header::parse(name, value), Err(expected), "{name}: {value}");
        }
    }
}
