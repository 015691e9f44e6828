//! Says why the first target is first.

use super::dial::{self, Aim};
use super::{Candidate, Choice, Demand, Ranking, Requirements};

impl Ranking {
    /// Why the first target is first, where no dial is set.
    pub fn why(self, first: &Candidate, demand: &Demand) -> String {
        let (tier, cause) = demand.difficulty;
        match self {
            Self::Named => "the request named it".into(),
            Self::Priority => "it is the first eligible target".into(),
            Self::Weighted => "the weighted draw fell on it".into(),
            Self::RoundRobin => "it is its turn".into(),
            Self::Cheapest => "it has the lowest expected cost".into(),
            Self::Fastest => "it has the shortest expected wait for text".into(),
            Self::Scored(profile) => {
                let aim = profile.limit(Aim::Tier(tier));
                scored(first, aim, if aim.tier() == tier { cause } else { "the combo" })
            }
        }
    }
}

impl Choice {
    /// `None` if there is no candidate.
    pub fn why(&self, ranking: Ranking, requirements: &Requirements) -> Option<String> {
        let first = self.candidates.first()?;
        let Requirements { difficulty, tuning, .. } = *requirements;
        let prompt = dial::describe(difficulty, tuning.dial);
        Some(match ranking {
            _ if tuning.is_cascade && self.aim == Aim::Strongest => format!("{prompt} skips the cheaper models"),
            _ if tuning.is_cascade && tuning.dial.is_none() => "the cascade starts with it, at any difficulty".into(),
            _ if tuning.is_cascade => format!("the cascade starts with it for {prompt}"),
            Ranking::Scored(profile) => {
                let unlimited = Aim::of(difficulty, tuning.dial, &Vec::from_iter(&self.candidates));
                let cause =
                    if profile.limit(unlimited) == unlimited { prompt } else { format!("at {prompt} the combo") };
                scored(first, self.aim, &cause)
            }
            _ => ranking.why(first, &requirements.demand),
        })
    }
}

fn scored(first: &Candidate, aim: Aim, cause: &str) -> String {
    let fit = format!("it is {}, and {cause} calls for {}", first.target.spec.tier().name(), aim.name());
    match aim {
        Aim::Tier(_) => format!("it scored highest ({:.2}); {fit}", first.score),
        Aim::Cheapest | Aim::Strongest => fit,
    }
}
