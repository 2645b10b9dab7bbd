//! The numbers that a text states, in figures or in words.

use crate::languages::Language;
use crate::text;

#[derive(Clone, Debug, PartialEq)]
pub enum Token {
    /// Folded, and without what an apostrophe joins to it.
    Word(String),
    Number(Number),
    /// A mark that ends a clause.
    Stop,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Number {
    pub value: f64,
    /// False for a decimal, a time of day, and a count that its ending marks as a former one.
    pub may_count: bool,
    pub is_in_words: bool,
}

/// A word that stands for at least this much multiplies what comes before it.
const LEAST_MULTIPLIER: f64 = 100.0;

/// With all the parts of one number, like "3 bin 393", in one token.
pub fn tokens(text: &str, language: &Language) -> Vec<Token> {
    let mut tokens = Vec::new();
    let mut open: Option<Sum> = None;
    for part in parts(&text::fold(text), language) {
        if let (Some(sum), Token::Number(number)) = (&mut open, &part)
            && sum.take(*number)
        {
            continue;
        }
        tokens.extend(open.take().map(Sum::into_token));
        match part {
            Token::Number(number) => open = Some(Sum::of(number)),
            other => tokens.push(other),
        }
    }
    tokens.extend(open.map(Sum::into_token));
    tokens
}

/// The values of a text's numbers. A lone "one" is left out, since it is mostly an article or a pronoun.
pub fn values(text: &str, language: &Language) -> Vec<f64> {
    let value = |token| match token {
        Token::Number(number) if !(number.is_in_words && number.value == 1.0) => Some(number.value),
        _ => None,
    };
    tokens(text, language).into_iter().filter_map(value).collect()
}

fn parts(text: &str, language: &Language) -> Vec<Token> {
    let mut parts = Vec::new();
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        let length = if first.is_ascii_digit() {
            let end = rest.find(|c: char| !c.is_ascii_digit() && !".,:".contains(c)).unwrap_or(rest.len());
            let numeral = rest[..end].trim_end_matches(['.', ',', ':']);
            parts.extend(in_figures(numeral).into_iter().map(Token::Number));
            numeral.len()
        } else if first.is_alphabetic() {
            let word = &rest[..letters_at_start(rest)];
            match in_words(word, language) {
                Some(value) => {
                    parts.push(Token::Number(Number { value: value as f64, may_count: true, is_in_words: true }))
                }
                None => parts.push(Token::Word(word.into())),
            }
            word.len()
        } else if "'’".contains(first) && !text[..text.len() - rest.len()].ends_with(' ') && rest.len() < text.len() {
            let after = &rest[first.len_utf8()..];
            let ending = &after[..letters_at_start(after)];
            if let Some(Token::Number(number)) = parts.last_mut() {
                number.may_count &= !language.endings_of_a_former_count.has(ending);
            }
            first.len_utf8() + ending.len()
        } else {
            if ",;.!?|\n".contains(first) {
                parts.push(Token::Stop);
            }
            first.len_utf8()
        };
        rest = &rest[length..];
    }
    parts
}

/// Tens and ones may be written as one word.
fn in_words(word: &str, language: &Language) -> Option<u64> {
    let value_of = |word: &str| language.numbers.iter().find(|(name, _)| *name == word).map(|(_, value)| *value);
    let mut tens = language.numbers.iter().filter(|(_, value)| (10..100).contains(value));
    let joined =
        || tens.find_map(|(name, tens)| Some(tens + value_of(word.strip_prefix(name)?).filter(|ones| *ones < 10)?));
    value_of(word).or_else(joined)
}

fn letters_at_start(text: &str) -> usize {
    text.find(|c: char| !c.is_alphabetic()).unwrap_or(text.len())
}

/// 1,200 and 1.200 are 1200, and 5,1 is 5.1. A date gives each of its parts.
fn in_figures(numeral: &str) -> Vec<Number> {
    let number = |digits: &str, may_count| Some(Number { value: digits.parse().ok()?, may_count, is_in_words: false });
    let groups = Vec::from_iter(numeral.split(['.', ',', ':']));
    let thousands = groups[1..].iter().take_while(|group| group.len() == 3 && groups[0] != "0").count();
    let (whole, fraction) = groups.split_at(1 + thousands);
    match fraction {
        [] => Vec::from_iter(number(&whole.concat(), true)),
        [fraction] => Vec::from_iter(number(&format!("{}.{fraction}", whole.concat()), false)),
        _ => groups.iter().filter_map(|group| number(group, false)).collect(),
    }
}

/// A number that is being read part by part.
struct Sum {
    /// The thousands and millions so far.
    closed: f64,
    /// What has come after them.
    open: f64,
    last: Number,
    is_in_words: bool,
}

impl Sum {
    fn of(number: Number) -> Self {
        let mut sum = Self { closed: 0.0, open: number.value, last: number, is_in_words: number.is_in_words };
        if number.is_in_words && number.value > LEAST_MULTIPLIER {
            sum.closed = std::mem::take(&mut sum.open);
        }
        sum
    }

    /// Returns whether the part goes on with this number.
    fn take(&mut self, part: Number) -> bool {
        let multiplies =
            part.is_in_words && part.value >= LEAST_MULTIPLIER && 0.0 < self.open && self.open < part.value;
        let leaves_room = self.last.is_in_words && self.last.value >= 10.0 && self.last.value % 10.0 == 0.0;
        let room = if self.last.value < LEAST_MULTIPLIER { 10.0 } else { self.last.value };
        let adds = leaves_room && part.value < room && (part.is_in_words || room > LEAST_MULTIPLIER);
        if multiplies && part.value > LEAST_MULTIPLIER {
            self.closed += (std::mem::take(&mut self.open) * part.value).round();
        } else if multiplies {
            self.open *= part.value;
        } else if adds {
            self.open += part.value;
        } else {
            return false;
        }
        self.last = part;
        true
    }

    fn into_token(self) -> Token {
        let Self { closed, open, last, is_in_words } = self;
        Token::Number(Number { value: closed + open, may_count: last.may_count, is_in_words })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_read_in_figures_and_in_words() {
        for (text, tag, expected) in [
            ("3 bin 393 ağaç, 3.393'e çıktı", "tr", vec![3393.0, 3393.0]),
            ("Kırk iki asker, on bin kişi ve bir gemi", "tr", vec![42.0, 10_000.0]),
            ("33 milyon 619 bin; 1,2 milyar; yüzde 5,1", "tr", vec![33_619_000.0, 1.2e9, 5.1]),
            ("Onbeş ev yandı, sayı kırka çıktı", "tr", vec![15.0, 40.0]),
            ("iki yüz elli, iki üç gün, 2 3", "tr", vec![250.0, 2.0, 3.0, 2.0, 3.0]),
            ("Twenty-five on board, 1,200 waited, a million saw it at 14:30", "en", vec![25.0, 1200.0, 1e6, 14.3]),
        ] {
            assert_eq!(values(text, Language::of("", Some(tag))), expected, "{text}");
        }
    }
}
