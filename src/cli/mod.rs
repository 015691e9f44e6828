//! The command line: the two ways to run waypost, and the operator's client for a running one.

mod alerts;
mod ask;
mod audit;
mod backup;
mod calls;
mod catalog;
mod client;
mod config;
mod doctor;
mod failure;
mod key_table;
mod keys;
mod limits;
mod lookup;
mod print;
mod providers;
mod sessions;
mod spend;
mod status;
mod subjects;
mod tasks;
mod teams;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use self::client::Client;
use self::failure::Failure;
use crate::app::StartError;
use crate::aws::Aws;
use crate::skills::Registry;
use crate::store::Store;
use crate::vars::Vars;
use crate::{net, runtime, settings, telemetry};

/// An LLM router for agents. With no command, on AWS Lambda, it handles events.
#[derive(Parser)]
#[command(
    name = "waypost",
    version,
    after_help = "Exit codes: 0 done, 1 failed, 2 wrong usage, 3 unreachable, 4 key refused."
)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    /// The server to call; its key is read from WAYPOST_KEY. Unless given: WAYPOST_URL, or else port 20128 here
    #[arg(long, global = true)]
    url: Option<String>,
    /// Print JSON, for programs
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Run on a socket
    Serve(Serve),
    /// Create the DynamoDB table named by WAYPOST_TABLE, for a local DynamoDB
    InitTable,
    /// Copy the SQLite store, also while a server runs on it
    Backup(backup::Args),
    #[command(flatten)]
    Remote(Box<Remote>),
}

#[derive(clap::Args)]
struct Serve {
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:20128")]
    listen: String,
    /// Take calls, unless a stored setting says otherwise
    #[arg(long)]
    enable: bool,
    /// The TOML config [default: waypost.toml, if present]
    #[arg(long, value_name = "FILE")]
    config: Option<String>,
    /// A provider to use, as ID or ID/MODEL; may be repeated
    #[arg(long = "provider", value_name = "ID")]
    providers: Vec<String>,
}

#[derive(Subcommand)]
enum Remote {
    /// Stream an answer, then show its model and cost
    Ask(ask::Args),
    /// Show the switch and the task counts
    Status,
    /// Take calls, on every API
    Enable,
    /// Refuse new calls, on every API
    Disable,
    /// List, show or cancel tasks
    Tasks(tasks::Args),
    /// List, issue, limit, rotate or revoke keys
    #[command(after_help = "A KEY is an id, a name, or PARENT/NAME for a subkey.")]
    Keys {
        #[command(subcommand)]
        command: Option<keys::Command>,
    },
    /// List, create, limit or delete teams
    Teams {
        #[command(subcommand)]
        command: Option<teams::Command>,
    },
    /// List or block the callers who came with a token
    Subjects {
        #[command(subcommand)]
        command: Option<subjects::Command>,
    },
    /// Show who changed what, and who logged in
    Audit(audit::Args),
    /// List past calls, or tell the story of one
    Calls(calls::Args),
    /// List, show or stop agents' sessions
    Sessions(sessions::Args),
    /// Show spend by team, key, model, provider, day or tag
    Spend(spend::Args),
    /// List, add or reset providers
    Providers {
        #[command(subcommand)]
        command: Option<providers::Command>,
    },
    /// List the last alerts, or test their webhook
    Alerts {
        #[command(subcommand)]
        command: Option<alerts::Command>,
    },
    /// Check, import, pull or push the config
    #[command(subcommand)]
    Config(config::Command),
    /// Update the prices of models
    #[command(subcommand)]
    Catalog(catalog::Command),
    /// Test a deployment from outside, and say how to fix what is wrong
    Doctor,
}

/// The whole program, with these skills.
pub fn run(skills: Registry) -> ExitCode {
    let cli = Cli::parse();
    let env = Vars::from_env();
    if cli.command.is_none() && env.get("AWS_LAMBDA_RUNTIME_API").is_none() {
        eprint!("{}", Cli::command().render_help());
        return ExitCode::from(2);
    }
    // A function has a fraction of a core, and a server adds threads only when its connections are many.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let result = runtime.map_err(Failure::other).and_then(|runtime| {
        let result = runtime.block_on(dispatch(cli, env, skills));
        runtime.shutdown_background();
        result
    });
    result.map_or_else(|failure| failure.report(), |()| ExitCode::SUCCESS)
}

async fn dispatch(cli: Cli, env: Vars, skills: Registry) -> Result<(), Failure> {
    let started = match cli.command {
        Some(Command::Remote(command)) => {
            let client = Client::new(cli.url.as_deref(), &env, cli.json)?.or_with_own_key().await;
            return call(&client, *command, &env).await;
        }
        Some(Command::Backup(args)) => return backup::run(args, &env),
        Some(Command::InitTable) => init_table(env).await,
        Some(Command::Serve(args)) => serve(args, env, skills).await,
        None => match telemetry::start(&env) {
            Ok(()) => runtime::handle_events(env, skills).await,
            Err(error) => Err(error.into()),
        },
    };
    started.map_err(Failure::other)
}

async fn call(client: &Client, command: Remote, env: &Vars) -> Result<(), Failure> {
    match command {
        Remote::Ask(args) => ask::run(client, args).await,
        Remote::Status => status::show(client).await,
        Remote::Enable => status::switch(client, true).await,
        Remote::Disable => status::switch(client, false).await,
        Remote::Tasks(args) => tasks::run(client, args).await,
        Remote::Keys { command } => keys::run(client, command).await,
        Remote::Teams { command } => teams::run(client, command).await,
        Remote::Subjects { command } => subjects::run(client, command).await,
        Remote::Audit(args) => audit::run(client, args).await,
        Remote::Calls(args) => calls::run(client, args).await,
        Remote::Sessions(args) => sessions::run(client, args).await,
        Remote::Spend(args) => spend::run(client, args).await,
        Remote::Providers { command } => providers::run(client, command).await,
        Remote::Alerts { command } => alerts::run(client, command).await,
        Remote::Config(command) => config::run(client, command, env).await,
        Remote::Catalog(command) => catalog::run(client, command).await,
        Remote::Doctor => doctor::run(client).await,
    }
}

async fn serve(args: Serve, mut env: Vars, skills: Registry) -> Result<(), StartError> {
    let providers = format!(
        "{},{}",
        env.get("WAYPOST_PROVIDERS").unwrap_or_default(),
        args.providers.join(",")
    );
    env.extend([("WAYPOST_PROVIDERS", providers)]);
    env.extend(args.config.map(|path| ("WAYPOST_CONFIG", path)));
    if args.enable {
        env.extend([("WAYPOST_ENABLED", "true")]);
    }
    telemetry::start(&env)?;
    runtime::serve(env, skills, &args.listen).await
}

async fn init_table(env: Vars) -> Result<(), StartError> {
    let table = env
        .get("WAYPOST_TABLE")
        .ok_or("set WAYPOST_TABLE to the name of the table to create")?
        .to_owned();
    let shards = settings::shards(&env)?;
    let aws = Aws::new(net::client_builder()?.build()?, env);
    aws.region().await?;
    if Store::create_table(aws.config().await, &table, shards).await? {
        print::line(&format!("Created {table}"));
    } else {
        print::line(&format!("{table} exists already"));
    }
    Ok(())
}
