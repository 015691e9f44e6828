//! Writes an item's attributes as the JSON of their column.
//!
//! The text is the same that `serde_json` would write. That library looks at one byte at a time, and an attribute may
//! hold a whole conversation, so the escaping is left to one that looks at many.

use json_escape_simd::escape_into;

use crate::store::Value;
use crate::store::write::Attrs;

pub(crate) fn as_json(attrs: &Attrs) -> String {
    let mut json = Vec::from(b"{");
    for (place, (name, value)) in attrs.iter().enumerate() {
        if place > 0 {
            json.push(b',');
        }
        escape_into(name, &mut json);
        match &**value {
            Value::Text(text) => {
                json.extend(br#":{"S":"#);
                escape_into(text, &mut json);
            }
            Value::Number(number) => {
                json.extend(br#":{"N":"#);
                serde_json::to_writer(&mut json, number).ok();
            }
        }
        json.push(b'}');
    }
    json.push(b'}');
    String::from_utf8(json).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use std::borrow::Cow;

    use super::*;

    #[test]
    fn the_text_is_the_same_that_serde_writes() {
        let mut random = fastrand::Rng::with_seed(1);
        let awkward = Vec::from_iter(('\0'..='\u{a0}').chain(['\u{2028}', '\u{ffff}', '😀']));
        for length in 0..600 {
            // Long stretches of plain letters take another path through the library.
            let one_in = [1, 10, 200][length % 3];
            let letter = |_| {
                if random.u32(..one_in) == 0 {
                    awkward[random.usize(..awkward.len())]
                } else {
                    'a'
                }
            };
            let text = String::from_iter((0..length).map(letter));
            let values = [
                (text.as_str(), Value::Number(random.i128(..))),
                ("text", Value::Text(text.clone())),
            ];
            let attrs = Attrs::from_iter(values.map(|(name, value)| (name, Cow::Owned(value))));
            assert_eq!(as_json(&attrs), serde_json::to_string(&attrs).unwrap());
        }
        assert_eq!(as_json(&Attrs::new()), "{}");
    }
}
