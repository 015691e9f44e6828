//! A world of two providers, in which one can fail and the other stand in.

use super::{Client, Script, World};

/// The provider `p` on this wire, with the models `first` and `sibling`, and the provider `q` with `spare`.
/// The combo `fallback` tries `first` and then `spare`. All are of one size and cost $2 in and $10 out.
pub fn two_providers(wire: &str) -> String {
    let model = "{ context = 200000, tools = true, price = { input = 2, output = 10 } }";
    format!(
        "[providers.q]\nwire = \"openai\"\nbase_url = \"{{url}}/q\"\nmodels.spare = {model}\n\
         [combos.fallback]\ntargets = [\"p/first\", \"q/spare\"]\n\
         [providers.p]\nwire = \"{wire}\"\nbase_url = \"{{url}}/p\"\napi_key_env = \"A_KEY\"\n\
         models.first = {model}\nmodels.sibling = {model}\n"
    )
}

pub async fn world_on(wire: &str) -> World {
    World::new().await.config(&two_providers(wire))
}

/// Whether a model that would now answer is given the chance.
pub async fn is_served(world: &World, server: &Client, model: &str) -> bool {
    world.provider.script(model, Script::says("Served."));
    server.greet(model).await.text == "Served."
}

pub fn calls_to(world: &World, model: &str) -> usize {
    world.provider.called().iter().filter(|called| *called == model).count()
}
