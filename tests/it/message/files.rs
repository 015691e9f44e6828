//! Images, PDFs and text files.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::support::agent::*;
use crate::support::conversation::{JPEG, PDF, PNG, assert_shown, image_part, pdf_part, user};
use crate::support::models::*;
use crate::support::*;

/// A question and a file, as parts of this dialect.
fn question_with(dialect: Dialect, media_type: &str, base64: &str, name: &str) -> Value {
    match dialect {
        Dialect::V1 => json!([{"text": "Look."}, {"raw": base64, "mediaType": media_type, "filename": name}]),
        Dialect::V03 => {
            let file = json!({"bytes": base64, "mimeType": media_type, "name": name});
            json!([{"kind": "text", "text": "Look."}, {"kind": "file", "file": file}])
        }
        Dialect::OmniRoute => {
            let file = json!({"file_data": format!("data:{media_type};base64,{base64}"), "filename": name});
            json!([{"type": "text", "text": "Look."}, {"type": "file", "file": file}])
        }
    }
}

#[tokio::test]
async fn an_image_or_a_pdf_reaches_every_wire_from_every_dialect() {
    let world = World::of_real_models().await;
    let server = world.start().await;
    for (media_type, base64, name) in [
        ("image/png", PNG, "a.png"),
        ("application/pdf", PDF, "Q3  report_v2.pdf"),
    ] {
        for dialect in DIALECTS {
            for target in ONE_ON_EACH_WIRE {
                let parts = question_with(dialect, media_type, base64, name);
                Agent::new(dialect, json!({"model": target}))
                    .ask_with(&server, parts)
                    .await
                    .assert_completed();
                let call = world.provider.last_call();
                assert_shown(&call, &[&format!("user: <{media_type}>")]);
                assert!(call.body.to_string().contains(base64), "{dialect:?} to {target}");
            }
        }
    }
    world.assert_no_rule_was_broken();
}

#[tokio::test]
async fn pdfs_may_share_a_name_and_come_with_no_words() {
    let world = World::of_real_models().await;
    let server = world.start().await;
    let nameless = json!({"type": "file", "file": {"file_data": format!("data:application/pdf;base64,{PDF}")}});
    let messages = json!([user(json!([pdf_part("a.pdf"), pdf_part("a.pdf"), nameless]))]);
    for target in ONE_ON_EACH_WIRE {
        server
            .converse(&messages, json!({"model": target}))
            .await
            .assert_completed();
        assert_shown(&world.provider.last_call(), &["<application/pdf>"; 3]);
    }
}

#[tokio::test]
async fn a_text_file_becomes_text_for_a_model_that_cannot_see() {
    let world = World::new().await;
    let server = world.start().await;
    for media_type in ["text/plain", "text/markdown", "text/csv", "application/json"] {
        for dialect in DIALECTS {
            let parts = question_with(dialect, media_type, &BASE64_STANDARD.encode("[\"blåbær\"]"), "notes");
            Agent::new(dialect, json!({"model": "two"}))
                .ask_with(&server, parts)
                .await
                .assert_completed();
            assert_shown(&world.provider.last_call(), &["Look.", "[\"blåbær\"]"]);
        }
    }
}

#[tokio::test]
async fn a_media_type_that_the_bytes_contradict_is_corrected() {
    let world = World::of_real_models().await;
    let server = world.start().await;
    for target in ONE_ON_EACH_WIRE {
        let reply = server
            .converse(
                &json!([user(json!([image_part("image/png", JPEG)]))]),
                json!({"model": target}),
            )
            .await;
        assert_shown(&world.provider.last_call(), &["<image/jpeg>"]);
        assert!(
            reply.metadata["adjustments"].to_string().contains("image/jpeg"),
            "{reply:?}"
        );
    }
    world.assert_no_rule_was_broken();
}

#[tokio::test]
async fn a_pdfs_url_with_no_media_type_is_sent_as_a_document() {
    let world = World::of_real_models().await;
    let server = world.start().await;
    let url = format!("{DEAD_URL}/paper.pdf");
    let parts = json!([{"text": "Look."}, {"url": url}]);
    Agent::new(Dialect::V1, json!({"model": CLAUDE}))
        .ask_with(&server, parts)
        .await
        .assert_completed();
    let content = json!([{}, {"type": "document", "source": {"type": "url", "url": url}}]);
    assert_has(&world.provider.last_call().body["messages"][0]["content"], content);
}

#[tokio::test]
async fn the_model_sees_a_file_in_a_tools_result() {
    let world = World::of_real_models().await;
    world.author_all(forecaster);
    let server = world.start().await;
    for (part, shown) in [
        (image_part("image/png", PNG), "<image/png>"),
        (pdf_part("map.pdf"), "<application/pdf>"),
    ] {
        for dialect in [Dialect::V1, Dialect::OmniRoute] {
            for target in [GPT, CLAUDE, GEMINI, OLD_GEMINI, BEDROCK_CLAUDE] {
                let mut agent = Agent::with_tools(dialect, target);
                let first = agent.ask(&server, QUESTION).await;
                let map = json!({"id": first.calls[0]["id"], "content": [{"type": "text", "text": "A map"}, part]});
                agent.give(&server, json!([map, result_of(&first.calls[1])])).await;
                assert_shown(&world.provider.last_call(), &[r#"{"city":"Oslo"} gave: A map"#, shown]);
                assert_shown(&world.provider.last_call(), &[WHOLE_LOOP[5]]);
            }
        }
    }
    world.assert_no_rule_was_broken();
}

#[tokio::test]
async fn vision_admits_pdfs_unless_the_config_says_otherwise() {
    let models = "models.images = { vision = true, quirks = { pdf = false } }\n\
        [combos.c]\ntargets = [\"b/two\", \"c/images\", \"a/one\"]";
    let world = World::new().await.with_provider("c", models);
    let server = world.start().await;
    server
        .converse(&json!([user(json!([pdf_part("a.pdf")]))]), json!({"combo": "c"}))
        .await;
    server
        .converse(
            &json!([user(json!([image_part("image/png", PNG)]))]),
            json!({"combo": "c"}),
        )
        .await;
    assert_eq!(world.provider.called(), ["one", "images"]);
}

#[tokio::test]
async fn a_small_pdf_of_many_pages_does_not_pass_a_small_budget() {
    let world = World::of_real_models().await;
    let server = world.start().await;
    // A provider bills each page as an image, at some 1,500 tokens or more: $0.30 here, for under 4 KB.
    let pages: String = (2..102).map(|n| format!("{n} 0 obj<</Type/Page>>endobj\n")).collect();
    let pdf = BASE64_STANDARD.encode(format!(
        "%PDF-1.4\n1 0 obj<</Type/Pages/Count 100>>endobj\n{pages}%%EOF"
    ));
    let parts = question_with(Dialect::V1, "application/pdf", &pdf, "long.pdf");
    let reply = Agent::new(Dialect::V1, json!({"model": CLAUDE, "budget": 0.2}))
        .ask_with(&server, parts)
        .await;
    assert_eq!(
        (reply.state.as_str(), world.provider.calls().len()),
        ("rejected", 0),
        "{reply:?}"
    );
}
