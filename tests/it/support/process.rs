//! Processes of the binary.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::{Client, World, until};

/// What a process is started with, and nothing else.
#[derive(Clone)]
pub struct Launcher {
    pub program: PathBuf,
    pub folder: PathBuf,
    pub env: BTreeMap<String, String>,
}

/// Killed when dropped.
pub struct Process {
    child: Child,
    log: PathBuf,
}

/// `waypost serve`. It derefs to a client with the caller's key.
pub struct Instance {
    pub process: Process,
    client: Client,
}

impl Launcher {
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(&self.program);
        command
            .args(args)
            .env_clear()
            .envs(&self.env)
            .current_dir(&self.folder)
            .stdin(Stdio::null());
        command
    }

    pub fn spawn(&self, mut command: Command) -> Process {
        static STARTED: AtomicUsize = AtomicUsize::new(0);
        let log = self.folder.join(format!("{}.log", STARTED.fetch_add(1, SeqCst)));
        let file = File::options().create(true).append(true).open(&log).unwrap();
        Process {
            child: command.stdout(file.try_clone().unwrap()).stderr(file).spawn().unwrap(),
            log,
        }
    }

    pub async fn serve(&self, args: &[&str]) -> Instance {
        self.listening(self.command(&[&["serve", "--listen", "127.0.0.1:0"], args].concat()))
            .await
    }

    pub async fn listening(&self, command: Command) -> Instance {
        let process = self.spawn(command);
        let has_spoken = async || {
            process
                .log()
                .split_inclusive('\n')
                .any(|line| line.starts_with("waypost") && line.ends_with('\n'))
        };
        until("the server starts", has_spoken).await;
        let log = process.log();
        let url = log
            .lines()
            .find_map(|line| line.strip_prefix("waypost is listening on "))
            .unwrap_or_else(|| panic!("{log}"));
        Instance {
            client: Client::new(url),
            process,
        }
    }
}

impl Process {
    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.child.id() as i32), signal).unwrap();
    }

    pub fn log(&self) -> String {
        read(&self.log)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

impl std::ops::Deref for Instance {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

/// Starts a server from a shell that first runs `setup`. `shell` may begin with a program that wraps it.
pub async fn start_after(world: &World, shell: &[&str], setup: &str) -> Instance {
    let script = format!("{setup} && exec \"$0\" serve --listen 127.0.0.1:0");
    let mut launcher = world.launcher.clone();
    let program = std::mem::replace(&mut launcher.program, shell[0].into());
    let mut command = launcher.command(&shell[1..]);
    command.args(["-c", &script]).arg(program).env("PATH", "/usr/bin:/bin");
    launcher.listening(command).await
}

pub fn read(path: &Path) -> String {
    String::from_utf8_lossy(&std::fs::read(path).unwrap()).into_owned()
}
