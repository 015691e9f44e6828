//! One deployment: its store, its provider, and any number of processes.

use tokio::sync::{Semaphore, SemaphorePermit};

use super::DEAD_URL;
use super::aws::{Aws, dynamodb_url};
use super::process::{Instance, Launcher, read};
use super::provider::Provider;
use super::store::Store;

pub const ADMIN_KEY: &str = "an-admin-key-of-at-least-32-characters";
pub const CALLER_KEY: &str = "the-callers-key";
pub const PROVIDER_KEY: &str = "sk-provider-secret-0123456789";

const SHARES: u32 = 64;

const CONFIG: &str = r#"
[providers.a]
wire = "openai"
base_url = "{url}/v1"
api_key_env = "A_KEY"
models.one = { context = 2000000, vision = true, json_mode = true, price = { input = 2, cache_read = 0.5, output = 8 } }

[providers.b]
wire = "anthropic"
base_url = "{url}/v1"
models.two = { context = 2000000, price = { input = 3, output = 15 } }

[combos.both]
targets = ["a/one", "b/two"]
"#;

#[derive(Clone, Copy, PartialEq)]
pub enum Backend {
    Sqlite,
    Dynamo,
}

pub struct World {
    pub provider: Provider,
    pub aws: Aws,
    pub launcher: Launcher,
    folder: tempfile::TempDir,
    _share: Option<SemaphorePermit<'static>>,
}

impl World {
    pub async fn new() -> Self {
        Self::on(Backend::Sqlite).await
    }

    pub async fn on(backend: Backend) -> Self {
        Self::sharing(backend, 1).await
    }

    /// For a test with so many calls that it needs the DynamoDB server, a single thread of Python, to itself.
    pub async fn alone_on(backend: Backend) -> Self {
        // Its queue would otherwise outlast an attempt, and the retries would swamp it.
        Self::sharing(backend, SHARES)
            .await
            .env("WAYPOST_STORE_TIMEOUT_SECONDS", 30)
    }

    async fn sharing(backend: Backend, shares: u32) -> Self {
        static DYNAMODB: Semaphore = Semaphore::const_new(SHARES as usize);
        let _share = if backend == Backend::Dynamo {
            DYNAMODB.acquire_many(shares).await.ok()
        } else {
            None
        };
        let (provider, aws, folder) = (
            Provider::start().await,
            Aws::start().await,
            tempfile::tempdir().unwrap(),
        );
        let env = [
            ("AWS_EC2_METADATA_DISABLED", "true"),
            ("AWS_ACCESS_KEY_ID", "test"),
            ("AWS_SECRET_ACCESS_KEY", "test"),
            ("AWS_REGION", "us-east-1"),
            ("AWS_ENDPOINT_URL", &aws.url),
            ("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", &provider.url),
            ("WAYPOST_ENABLED", "true"),
            ("WAYPOST_ADMIN_KEY", ADMIN_KEY),
            ("OMNIROUTE_API_KEY", CALLER_KEY),
            ("A_KEY", PROVIDER_KEY),
        ];
        let env = env.map(|(name, value)| (name.into(), value.into())).into();
        let launcher = Launcher {
            program: env!("CARGO_BIN_EXE_waypost").into(),
            folder: folder.path().into(),
            env,
        };
        let world = Self {
            provider,
            aws,
            launcher,
            folder,
            _share,
        }
        .config(CONFIG);
        if backend == Backend::Sqlite {
            return world;
        }
        let world = world.env("WAYPOST_TABLE", format!("test-{}", uuid::Uuid::new_v4()));
        let created = world
            .launcher
            .command(&["init-table"])
            .env("AWS_ENDPOINT_URL", dynamodb_url())
            .output()
            .unwrap();
        assert!(created.status.success(), "{created:?}");
        world
    }

    /// An empty value unsets it.
    pub fn env(mut self, name: &str, value: impl ToString) -> Self {
        self.launcher.env.insert(name.into(), value.to_string());
        self
    }

    pub fn keyless(self) -> Self {
        self.env("WAYPOST_ADMIN_KEY", "").env("OMNIROUTE_API_KEY", "")
    }

    /// Replaces the config file. `{url}` stands for the scripted provider, and `{dead}` for none.
    pub fn config(self, text: &str) -> Self {
        std::fs::write(self.folder.path().join("waypost.toml"), self.fill(text)).unwrap();
        self
    }

    pub fn more_config(self, text: &str) -> Self {
        self.config(&format!("{CONFIG}\n{text}"))
    }

    /// Adds the provider `id` on OpenAI's wire. `rest` goes on from its address, with its models.
    pub fn with_provider(self, id: &str, rest: &str) -> Self {
        self.more_config(&format!(
            "[providers.{id}]\nwire = \"openai\"\nbase_url = \"{{url}}\"\n{rest}"
        ))
    }

    pub fn fill(&self, text: &str) -> String {
        text.replace("{url}", &self.provider.url).replace("{dead}", DEAD_URL)
    }

    /// Runs one of `examples/` in place of the binary. `cargo test` builds them.
    pub fn example(mut self, name: &str) -> Self {
        self.launcher.program = self.launcher.program.with_file_name("examples").join(name);
        self
    }

    pub async fn start(&self) -> Instance {
        self.launcher.serve(&[]).await
    }

    /// What a process that refuses to start says.
    pub async fn refusal(&self, args: &[&str]) -> String {
        let output = tokio::process::Command::from(self.launcher.command(args))
            .kill_on_drop(true)
            .output();
        let output = tokio::time::timeout(super::TIMEOUT, output).await.unwrap().unwrap();
        assert_eq!(output.status.code(), Some(1), "{output:?}");
        String::from_utf8(output.stderr).unwrap()
    }

    /// The store itself, past any injected fault.
    pub fn store(&self) -> Store {
        match self.launcher.env.get("WAYPOST_TABLE") {
            Some(table) => Store::Dynamo { table: table.clone() },
            None => Store::Sqlite {
                path: self.folder.path().join(".waypost/waypost.db"),
            },
        }
    }

    /// The SQLite file, as another program would open it.
    pub fn database(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.launcher.folder.join(".waypost/waypost.db")).unwrap()
    }

    /// All that every process has written.
    pub fn logs(&self) -> String {
        let files = std::fs::read_dir(self.folder.path())
            .unwrap()
            .map(|entry| entry.unwrap().path());
        files
            .filter(|path| path.extension().is_some_and(|extension| extension == "log"))
            .map(|path| read(&path))
            .collect()
    }
}
