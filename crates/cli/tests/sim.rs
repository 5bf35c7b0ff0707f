//! `archext sim`, as a user runs it.

use std::process::Command;

use archext::ResultCode;

fn sim(scenario: &[&str]) -> String {
    let output =
        Command::new(env!("CARGO_BIN_EXE_archext")).arg("sim").args(scenario).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn with_no_argument_both_scenarios_play_the_same_as_each_alone() {
    let closing = "\nEvery step gave the expected result.\n";
    assert_eq!(sim(&[]), sim(&["addon"]).replace(closing, "") + &sim(&["lang"]));
}

#[test]
fn the_addon_scenario_names_each_of_the_nine_refusals() {
    let trace = sim(&["addon"]);
    for refusal in &ResultCode::ALL[1..] {
        assert!(trace.contains(&format!("gets RESULT {refusal}")), "{refusal}");
    }
}
