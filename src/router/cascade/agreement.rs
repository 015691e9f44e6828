//! Finds the short answer in a reply, and says whether two of them agree.
//!
//! In doubt two answers disagree, which costs a call but no quality.

const MAX_WORDS: usize = 12;
const MAX_BYTES: usize = 100;
/// How much of a long reply's end is searched for its conclusion.
const ENDING_BYTES: usize = 400;
const CONCLUSIONS: [&str; 5] = ["answer is", "answer:", "answer**:", "final answer", "#### "];
const LINKING_WORDS: [&str; 6] = ["is", "are", "was", "were", "it's", "equals"];
/// Words that change an answer when they are added to it.
const QUALIFIERS: [&str; 10] = [
    "no", "not", "never", "none", "cannot", "neither", "or", "and", "but", "than",
];

#[derive(Debug)]
pub(super) struct ShortAnswer {
    /// In lower case, with no decoration.
    words: Vec<String>,
}

impl ShortAnswer {
    /// The reply's stated conclusion, or the whole of a short reply. Pleasantries are no answer.
    pub(crate) fn of(reply: &str) -> Option<Self> {
        let reply = reply.trim();
        let ending = reply[reply.ceil_char_boundary(reply.len().saturating_sub(ENDING_BYTES))..].to_lowercase();
        let is_chat = reply.contains(['!', '?', '！', '？']) && !reply.contains(|sign: char| sign.is_ascii_digit());
        let whole = Self::of_phrase(reply).filter(|answer| !is_chat || answer.is_one_plain_word());
        boxed(&ending)
            .or_else(|| conclusion(&ending))
            .and_then(Self::of_phrase)
            .or(whole)
    }

    pub(crate) fn agrees_with(&self, other: &Self) -> bool {
        self.words == other.words || self.is_stated_in(other) || other.is_stated_in(self)
    }

    /// "Paris" is stated in "It is Paris" and in "Paris is the capital", but "Virginia" is not in "West Virginia".
    fn is_stated_in(&self, sentence: &Self) -> bool {
        let is_link = |word: Option<&String>| word.is_some_and(|word| LINKING_WORDS.contains(&word.as_str()));
        let is_filler = |word: &String| {
            let is_plain = word.chars().all(char::is_alphabetic) || LINKING_WORDS.contains(&word.as_str());
            is_plain && !QUALIFIERS.contains(&word.as_str())
        };
        let before = sentence
            .words
            .strip_suffix(self.words.as_slice())
            .filter(|before| is_link(before.last()));
        let after = sentence
            .words
            .strip_prefix(self.words.as_slice())
            .filter(|after| is_link(after.first()));
        before.or(after).is_some_and(|added| added.iter().all(is_filler))
    }

    fn of_phrase(phrase: &str) -> Option<Self> {
        if phrase.len() > MAX_BYTES {
            return None;
        }
        let result = phrase.rsplit_once(" = ").map_or(phrase, |(_, result)| result);
        let words: Vec<_> = result
            .split_whitespace()
            .map(plain)
            .filter(|word| !word.is_empty())
            .collect();
        (1..=MAX_WORDS).contains(&words.len()).then_some(Self { words })
    }

    fn is_one_plain_word(&self) -> bool {
        matches!(self.words.as_slice(), [word] if word.is_ascii())
    }
}

/// What is inside the last `\boxed{…}`.
fn boxed(text: &str) -> Option<&str> {
    let (_, inside) = text.rsplit_once("\\boxed{")?;
    let mut depth = 1;
    let end = inside.find(|sign| {
        depth += i32::from(sign == '{') - i32::from(sign == '}');
        depth == 0
    })?;
    Some(&inside[..end])
}

/// The sentence that follows the last "the answer is", or the like.
fn conclusion(text: &str) -> Option<&str> {
    let start = CONCLUSIONS
        .iter()
        .filter_map(|mark| Some(text.rfind(mark)? + mark.len()))
        .max()?;
    let rest = text[start..].trim_start_matches([':', '*', ' ', '\r', '\n']);
    // In Markdown, `####` with lines below it is a heading.
    if text[..start].ends_with("#### ") && rest.contains('\n') {
        return None;
    }
    rest.lines().next()?.split(". ").next()
}

fn plain(word: &str) -> String {
    let is_decoration = |sign: char| "*_`\"'“”()$,;:!?。！".contains(sign);
    let word = word
        .trim_start_matches(is_decoration)
        .trim_end_matches(|sign| is_decoration(sign) || sign == '.');
    let is_grouped = word
        .split('.')
        .next()
        .is_some_and(|whole| whole.split(',').skip(1).all(|group| group.len() == 3));
    let digits = if is_grouped {
        word.replace(',', "")
    } else {
        word.to_owned()
    };
    if !digits
        .chars()
        .all(|sign| sign.is_ascii_digit() || sign == '.' || sign == '-')
    {
        return word.to_lowercase();
    }
    match digits.matches('.').count() {
        1 => digits.trim_end_matches('0').trim_end_matches('.').to_owned(),
        _ => digits,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WORKING: &str = "First add the two amounts, then take away what was spent, and divide what is left by the \
        number of days in the week.\n";

    fn agree(first: &str, second: &str) -> bool {
        ShortAnswer::of(first)
            .unwrap()
            .agrees_with(&ShortAnswer::of(second).unwrap())
    }

    #[test]
    fn one_answer_in_two_forms_agrees() {
        for (first, second) in [
            ("Paris", " paris.\n"),
            ("**Paris**", "The capital of France is Paris."),
            ("Paris", "Paris is the capital."),
            ("B", "The answer is (B)."),
            ("$1,200.50", "1200.5"),
            ("42.0", "6 * 7 = 42"),
            ("Yes!", "yes"),
            ("北京。", "北京"),
            (
                &format!("{WORKING}So the answer is 18. I hope that helps!"),
                &format!("{WORKING}#### 18"),
            ),
            (
                &format!("{WORKING}$\\boxed{{\\frac{{1}}{{2}}}}$"),
                &format!("{WORKING}**Answer:** \\frac{{1}}{{2}}"),
            ),
        ] {
            assert!(agree(first, second), "{first} | {second}");
        }
    }

    #[test]
    fn different_answers_disagree() {
        for (first, second) in [
            ("The capital is Sydney.", "The capital is Canberra."),
            ("4", "-4"),
            ("100", "10"),
            ("5 million", "5"),
            ("Virginia", "West Virginia"),
            ("1,5", "15"),
            ("2", "1/2"),
            ("2", "2 + 2 = 4"),
            ("x > 3", "x < 3"),
            ("It is safe.", "It is not safe."),
            ("It is safe.", "It isn't safe."),
            ("Paris", "Paris or Lyon"),
            ("red, green", "green, red"),
            ("9007199254740993", "9007199254740992"),
        ] {
            assert!(!agree(first, second), "{first} | {second}");
        }
    }

    #[test]
    fn prose_and_pleasantries_hold_no_short_answer() {
        let headed = format!("{WORKING}#### Summary\nThat is all.");
        for reply in [
            "",
            "...",
            "Hello! How can I help?",
            "You're welcome!",
            "你好！有什么事吗？",
            WORKING,
            &headed,
        ] {
            assert!(ShortAnswer::of(reply).is_none(), "{reply}");
        }
    }
}
