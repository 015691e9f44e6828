//! Callers with no key, the limit on open files, and a busy thread.

use futures_util::future::join_all;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::support::api::Api;
use crate::support::client::Answer;
use crate::support::process::start_after;
use crate::support::*;

async fn send_part(server: &Client, text: &str) -> TcpStream {
    let mut socket = TcpStream::connect(server.url.trim_start_matches("http://"))
        .await
        .unwrap();
    socket.write_all(text.as_bytes()).await.unwrap();
    socket
}

/// All that the server says before it hangs up.
async fn last_words(mut socket: TcpStream) -> String {
    let mut said = Vec::new();
    tokio::time::timeout(TIMEOUT, socket.read_to_end(&mut said))
        .await
        .unwrap()
        .ok();
    String::from_utf8(said).unwrap()
}

#[tokio::test]
async fn an_unfinished_body_with_no_key_is_refused_on_every_api() {
    let world = World::new().await;
    let server = world.start().await;
    let apis = [
        "/a2a",
        "/a2a/rest/message:send",
        "/mcp",
        "/v1/chat/completions",
        "/v1/embeddings",
        "/api/keys",
    ];
    let paths = apis
        .map(|path| (path, 401))
        .into_iter()
        .chain([("/api/auth/login", 408)]);
    let refusals = paths.map(async |(path, status)| {
        let request = format!("POST {path} HTTP/1.1\r\nhost: localhost\r\ncontent-length: 4000000\r\n\r\n{{");
        let said = last_words(send_part(&server, &request).await).await;
        assert!(said.starts_with(&format!("HTTP/1.1 {status}")), "{path}: {said}");
    });
    join_all(refusals).await;
}

#[tokio::test]
async fn half_sent_headers_shut_nobody_out_and_are_dropped() {
    let world = World::new().await;
    let server = start_after(&world, &["/bin/sh"], "ulimit -n 200").await;
    let mut strangers = Vec::new();
    for _ in 0..210 {
        strangers.push(send_part(&server, "POST /a2a HTTP/1.1\r\nhost: loc").await);
    }
    assert_eq!(server.send(json!({})).await["task"]["state"], "completed");
    assert_eq!(join_all(strangers.into_iter().map(last_words)).await.concat(), "");
}

#[tokio::test(flavor = "multi_thread")]
async fn many_connections_that_are_opened_early_are_all_served() {
    rlimit::increase_nofile_limit(u64::MAX).unwrap();
    let world = World::new().await;
    let server = world.start().await;
    let mut sockets = join_all((0..1100).map(|_| send_part(&server, ""))).await;
    pause(1200).await;
    sockets.extend(join_all((0..100).map(|_| send_part(&server, ""))).await);
    for socket in &mut sockets {
        socket
            .write_all(b"OPTIONS /a2a HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\n\r\n")
            .await
            .unwrap();
    }
    for said in join_all(sockets.into_iter().map(last_words)).await {
        assert!(said.starts_with("HTTP/1.1 204"), "{said}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_low_soft_limit_on_files_is_raised() {
    let world = World::new().await;
    world.provider.script("one", Script::halves());
    let server = start_after(&world, &["/bin/sh"], "ulimit -S -n 100").await;
    let release = async {
        until("all calls are in flight", async || world.provider.calls().len() == 100).await;
        world.provider.release(100);
    };
    let calls = join_all((0..100).map(|_| Api::Chat.greet(&server, "a/one", json!({}))));
    for answer in tokio::join!(calls, release).0 {
        assert_eq!(Api::Chat.text(&answer.body), "Half and half");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn under_a_low_hard_limit_calls_take_turns() {
    let world = World::new().await;
    world
        .provider
        .script("one", Script::of([Step::Pause(300), Step::text("Late"), Step::Finish]));
    let server = start_after(&world, &["/bin/sh"], "ulimit -n 200").await;
    for answer in join_all((0..120).map(|_| Api::Chat.greet(&server, "a/one", json!({})))).await {
        assert_eq!(Api::Chat.text(&answer.body), "Late", "{answer:?}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_busy_server_moves_clients_to_another_core_and_answers_them_all() {
    let world = World::new().await;
    let server = world.start().await;
    let has_another_core = std::thread::available_parallelism().unwrap().get() > 1;
    let messages = vec![json!({"role": "user", "content": "Hello"}); 1000];
    let body = json!({"model": "a/one", "messages": messages}).to_string();
    let is_told_to_close = async |client: &Client| {
        let request = client.request("POST", "/v1/messages/count_tokens");
        let answer = Answer::to(request.body(body.clone())).await;
        assert_eq!(answer.status, 200, "{answer:?}");
        answer.headers.get("connection").is_some_and(|value| value == "close")
    };
    assert!(!is_told_to_close(&server).await);

    // Connections that open while the server is busy are spread at once, and none needs to move. So each try has new ones.
    until("clients are moved if they can be", async || {
        let clients: Vec<_> = (0..40).map(|_| Client::new(&server.url)).collect();
        for client in &clients {
            client.get("/healthz").await;
        }
        let mut closes = Vec::new();
        for _ in 0..2 {
            closes.extend(join_all(clients.iter().map(is_told_to_close)).await);
        }
        closes.contains(&true) == has_another_core
    })
    .await;
}
