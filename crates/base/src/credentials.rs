//! Keeps the credentials in URLs out of what is printed.

use std::sync::LazyLock;

use regex::Regex;

/// The text without what a URL can hold of credentials: a user, a password, a token and a query.
pub fn redact(text: &str) -> String {
    static SECRETS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
        let patterns = [r"(://)\S*(@)", r"(://\S*?/t/)[^/\s]+()", r"(://[^\s?]*\?)[^\s)`']+()"];
        patterns.into_iter().filter_map(|pattern| Regex::new(pattern).ok()).collect()
    });
    // Every finding that quotes the manifest comes here, and need not wait for the patterns.
    if !text.contains("://") {
        return text.to_owned();
    }
    let hide =
        |text: String, secret: &Regex| secret.replace_all(&text, "${1}****${2}").into_owned();
    SECRETS.iter().fold(text.to_owned(), hide)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_of_credential_in_a_url_is_hidden() {
        let text = "at (https://me:p@ss@host/t/token/main/x.json?key=abc) and http://key@host/a";
        assert_eq!(
            redact(text),
            "at (https://****@host/t/****/main/x.json?****) and http://****@host/a"
        );
    }
}
