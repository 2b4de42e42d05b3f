//! Reads conda channels through rattler's gateway, with the user's mirrors, proxy and credentials.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use rattler_conda_types::{Channel, ChannelConfig, PackageName, RepoDataRecord, Subdir};
use rattler_networking::AuthenticationMiddleware;
use rattler_repodata_gateway::Gateway;
use reqwest::{NoProxy, Proxy};
use reqwest_middleware::{ClientBuilder, ClientWithMiddleware};
use tokio::runtime::Runtime;
use url::Url;

use base::condition::Arch;
use base::finding::Finding;
use base::yaml::{self, Duplicates, Node};

use crate::sources::fault;

const DEFAULT_CHANNEL: &str = "conda-forge";
const CHECK_CHANNEL: &str =
    "check the channel's name or URL, the credentials and the network, and try again";
/// How long a server may say nothing.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Channels {
    runtime: Runtime,
    gateway: Gateway,
    channels: Vec<Channel>,
}

impl Channels {
    pub fn open(names: &[String], folder: &Path) -> Result<Self, Finding> {
        let default = [DEFAULT_CHANNEL.to_owned()];
        let names = if names.is_empty() { &default } else { names };
        let open = || -> Result<Self, Box<dyn Error>> {
            let settings = Condarc::read()?;
            let channels = names.iter().map(|name| channel(name, folder, &settings));
            Ok(Self {
                channels: channels.collect::<Result<_, _>>()?,
                runtime: tokio::runtime::Builder::new_multi_thread().enable_all().build()?,
                gateway: Gateway::builder().with_client(client(&settings)?).finish(),
            })
        };
        open().map_err(|error| {
            fault(format!("the channels cannot be opened: {}", causes(&*error)), CHECK_CHANNEL)
        })
    }

    /// The place of a record's channel in the order of preference. A stand-in has none, and is first.
    pub fn rank(&self, channel: Option<&str>) -> Option<usize> {
        self.channels.iter().position(|own| Some(&*own.canonical_name()) == channel)
    }

    /// Every build of these packages, and of all that any of those depends on, in channel order.
    pub fn records(
        &self,
        arch: Arch,
        names: Vec<PackageName>,
    ) -> Result<Vec<Arc<RepoDataRecord>>, Finding> {
        let subdir = if arch == Arch::X86_64 { Subdir::Linux64 } else { Subdir::LinuxAarch64 };
        let query = self.gateway.query(self.channels.clone(), [subdir, Subdir::NoArch], names);
        let found = self.runtime.block_on(query.recursive(true).execute()).map_err(|error| {
            fault(format!("a channel gives no answer: {}", causes(&error)), CHECK_CHANNEL)
        })?;
        Ok(found.iter().flat_map(|of_subdir| of_subdir.iter_arc().cloned()).collect())
    }
}

fn client(settings: &Condarc) -> Result<ClientWithMiddleware, Box<dyn Error>> {
    let seconds = settings.get("remote_read_timeout_secs").and_then(|text| text.parse().ok());
    let timeout = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let timeout = timeout.unwrap_or(DEFAULT_TIMEOUT);
    let mut builder = reqwest::Client::builder()
        .user_agent(concat!("rapids-recipegen/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(timeout)
        .read_timeout(timeout);
    // Without these, the client takes its proxy from the environment.
    if let Some(url) = settings.entry("proxy_servers", "http") {
        builder = builder.proxy(Proxy::http(url)?.no_proxy(NoProxy::from_env()));
    }
    if let Some(url) = settings.entry("proxy_servers", "https") {
        builder = builder.proxy(Proxy::https(url)?.no_proxy(NoProxy::from_env()));
    }
    let credentials = AuthenticationMiddleware::from_env_and_defaults()?;
    Ok(ClientBuilder::new(builder.build()?).with(credentials).build())
}

/// The user's `.condarc`, which is where conda's users name their mirrors.
struct Condarc(Option<Node>);

impl Condarc {
    fn read() -> Result<Self, Box<dyn Error>> {
        let in_home = || std::env::home_dir().map(|home| home.join(".condarc"));
        let path = std::env::var_os("CONDARC").map(PathBuf::from).or_else(in_home);
        let Some(path) = path.filter(|path| path.is_file()) else { return Ok(Self(None)) };
        let parsed = yaml::parse(&fs_err::read_to_string(&path)?, Duplicates::Keep);
        Ok(Self(Some(parsed.map_err(|_| format!("{} is not valid YAML", path.display()))?.root)))
    }

    /// As in conda, a variable such as `CONDA_CHANNEL_ALIAS` wins over the file.
    fn get(&self, key: &str) -> Option<String> {
        let variable = std::env::var(format!("CONDA_{}", key.to_uppercase())).ok();
        variable.or_else(|| Some(self.0.as_ref()?.get(key)?.text()?.to_owned()))
    }

    /// The entry of a table, or the first item if that is a list.
    fn entry(&self, table: &str, key: &str) -> Option<&str> {
        let entry = self.0.as_ref()?.at(&[table, key])?;
        entry.items().first().unwrap_or(entry).text()
    }
}

fn channel(name: &str, folder: &Path, settings: &Condarc) -> Result<Channel, Box<dyn Error>> {
    let mut config = ChannelConfig::default_with_root_dir(std::path::absolute(folder.join("."))?);
    let custom = settings.entry("custom_channels", name).map(str::to_owned);
    if let Some(alias) = custom.or_else(|| settings.get("channel_alias")) {
        config.channel_alias = Url::parse(&format!("{}/", alias.trim_end_matches('/')))?;
    }
    let name = settings.entry("mirrored_channels", name).unwrap_or(name);
    Ok(Channel::from_str(name, &config).map_err(|error| format!("`{name}`: {error}"))?)
}

/// An error with each cause that says something new.
fn causes(error: &dyn Error) -> String {
    let mut text = error.to_string();
    for cause in
        std::iter::successors(error.source(), |&error| error.source()).map(ToString::to_string)
    {
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}
