//! `waypost config`.

use std::path::{Path, PathBuf};

use http::Method;
use serde_json::{Value, json};

use super::client::Client;
use super::failure::Failure;
use super::print::{self, cell, table};
use crate::config::Config;
use crate::vars::Vars;
use crate::{net, settings};

/// A pulled file remembers its version in its first line, so that a push cannot undo someone else's.
const VERSION_MARK: &str = "# waypost config version ";

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Check a config here, with no server
    Check {
        /// [default: what `serve` would read]
        file: Option<String>,
    },
    /// Print the server's config, marked with its version
    Pull,
    /// Store a file as the server's config
    Push {
        #[arg(default_value = "waypost.toml")]
        file: PathBuf,
        /// Replace the stored config even if it has changed since the file was pulled
        #[arg(long)]
        force: bool,
    },
    /// Remove the stored config, so that the deployed file is in force
    Reset,
}

pub(crate) async fn run(client: &Client, command: Command, env: &Vars) -> Result<(), Failure> {
    match command {
        Command::Check { file } => {
            let mut env = env.clone();
            env.extend(file.map(|path| ("WAYPOST_CONFIG", path)));
            let deployed = settings::deployed(&env).map_err(Failure::other)?;
            if deployed.path.is_none() && deployed.named.is_empty() {
                return Err(Failure::other(
                    "there is no waypost.toml here, and WAYPOST_PROVIDERS names no provider",
                ));
            }
            let config = Config::deployed(&deployed, &env).map_err(Failure::other)?;
            if config.pool.is_empty() {
                print::note(crate::router::NO_PROVIDER);
            }
            let rows = config.pool.iter().map(|target| {
                let price = target.spec.price.as_ref().map(|price| {
                    [price.base.input, price.base.output]
                        .map(|rate| format!("${}", rate.times(1_000_000)))
                        .join(" / ")
                });
                [
                    target.name.to_string(),
                    target.spec.tier().name().into(),
                    price.unwrap_or_else(|| "unknown".into()),
                ]
            });
            let targets: Vec<_> = config.pool.iter().map(|target| &target.name).collect();
            client.show(&json!({"targets": targets}), || {
                format!(
                    "The config is sound.\n\n{}",
                    table(["TARGET", "TIER", "PER MILLION IN / OUT"], rows)
                )
            })
        }
        Command::Pull => {
            let (text, version) = pull(client).await?;
            if client.wants_json {
                print::json(&json!({"version": version, "toml": text}));
            } else {
                print::raw(&format!("{VERSION_MARK}{version}\n{text}"));
            }
            Ok(())
        }
        Command::Push { file, force } => push(client, &file, force).await,
        Command::Reset => {
            let answer = client.delete(&["api", "config"]).await?;
            client.show(&answer, || "The deployed config is in force.".into())
        }
    }
}

/// The document and its version.
async fn pull(client: &Client) -> Result<(String, String), Failure> {
    let response = client.send(client.request(Method::GET, &["api", "config"])).await?;
    let tag = response
        .headers()
        .get("etag")
        .and_then(|tag| tag.to_str().ok())
        .unwrap_or_default();
    let version = net::unquoted(tag).to_owned();
    let text = response.text().await.map_err(Failure::other)?;
    Ok((split_mark(&text).1.to_owned(), version))
}

/// Changes parts of the server's config by a JSON merge patch.
pub(crate) async fn patch(client: &Client, changes: &Value, dry_run: bool) -> Result<Value, Failure> {
    let request = client
        .request(Method::PATCH, &["api", "config"])
        .query(&[("dry_run", dry_run)]);
    client.json(request.json(changes)).await
}

async fn push(client: &Client, file: &Path, force: bool) -> Result<(), Failure> {
    let path = file.display();
    let text = std::fs::read_to_string(file).map_err(|error| Failure::other(format!("{path}: {error}")))?;
    let (pulled_version, rest) = split_mark(&text);
    let tag = match pulled_version {
        Some(version) if !force => format!("\"{version}\""),
        _ => "*".into(),
    };
    let request = client
        .request(Method::PUT, &["api", "config"])
        .header("content-type", "application/toml");
    let stored = client.json(request.header("if-match", tag).body(text.clone())).await?;
    let version = cell(&stored["version"]);
    if pulled_version.is_some() {
        std::fs::write(file, format!("{VERSION_MARK}{version}\n{rest}"))
            .map_err(|error| Failure::other(format!("stored, but {path}: {error}")))?;
    }
    client.show(&stored, || {
        format!("Stored as version {version}. Every instance follows within 5 s.")
    })
}

/// The version in a document's first line, and the rest of it.
fn split_mark(text: &str) -> (Option<&str>, &str) {
    let text = text.trim_start_matches('\u{feff}');
    let marked = text
        .strip_prefix(VERSION_MARK)
        .map(|rest| rest.split_once('\n').unwrap_or((rest, "")));
    marked.map_or((None, text), |(version, rest)| (Some(version.trim()), rest))
}
