//! Staying up: many callers, callers with no key, a full disk, a locked database and a clock that jumps.

mod answers;
mod connections;
mod database;
mod ledger;

use crate::support::process::Instance;
use crate::support::*;

/// Starts a server from a shell that first runs `setup`. `shell` may begin with a program that wraps it.
async fn start_after(world: &World, shell: &[&str], setup: &str) -> Instance {
    let script = format!("{setup} && exec \"$0\" serve --listen 127.0.0.1:0");
    let mut launcher = world.launcher.clone();
    let program = std::mem::replace(&mut launcher.program, shell[0].into());
    let mut command = launcher.command(&shell[1..]);
    command.args(["-c", &script]).arg(program).env("PATH", "/usr/bin:/bin");
    launcher.listening(command).await
}
