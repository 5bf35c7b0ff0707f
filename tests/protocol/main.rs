//! The specification and the rulings, one rule to a test, on real machines joined by a simulated
//! network. They are one binary so that they link once.

mod extension_pair;
mod script;
#[path = "../support/seeded.rs"]
mod seeded;
mod sim;

mod addon;
mod bucket;
mod clocks;
mod crowd;
mod ending;
mod extension_calls;
mod extension_channels;
mod extension_declarations;
mod extension_running;
mod extension_twin;
mod extension_watching;
mod extension_wire;
mod fallback;
mod hub;
mod language;
mod last_messages;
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
