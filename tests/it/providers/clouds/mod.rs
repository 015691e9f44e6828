//! Azure OpenAI, Vertex AI, and `headers` and `region` on a provider.

mod azure;
mod front;
mod headers;
mod vertex;

use self::front::Front;
use crate::support::*;

/// In `config`, `{front}` stands for the cloud.
async fn cloud(config: &str) -> (World, Front) {
    let world = World::new().await;
    let front = Front::before(&world).await;
    (world.config(&config.replace("{front}", &front.url)), front)
}

/// The metadata of an answer that `model` must give.
async fn ask(server: &Client, model: &str) -> Value {
    let mut result = server.send(json!({"model": model})).await;
    assert_eq!(result["task"]["state"], "completed", "{result}");
    result["metadata"].take()
}

/// The whole reply to a request that must fail.
async fn failure(server: &Client, model: &str) -> String {
    let reply = server.try_send(json!({"model": model})).await.body;
    assert_ne!(reply["result"]["task"]["state"], "completed", "{reply}");
    reply.to_string()
}

async fn status(server: &Client) -> Value {
    server.admin().get("/api/providers").await["providers"][0].clone()
}
