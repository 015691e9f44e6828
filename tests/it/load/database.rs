//! SQLite on a full disk and beside another program, and leases after a jump of the clock.

use nix::sys::signal::Signal;

use super::start_after;
use crate::support::door::Door;
use crate::support::*;

#[tokio::test]
#[ignore = "needs a mount namespace"]
async fn a_full_disk_serves_again_once_its_items_have_expired() {
    let world = World::new().await.env("WAYPOST_DB", "disk/waypost.db").env("WAYPOST_CONTEXT_TTL_SECONDS", 15);
    let shell = ["unshare", "--map-root-user", "--mount", "/bin/sh"];
    let server = start_after(&world, &shell, "mkdir disk && mount -t tmpfs -o size=4m none disk").await;
    let long = json!({"input": "word ".repeat(100_000)});
    let is_stored = async || Door::Responses.greet(&server, "a/one", long.clone()).await["store"] == true;

    until("the disk is full", async || !is_stored().await).await;
    let has_room = async || {
        pause(1000).await;
        is_stored().await
    };
    until("there is room again", has_room).await;
    for _ in 0..30 {
        assert_eq!(server.send(json!({})).await["task"]["state"], "completed");
    }
}

#[tokio::test]
#[ignore = "needs a mount namespace"]
async fn a_disk_full_of_long_tasks_has_room_a_minute_after_they_expire() {
    let world = World::new().await.env("WAYPOST_DB", "disk/waypost.db").env("WAYPOST_TASK_TTL_SECONDS", 1);
    let shell = ["unshare", "--map-root-user", "--mount", "/bin/sh"];
    let server = start_after(&world, &shell, "mkdir disk && mount -t tmpfs -o size=4m none disk").await;
    let long = json!({"skill": "health-report", "messages": [{"role": "user", "content": "word ".repeat(100_000)}]});
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "message/send", "params": long});
    let is_served = async || server.post("/a2a", call.clone()).await.status == 200;

    until("the disk is full", async || !is_served().await).await;
    pause(65_000).await;
    for _ in 0..3 {
        assert!(is_served().await);
    }
}

#[tokio::test]
async fn reads_go_on_while_another_program_holds_the_write_lock() {
    let world = World::new().await;
    let server = world.start().await;
    let id = server.send(json!({})).await["task"]["id"].take();
    let other = rusqlite::Connection::open(world.launcher.folder.join(".waypost/waypost.db")).unwrap();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    let read_then_unlock = async {
        pause(300).await;
        assert_eq!(server.task(text(&id)).await["state"], "completed");
        other.execute_batch("ROLLBACK").unwrap();
    };
    // A read that waited behind this send's write would return only after that had failed.
    let (sent, ()) = tokio::join!(server.send(json!({})), read_then_unlock);
    assert_eq!(sent["task"]["state"], "completed");
}

/// To a process, a pause that is longer than a lease looks the same as a clock that has jumped.
#[tokio::test]
async fn a_process_does_not_fail_its_own_tasks_when_their_leases_look_lapsed() {
    let world = World::new().await;
    world.provider.script("one", Script::halves());
    let server = world.start().await;
    let mut streams = Vec::new();
    for _ in 0..20 {
        let (_, mut frames) = server.stream(chat("Hi", json!({}))).await;
        assert_eq!(frames.chunk().await, "Half");
        streams.push(frames);
    }
    server.process.signal(Signal::SIGSTOP);
    let wake = async {
        pause(16_000).await;
        server.process.signal(Signal::SIGCONT);
    };
    let (list, ()) = tokio::join!(server.get("/api/a2a/tasks"), wake);
    assert_eq!(column(&list["tasks"], "state"), json!(vec!["working"; 20]));
    world.provider.release(20);
    for frames in streams {
        assert_eq!(frames.rest().await.1["task"]["state"], "completed");
    }
}
