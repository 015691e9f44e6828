//! The difficulty of prompts that were read lately. A session sends all of its earlier prompts again in every call.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::{LazyLock, Mutex};

use super::model;
use crate::cache::lock;

const MAX_REMEMBERED: usize = 14_000;

/// Its keys are random, so no caller can make one prompt pass for another.
static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);
static BY_HASH: LazyLock<Mutex<HashMap<u64, f64>>> = LazyLock::new(Mutex::default);

pub(super) fn difficulty_of(prompt: &str) -> f64 {
    let hash = HASHER.hash_one(prompt);
    if let Some(difficulty) = lock(&BY_HASH).get(&hash) {
        return *difficulty;
    }
    let difficulty = model::read(prompt).difficulty;
    let mut remembered = lock(&BY_HASH);
    if remembered.len() >= MAX_REMEMBERED {
        remembered.clear();
    }
    remembered.insert(hash, difficulty);
    difficulty
}
