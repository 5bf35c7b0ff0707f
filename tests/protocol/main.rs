//! The specification and the rulings, one rule to a test, on real machines joined by a simulated
//! network. They are one binary so that they link once.

mod sim;

mod vectors;
