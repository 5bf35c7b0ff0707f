//! The specification and the rulings, one rule to a test, on real machines joined by a simulated
//! network. They are one binary so that they link once.

mod script;
#[path = "../support/seeded.rs"]
mod seeded;
mod sim;

mod addon;
mod bucket;
mod clocks;
mod crowd;
mod ending;
mod fallback;
mod hub;
mod language;
mod limits;
mod link;
mod negotiation;
mod negotiation_properties;
mod output;
mod own_world;
mod pacing;
mod relay;
mod resuming;
mod texts;
mod values;
mod vectors;
mod wire;
