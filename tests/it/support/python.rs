//! The clients in `tests/interop/python`, each in the environment that `tests/run` installs for it.

use serde_json::Value;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// What the script prints, as JSON.
pub async fn run(environment: &str, script: &str, arguments: &[&str]) -> Value {
    let mut python = tokio::process::Command::new(format!("{ROOT}/.tools/{environment}/bin/python"));
    python
        .arg(format!("{ROOT}/tests/interop/python/{script}"))
        .args(arguments);
    let output = python
        .env_clear()
        .kill_on_drop(true)
        .output()
        .await
        .expect("tests/run installs the client");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}
