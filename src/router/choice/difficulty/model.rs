//! The three linear models that `training/train.py` fits. Their weights are read in place, so nothing is loaded.

use super::features::{BUCKETS, Features};

const MODELS: usize = 3;
const PERCENTILES: usize = 41;
const HEADER_BYTES: usize = 4 * (2 * MODELS + PERCENTILES);

/// Each model's scale, each model's bias, and the percentiles of typical prompts' scores, as little-endian `f32`.
/// Then, for each bucket, each model's weight as an `i8`.
static FILE: &[u8; HEADER_BYTES + BUCKETS * MODELS] = include_bytes!("weights.bin");

const FIXED_VALUE: f64 = 0.125;
const LEAST_GAIN: f64 = 0.05;
/// A prompt keeps its whole gain while the chance that it is not routine is above this.
const SURE_ENOUGH: f64 = 0.7;

pub(super) struct Reading {
    /// The share of typical prompts on which a strong model gains less.
    pub difficulty: f64,
    /// Whether it only carries on with earlier work, as "go on" and "that is wrong" do.
    pub is_follow_up: bool,
}

pub(super) fn read(prompt: &str) -> Reading {
    let features = Features::of(prompt);
    let fading = sums(&features.fading);
    let fixed = sums(&features.fixed);
    let fading_value = 1.0 / (features.fading.len() as f64 + 1.0).sqrt();
    let [gain, routine, follow_up] = std::array::from_fn(|model| {
        let sum = f64::from(fading[model]) * fading_value + f64::from(fixed[model]) * FIXED_VALUE;
        sum * number(model) + number(MODELS + model)
    });
    let not_routine = 1.0 / (1.0 + routine.exp());
    let score = gain.max(LEAST_GAIN) * (not_routine / SURE_ENOUGH).min(1.0);
    Reading {
        difficulty: share_below(score),
        is_follow_up: follow_up > 0.0,
    }
}

fn sums(buckets: &[u16]) -> [i32; MODELS] {
    let (rows, _) = FILE[HEADER_BYTES..].as_chunks::<MODELS>();
    let mut sums = [0; MODELS];
    for bucket in buckets {
        for (sum, weight) in sums.iter_mut().zip(rows[usize::from(*bucket)]) {
            *sum += i32::from(weight.cast_signed());
        }
    }
    sums
}

fn share_below(score: f64) -> f64 {
    let percentile = |step| number(2 * MODELS + step);
    let Some(above) = (1..PERCENTILES).find(|step| score < percentile(*step)) else {
        return 1.0;
    };
    let within_step = (score - percentile(above - 1)) / (percentile(above) - percentile(above - 1));
    ((above - 1) as f64 + within_step) / (PERCENTILES - 1) as f64
}

fn number(place: usize) -> f64 {
    let (numbers, _) = FILE[..HEADER_BYTES].as_chunks();
    f32::from_le_bytes(numbers[place]).into()
}
