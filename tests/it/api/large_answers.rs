//! Answers that are costly to hold.

use crate::support::api::{APIS, Api};
use crate::support::*;

fn repeating(piece: &str, times: usize, last: &str) -> Script {
    Script::of([vec![Step::text(piece); times], vec![Step::text(last), Step::Finish]].concat())
}

#[tokio::test]
async fn control_characters_count_sixfold_towards_the_limit() {
    let world = World::new().await;
    world
        .provider
        .script("one", repeating(&format!("x{}", "\u{1}".repeat(50_000)), 29, "End"));
    let server = world.start().await;
    assert_says(
        &server.try_send(json!({})).await["error"]["message"],
        "a control character counts as six bytes",
    );
    assert_says(
        &APIS[0].greet(&server, "a/one", json!({})).await["error"]["message"],
        "limit of 8 MiB",
    );
}

#[tokio::test]
async fn each_event_that_repeats_a_long_response_holds_all_of_it() {
    let world = World::new().await;
    let piece = "\"\\\u{2028}é".repeat(5_000);
    world.provider.script("one", repeating(&piece, 4, "End"));
    let server = world.start().await;

    let frames = Api::Responses.stream(&server, "a/one").await.all().await;

    let [.., text_done, part_done, item_done, completed] = frames.as_slice() else {
        panic!("The stream has only {} events.", frames.len());
    };
    let stored = server
        .get(&format!("/v1/responses/{}", text(&completed["response"]["id"])))
        .await;
    let expected = piece.repeat(4) + "End";
    assert!(text_done["text"] == expected);
    assert!(part_done["part"]["text"] == expected);
    assert!(item_done["item"]["content"][0]["text"] == expected);
    assert!(Api::Responses.text(&completed["response"]) == expected);
    assert!(stored["output"] == completed["response"]["output"]);
}

#[tokio::test]
async fn a_long_run_of_spaces_before_an_answer_is_kept() {
    let world = World::new().await;
    world.provider.script("one", repeating(&" ".repeat(64), 8192, "Yes"));
    let result = world.start().await.send(json!({})).await;
    assert!(text(&result["artifacts"][0]["content"]) == " ".repeat(512 << 10) + "Yes");
}
