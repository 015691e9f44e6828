//! Bodies as large as real sessions make them, packed or not.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::support::api::*;
use crate::support::client::{Answer, envelope};
use crate::support::files::{gzip, zstd};
use crate::support::lambda::Lambda;
use crate::support::turns::Turn::*;
use crate::support::*;

const MIB: usize = 1 << 20;

fn screenshot(bytes: usize) -> String {
    BASE64_STANDARD.encode([b"\x89PNG\r\n\x1a\n".as_slice(), &vec![7; bytes]].concat())
}

async fn post(server: &Client, path: &str, encoding: &str, body: Vec<u8>) -> Answer {
    Answer::to(
        server
            .request("POST", path)
            .header("content-encoding", encoding)
            .body(body),
    )
    .await
}

#[tokio::test]
async fn a_packed_body_is_read_on_every_route() {
    let world = World::new().await;
    let server = world.start().await;
    let mut requests = Vec::from(APIS.map(|api| (api.path(), api.request("a/one", "Hi", json!({})))));
    requests.push(("/a2a", envelope("message/send", chat("Hi", json!({})))));
    for (path, request) in requests {
        let plain = request.to_string().into_bytes();
        let (start, end) = plain.split_at(20);
        for (encoding, body) in [
            ("gzip", gzip(&plain)),
            ("ZSTD", zstd(&plain)),
            ("zstd", [zstd(start), zstd(end)].concat()),
            ("identity", plain.clone()),
            // API Gateway has unpacked this one.
            ("gzip", plain.clone()),
        ] {
            let answer = post(&server, path, encoding, body).await;
            assert!(
                answer.body.to_string().contains("Hello from one"),
                "{path} {encoding}: {answer:?}"
            );
        }
        for (encoding, body, status, words) in [
            ("br", plain.clone(), 415, "`br` is not supported"),
            ("gzip", gzip(&plain)[..30].to_vec(), 400, "cannot be unpacked as gzip"),
            ("zstd", plain.clone(), 400, "cannot be unpacked as zstd"),
        ] {
            let answer = post(&server, path, encoding, body).await;
            assert_eq!(answer.status, status, "{path}: {answer:?}");
            assert_says(&answer["error"]["message"], words);
        }
    }
}

#[tokio::test]
async fn screenshots_pass_and_a_body_over_the_limit_gets_a_refusal_that_can_be_read() {
    let world = World::new().await;
    let server = world.start().await;
    let png = screenshot(750_000);
    for api in APIS {
        api.ask(&server, "a/one", api.history(&[Image(&png); 5])).await;
        assert_eq!(world.provider.last_call().text.matches("data:image/png").count(), 5);
    }
    let mut largest = Api::Messages.request("a/one", "Hi", json!({})).to_string().into_bytes();
    largest.resize(32 * MIB, b' ');
    assert_eq!(post(&server, Api::Messages.path(), "", largest).await.status, 200);

    let spaces = vec![b' '; MIB];
    for (encoding, body) in [
        ("", spaces.repeat(48)),
        ("gzip", gzip(&spaces).repeat(33)),
        ("zstd", zstd(&spaces).repeat(33)),
    ] {
        let answer = post(&server, Api::Messages.path(), encoding, body).await;
        assert_eq!(answer.status, 413);
        assert_eq!(answer["error"]["type"], "request_too_large");
        assert_says(&answer["error"]["message"], "32 MiB");
    }
}

#[tokio::test]
#[ignore = "needs DynamoDB"]
async fn a_function_takes_all_that_lambda_does_and_unpacks_what_its_memory_has_room_for() {
    let world = World::on(Backend::Dynamo).await;
    let lambda = Lambda::deploy(&world).await;
    let api = Api::Messages;
    api.ask(&lambda, "a/one", api.history(&[Image(&screenshot(4_400_000))]))
        .await;
    let answer = post(&lambda, api.path(), "zstd", zstd(&vec![b' '; MIB]).repeat(17)).await;
    assert_eq!(answer.status, 413);
    assert_says(&answer["error"]["message"], "16 MiB");
}

#[tokio::test]
async fn a_stored_response_keeps_its_large_files_whole() {
    let world = World::new().await;
    let server = world.start().await;
    let api = Api::Responses;
    let (first, second) = (screenshot(100_000), screenshot(400_000));
    let unpadded = screenshot(200_001).replace('=', "");
    let turns = [
        Image(&first),
        User("And"),
        Image(&second),
        Image(&unpadded),
        Image(&first),
    ];
    let answer = api.ask(&server, "a/one", api.history(&turns)).await;
    let sent = world.provider.last_call().body["messages"][0].clone();
    assert_eq!(items(&sent["content"]).len(), turns.len());
    api.ask(&server, "a/one", json!({"previous_response_id": answer["id"]}))
        .await;
    assert!(world.provider.last_call().body["messages"][0] == sent);
}
