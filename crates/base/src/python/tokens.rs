//! Cuts Python source into strings, comments, punctuation and the code between them.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token {
    /// With its quotes. A prefix such as `r` is the end of the code before it.
    String,
    Comment,
    LineEnd,
    /// A backslash, and the line end behind it.
    Continuation,
    Opening,
    Closing,
    Colon,
    Semicolon,
    /// Words, operators and spaces.
    Code,
}

/// Each token with its text. The texts add up to `source`.
pub fn tokens(mut source: &str) -> impl Iterator<Item = (Token, &str)> {
    std::iter::from_fn(move || {
        let bytes = source.as_bytes();
        let (token, length) = match bytes {
            [] => return None,
            [b'"' | b'\'', ..] => (Token::String, string_length(bytes)),
            [b'#', ..] => (Token::Comment, memchr::memchr(b'\n', bytes).unwrap_or(bytes.len())),
            [b'\n', ..] => (Token::LineEnd, 1),
            [b'\\', b'\n', ..] => (Token::Continuation, 2),
            [b'\\', b'\r', b'\n', ..] => (Token::Continuation, 3),
            [b'(' | b'[' | b'{', ..] => (Token::Opening, 1),
            [b')' | b']' | b'}', ..] => (Token::Closing, 1),
            [b':', b'=', ..] => (Token::Code, 2),
            [b':', ..] => (Token::Colon, 1),
            [b';', ..] => (Token::Semicolon, 1),
            [_, rest @ ..] => {
                (Token::Code, 1 + rest.iter().position(starts_token).unwrap_or(rest.len()))
            }
        };
        let text;
        (text, source) = source.split_at(length);
        Some((token, text))
    })
}

fn starts_token(byte: &u8) -> bool {
    matches!(byte, b'"' | b'\'' | b'#' | b'\n' | b'\\' | b':' | b';')
        || matches!(byte, b'(' | b'[' | b'{' | b')' | b']' | b'}')
}

/// A string in single quotes that is never closed ends with its line.
fn string_length(bytes: &[u8]) -> usize {
    let is_triple = bytes.starts_with(&[bytes[0]; 3]);
    let quotes = &bytes[..if is_triple { 3 } else { 1 }];
    let line_end = if is_triple { bytes[0] } else { b'\n' };
    let mut at = quotes.len();
    while let Some(found) =
        bytes.get(at..).and_then(|rest| memchr::memchr3(bytes[0], b'\\', line_end, rest))
    {
        at += found;
        match bytes[at..] {
            [b'\\', b'\r', b'\n', ..] => at += 3,
            [b'\\', ..] => at += 2,
            [b'\n', ..] => return at,
            _ if bytes[at..].starts_with(quotes) => return at + quotes.len(),
            _ => at += 1,
        }
    }
    bytes.len()
}
