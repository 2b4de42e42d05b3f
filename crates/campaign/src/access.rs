//! The token, and the checks that keep it from going to any host but the forge.

use std::ffi::OsStr;
use std::net::IpAddr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ureq::http::Uri;

use base::finding::Finding;
use base::rules::campaign::NO_PERMISSION;
use base::rules::input::USAGE;

/// Has neither `Debug` nor `Display`, so it cannot be printed by accident.
pub struct Token(String);

impl Token {
    /// A shorter token is not redacted, because it would match other text by chance.
    const MIN_REDACTED_LENGTH: usize = 8;

    pub fn new(text: &str) -> Result<Self, Finding> {
        if text.trim().bytes().all(|byte| byte.is_ascii_graphic()) {
            return Ok(Self(text.trim().to_owned()));
        }
        Err(Finding::new(NO_PERMISSION, "the token contains a space or a non-ASCII character")
            .help("set GH_TOKEN or GITHUB_TOKEN to the token, with no other text"))
    }

    pub fn is_in(&self, value: &OsStr) -> bool {
        let value = value.to_string_lossy();
        value == self.0 || self.redact(&value) != value
    }

    fn basic(&self) -> String {
        STANDARD.encode(format!("x-access-token:{}", self.0))
    }

    fn redact(&self, text: &str) -> String {
        let text = text.replace(&self.basic(), "***");
        if self.0.len() < Self::MIN_REDACTED_LENGTH { text } else { text.replace(&self.0, "***") }
    }
}

#[derive(Clone, PartialEq, Eq)]
struct Origin {
    is_secure: bool,
    host: String,
    port: u16,
}

impl Origin {
    fn of(url: &str) -> Option<Self> {
        let uri: Uri = url.parse().ok()?;
        let is_secure = match uri.scheme_str()? {
            "https" => true,
            "http" => false,
            _ => return None,
        };
        let authority = uri.authority().filter(|authority| !authority.as_str().contains('@'))?;
        let port = authority.port_u16().unwrap_or(if is_secure { 443 } else { 80 });
        let host = authority.host().to_ascii_lowercase();
        (!host.is_empty()).then_some(Self { is_secure, host, port })
    }

    fn is_loopback(&self) -> bool {
        let address = self.host.trim_matches(['[', ']']).parse::<IpAddr>();
        self.host == "localhost" || address.is_ok_and(|address| address.is_loopback())
    }

    /// A forge on this machine may call itself `localhost` and be reached by address.
    fn is(&self, other: &Self) -> bool {
        let is_alias = |a: &Self, b: &Self| a.host == "localhost" && b.host == "127.0.0.1";
        (self.is_secure, self.port) == (other.is_secure, other.port)
            && (self.host == other.host || is_alias(self, other) || is_alias(other, self))
    }

    fn url(&self) -> String {
        format!("http{}://{}:{}", if self.is_secure { "s" } else { "" }, self.host, self.port)
    }
}

/// Where the forge's API is, and the token for it.
pub struct Access {
    pub(crate) root: String,
    origin: Origin,
    token: Option<Token>,
}

impl Access {
    pub fn new(api_url: &str, token: Option<Token>) -> Result<Self, Finding> {
        let origin = if api_url.contains(['?', '#']) { None } else { Origin::of(api_url) };
        // The message does not quote the URL, which may hold a password.
        let origin = origin.ok_or_else(|| {
            Finding::new(
                USAGE,
                "`--api-url` must be an http(s) URL with no user, password or query",
            )
            .help("give the API's root, such as https://HOST/api/v3 or https://HOST/api/v1")
        })?;
        Ok(Self { root: api_url.trim_end_matches('/').to_owned(), origin, token })
    }

    pub fn token(&self) -> Option<&Token> {
        self.token.as_ref()
    }

    pub(crate) fn is_loopback(&self) -> bool {
        self.origin.is_loopback()
    }

    /// The name of the cache folder for this forge's clones.
    pub(crate) fn folder_name(&self) -> String {
        let name = format!("{}-{}", self.origin.host, self.origin.port);
        name.replace(|c: char| !c.is_ascii_alphanumeric() && !".-".contains(c), "_")
    }

    pub(crate) fn bearer(&self) -> Option<String> {
        self.token().map(|token| format!("Bearer {}", token.0))
    }

    /// The target of a redirect or a `Link`, if it stays on the API's host.
    pub(crate) fn follow(&self, target: &str) -> Option<String> {
        if target.starts_with('/') && !target.starts_with("//") {
            return Some(format!("{}{target}", self.origin.url()));
        }
        Origin::of(target).filter(|origin| origin.is(&self.origin)).map(|_| target.to_owned())
    }

    /// The settings that let git sign in at `clone_url`. Empty for any host but the forge.
    pub(crate) fn git_settings(&self, clone_url: &str) -> Vec<(String, String)> {
        // GitHub serves its API from a subdomain.
        let site = self.origin.host.strip_prefix("api.").map(str::to_owned);
        let site = site.map(|host| Origin { host, ..self.origin.clone() });
        let is_forge = |origin: &Origin| origin.is(&self.origin) || Some(origin) == site.as_ref();
        let (Some(origin), Some(token)) = (Origin::of(clone_url).filter(is_forge), self.token())
        else {
            return Vec::new();
        };
        let setting =
            |key: &str, value: &str| (format!("http.{}/.{key}", origin.url()), value.into());
        let mut settings = vec![
            // The empty value drops a header that the user's own configuration would add.
            setting("extraHeader", ""),
            setting("extraHeader", &format!("Authorization: Basic {}", token.basic())),
            // git would send the header on to wherever a redirect leads.
            setting("followRedirects", "false"),
        ];
        settings.extend(origin.is_loopback().then(|| setting("proxy", "")));
        settings
    }

    /// Removes the token and control characters from text that is to be printed.
    pub(crate) fn redact(&self, text: &str) -> String {
        let text = self.token().map_or_else(|| text.to_owned(), |token| token.redact(text));
        text.replace(|c: char| c.is_control() && c != '\n' && c != '\t', "")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn access(api_url: &str) -> Access {
        Access::new(api_url, Some(Token::new("secret-token\n").unwrap())).unwrap()
    }

    #[test]
    fn git_signs_in_only_at_the_forge() {
        let signs_in = |api, clone_url| !access(api).git_settings(clone_url).is_empty();
        assert!(signs_in("https://api.forge.test", "https://forge.test/a/b.git"));
        assert!(signs_in("https://forge.test/api/v3", "https://FORGE.test:443/a/b.git"));
        assert!(signs_in("http://127.0.0.1:3000/api/v1", "http://localhost:3000/a/b.git"));
        for elsewhere in [
            "http://forge.test/a/b.git",
            "https://forge.test:8443/a/b.git",
            "https://forge.test.other.test/a/b.git",
            "https://forge.test@other.test/a/b.git",
            "file:///srv/b.git",
            "/srv/b.git",
        ] {
            assert!(!signs_in("https://api.forge.test", elsewhere), "{elsewhere}");
        }
    }

    #[test]
    fn links_are_followed_only_on_the_api_host() {
        let access = access("https://api.forge.test");
        assert_eq!(access.follow("/x?page=2").unwrap(), "https://api.forge.test:443/x?page=2");
        assert_eq!(access.follow("//other.test/x"), None);
        assert_eq!(access.follow("http://api.forge.test/x"), None);
    }

    #[test]
    fn both_spellings_of_the_token_are_redacted() {
        let access = access("https://api.forge.test");
        let text = format!("secret-token {}", access.token().unwrap().basic());
        assert_eq!(access.redact(&text), "*** ***");
    }
}
